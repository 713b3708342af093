#!/usr/bin/env bash
# Unpacks Debian packages of another architecture into a folder, from this machine's own sources. It
# needs no root, and leaves the machine's packages and lists alone.
# Usage: unpack-packages.sh ARCHITECTURE FOLDER PACKAGE...
set -euo pipefail

architecture=$1
folder=$(realpath --canonicalize-missing "${2:?}")
shift 2
# Written last, so that an interrupted run starts again.
unpacked="$folder/unpacked.txt"
[[ -e $unpacked && $(<"$unpacked") == "$*" ]] && exit 0

work="$folder/apt"
rm -rf "$work"
mkdir -p "$work/lists/partial" "$work/cache"
touch "$work/status"
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache"
  -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3)
cd "$work"
# An unrelated source that is out of reach fails the update; only the download decides.
"${apt[@]}" update 2>update.log || true
if ! "${apt[@]}" download "$@"; then
  cat update.log >&2
  exit 1
fi
for package in *.deb; do
  dpkg-deb --extract "$package" "$folder"
done
rm -rf "$work"
echo "$*" >"$unpacked"
