#!/usr/bin/env bash
# Unpacks the AArch64 builds of ingot-run's libraries into a folder, from this machine's own package
# sources. It needs no root, and leaves the machine's packages and lists alone.
# Usage: unpack-arm64-libraries.sh FOLDER
set -euo pipefail

packages=(libabsl-dev libminizip-dev zlib1g-dev)
folder=$(realpath --canonicalize-missing "${1:?}")
# Written last, so that an interrupted run starts again.
unpacked="$folder/unpacked.txt"
[[ -e $unpacked && $(<"$unpacked") == "${packages[*]}" ]] && exit 0

work="$folder/apt"
rm -rf "$work"
mkdir -p "$work/lists/partial" "$work/cache"
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache"
  -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3)
cd "$work"
# An unrelated source that is out of reach fails the update; only the download decides.
"${apt[@]}" update 2>update.log || true
if ! "${apt[@]}" download "${packages[@]}"; then
  cat update.log >&2
  exit 1
fi
for package in *.deb; do
  dpkg-deb --extract "$package" "$folder"
done
rm -rf "$work"
echo "${packages[*]}" >"$unpacked"
