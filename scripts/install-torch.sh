#!/usr/bin/env bash
# Brings a Python environment that holds PyTorch up to a pinned requirements file. PyPI's PyTorch
# comes with several GB of CUDA libraries, so conda-forge's build for CPUs is taken where
# micromamba can install it. Pip then finds that pin satisfied.
# Usage: install-torch.sh FOLDER REQUIREMENTS
set -euo pipefail

venv=$1
requirements=$2
cmp --silent "$requirements" "$venv/installed-requirements.txt" && exit 0

if command -v micromamba >/dev/null; then
  # One build of the package's extension serves every environment, so their Pythons must agree.
  python=$("${PYTHON:-python3}" -c 'import sysconfig; print(sysconfig.get_python_version())')
  torch=$(sed -n 's/^torch==//p' "$requirements")
  prefix=$(realpath "$venv")
  echo "Installing PyTorch $torch from conda-forge into $venv"
  rm -rf "$prefix"
  if ! micromamba create --quiet --yes --prefix "$prefix" --override-channels \
    --channel conda-forge "python=$python" "pytorch-cpu=$torch" pip; then
    echo "warning: micromamba could not install PyTorch; taking PyPI's larger build" >&2
    rm -rf "$prefix"
  fi
fi
PIP_ROOT_USER_ACTION=ignore exec "$(dirname "$0")/install-venv.sh" "$venv" "$requirements"
