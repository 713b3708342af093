#!/usr/bin/env bash
# Installs exactly the pinned packages into a folder of an environment, for use on PYTHONPATH.
# Usage: install-overlay.sh ENVIRONMENT FOLDER REQUIREMENTS
set -euo pipefail

venv=$1
overlay=$venv/${2:?}
requirements=$3
# Written last, so that an interrupted installation starts again.
installed="$overlay/installed-requirements.txt"
cmp --silent "$requirements" "$installed" && exit 0

echo "Installing $requirements into $overlay"
rm -rf "$overlay"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
  --target "$overlay" -r "$requirements"
cp "$requirements" "$installed"
