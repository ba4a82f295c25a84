#!/bin/bash
# On a machine with a GPU: builds offline, runs the GPU tests plainly and under compute-sanitizer, and prints
# the GPU benchmarks. Needs the CUDA toolkit, CMake, Ninja, the build requirements and the `test` extra.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/native/stage.sh

stage gpu -DPGMCORE_CUDA=ON -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_FLAGS=-lineinfo
python -c "$REQUIRE_DEVICE"
python -m pytest -q -m gpu tests

for tool in memcheck racecheck synccheck; do
  echo "== compute-sanitizer: $tool"
  # torch's cache would hide an overrun inside one large allocation, but CUDA graphs need it.
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $tool --kernel-name kns=pgm --error-exitcode 1 \
    --report-api-errors no python -m pytest -q -m gpu -k "not cuda_graph" tests/kernels
done

python -m pytest -q -m gpu benchmarks/test_kernel_speed.py --benchmark-columns=median,iqr --benchmark-max-time=0.3
