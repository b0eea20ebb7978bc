#!/usr/bin/env bash
# compilers.sh DIR [TIER]: keeps the newest GCC and Clang of conda-forge. The tier `all` adds Clang 18.
set -euo pipefail
dir=${1:?usage: compilers.sh DIR [TIER]}

# Each has an environment of its own, so that none holds another back.
keep_newest() {
  local verb=create
  [[ -f $dir/$1/conda-meta/history ]] && verb=update
  micromamba "$verb" -q -y -p "$dir/$1" -c conda-forge --override-channels "${@:2}"
}

keep_newest gcc gxx
keep_newest clang clangxx
# Clang 18 cannot parse the newest libstdc++.
if [[ ${2:-} == all ]]; then keep_newest clang18 clangxx=18 gxx_impl_linux-64=13; fi
