#!/usr/bin/env bash
# buildifier.sh DIR: installs the formatter and linter of Bazel files from conda-forge.
set -euo pipefail
dir=${1:?usage: buildifier.sh DIR}
[[ -x $dir/bin/buildifier ]] && exit
micromamba create -q -y -p "$dir" -c conda-forge --override-channels buildifier=8.5.1
