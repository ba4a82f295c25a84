#!/bin/bash
# Checks the C++ and CUDA sources without a GPU, with cuda/ built for the emulated device of cuda_runtime.h.
# Arguments are further tests to run under ASan and UBSan. Needs GCC, CMake, Ninja and the build requirements.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/native/stage.sh

echo "== The kernels of both devices against the references, under ASan and UBSan"
stage sanitized -DPGMCORE_CUDA=EMULATED -DPGMCORE_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="-O0 -g1"
sanitized() {
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 timeout 900 python "$@"
}
sanitized -c "$REQUIRE_DEVICE"
# The tests left out spend their time in torch's compiler. Capturing only Python's output lets a report through.
sanitized -m pytest -q --capture=sys -k "not opcheck and not compiles and not exported" tests/kernels "$@"

echo "== The thread pool and the GPU barriers, under TSan"
g++ -std=c++20 -O0 -g1 -fsanitize=thread -Icpp -I. -Itests/native -DPGM_LEVEL=baseline -DPGM_ONLY_LEVEL=baseline \
  -DPGM_HAS_CUDA='"emulated"' -x c++ cpp/core/*.cpp cpp/kernels/*.cpp cuda/*.cu tests/native/races.cpp -o build/sanitized/races
TSAN_OPTIONS=halt_on_error=1 timeout 600 build/sanitized/races
