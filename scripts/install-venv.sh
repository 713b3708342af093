#!/usr/bin/env bash
# Brings a Python environment up to a pinned requirements file.
# Usage: install-venv.sh FOLDER REQUIREMENTS
set -euo pipefail

venv=$1
requirements=$2
# Written last, so that an interrupted installation is taken up again.
installed="$venv/installed-requirements.txt"

if [[ ! -x $venv/bin/python || ! -x $venv/bin/pip ]]; then
  "${PYTHON:-python3}" -m venv --clear "$venv"
fi
for site in "$venv"/lib/python3*/site-packages; do
  cp "$(dirname "$0")/no_telemetry.py" "$site"
  echo "import no_telemetry" >"$site/no_telemetry.pth"
done
cmp --silent "$requirements" "$installed" && exit 0

echo "Installing $requirements into $venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements"
cp "$requirements" "$installed"
