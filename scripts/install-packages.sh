#!/usr/bin/env bash
# Installs those of the Debian packages in packages.txt that this machine lacks.
set -euo pipefail

list="$(dirname "$0")/packages.txt"

if ! command -v dpkg-query >/dev/null; then
  echo "note: this system is not Debian; install the equivalents of $list yourself" >&2
  exit 0
fi

mapfile -t missing < <(comm -23 \
  <(sed -e 's/[[:space:]]*#.*//' -e '/^$/d' "$list" | sort) \
  <(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
    sed -n 's/^installed //p' | sort))
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "error: packages are missing and there is no sudo; as root, run:" >&2
    echo "  apt-get update && apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi

echo "Installing ${missing[*]}"
# An unrelated source that is out of reach fails the update; only the installation decides.
"${apt[@]}" update || echo "warning: some package lists could not be updated" >&2
# LLVM 22 is in Debian 12's security suite, which a root from debootstrap does not list. A mirror
# serves it beside the main archive. It is used for this installation only.
if ! apt-cache show clang-22 >/dev/null 2>&1; then
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | head -1)
  if [[ -z $mirror ]]; then
    echo "error: no package source has clang-22; add Debian 12's security suite, or LLVM's own" >&2
    exit 1
  fi
  sources=$(mktemp --directory)
  trap 'rm -rf "$sources"' EXIT
  chmod a+rx "$sources"
  find /etc/apt/sources.list.d -maxdepth 1 -type f -exec cp {} "$sources" \;
  echo "deb ${mirror%/}-security bookworm-security main" >"$sources/ingot-security.list"
  echo "Taking LLVM from ${mirror%/}-security"
  apt+=(-o "Dir::Etc::SourceParts=$sources")
  "${apt[@]}" update || echo "warning: some package lists could not be updated" >&2
fi
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
