#!/usr/bin/env bash
# rattler.sh DIR: installs rattler-build, which builds conda packages, from conda-forge.
set -euo pipefail
dir=${1:?usage: rattler.sh DIR}
[[ -f $dir/installed ]] && exit
rm -rf "$dir"
micromamba create -q -y -p "$dir" -c conda-forge --override-channels rattler-build
touch "$dir/installed"
