#!/usr/bin/env bash
# Rebuilds the files that the tests run, so that the tests need no CUDA toolkit.
set -euo pipefail
cd "$(dirname "$0")"
nvcc=$(../../../.ci/cuda-tools)/nvcc
for isa in sm_50 sm_70 sm_75; do
  "$nvcc" -Wno-deprecated-gpu-targets -cubin -arch=$isa -o $isa.cubin kernels.cu
done
"$nvcc" -ptx -arch=sm_75 -o kernels.ptx kernels.cu
