#!/usr/bin/env bash
# onnxruntime.sh DIR: installs ONNX Runtime's C++ headers from conda-forge. Its wheel has the library but no headers.
set -euo pipefail
dir=${1:?usage: onnxruntime.sh DIR}
[[ -f $dir/include/onnxruntime/core/session/onnxruntime_cxx_api.h ]] && exit
rm -rf "$dir"
micromamba create -q -y -p "$dir" -c conda-forge --override-channels --no-deps 'onnxruntime-cpp=1.24.2=*cpu'
