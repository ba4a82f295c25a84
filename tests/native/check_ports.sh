#!/bin/bash
# Checks the other systems from Debian on x86-64. See docs/platforms.md for what each mode needs.
#   check_ports.sh compile                   compiles the core for macOS, Windows and Linux on Arm
#   check_ports.sh aarch64 [TESTS...]        builds for Linux on Arm; cuts photos and runs tests under QEMU
#   check_ports.sh windows PYTHON [TESTS...] the same under Wine, with the folder of a Windows Python
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/native/stage.sh
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')

# Clang and libc++, with each system's own headers. The bindings need the system's Python, and are left out.
compile() {
  local zig folder=build/ports
  zig=$(python -c 'import ziglang; print(ziglang.__path__[0])')/zig
  mkdir -p $folder
  # In Zig's headers for macOS, <cfloat> defines nothing if <cmath> comes before it.
  printf '#include <%s>\n' cfloat algorithm array cmath functional memory optional span stdexcept string vector \
    >$folder/standard.h
  for target in aarch64-macos.13.0 x86_64-windows-gnu aarch64-linux-gnu; do
    echo "== $target"
    local options=(c++ -target $target -std=gnu++20 -O0 -g0 -fno-sanitize=undefined -Wall -Wextra -Werror
      -Wno-nullability-completeness -Wno-bitwise-instead-of-logical -Icpp -DPGM_LEVEL=baseline
      -DPGM_ONLY_LEVEL=baseline)
    # With -c, Zig would hand the precompiled header to its linker.
    "$zig" "${options[@]}" -Qunused-arguments -S -Xclang -emit-pch -x c++-header $folder/standard.h -o $folder/$target.pch
    git ls-files 'cpp/*.cpp' ':!cpp/bindings' | xargs -P "$(nproc)" -I{} \
      sh -c '"$@" -o "$0/$$.o" && rm "$0/$$.o"' $folder "$zig" "${options[@]}" -include-pch $folder/$target.pch -c {}
  done
}

# cross NAME SUFFIX WHEEL_TAGS CMAKE_OPTIONS... leaves the packages and what they need in build/NAME/site.
cross() {
  local name=$1 suffix=$2 platforms=()
  for tag in $3; do platforms+=(--platform "$tag"); done
  shift 3
  stage "$name" -DPGMCORE_CUDA=OFF -DCMAKE_BUILD_TYPE=Release "$@"
  site=$PYTHONPATH
  mv "$site"/pgmcore/_core.*.so "$site/pgmcore/_core.$suffix"
  [ -d "build/$name/wheels" ] || python -c '
import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
    pip install --quiet --no-compile --only-binary :all: "${platforms[@]}" --target "build/$name/wheels" \
      -r /dev/stdin colorama hypothesis pytest scikit-image
  wheels=$PWD/build/$name/wheels
}

aarch64() {
  local folder=$PWD/build/aarch64
  if [ ! -d "$folder/root" ]; then
    # Debian's Python for Arm, unpacked with an index of its own. The system's packages stay as they are.
    mkdir -p "$folder"/apt/{lists,archives}/partial
    touch "$folder/apt/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o "Dir::State=$folder/apt"
      -o "Dir::State::status=$folder/apt/status" -o "Dir::Cache=$folder/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "python$version" "libpython$version-dev" libstdc++6
    for package in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$folder/root"; done
  fi
  cross aarch64 so "manylinux_2_28_aarch64 manylinux2014_aarch64" -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DPython_INCLUDE_DIR="$folder/root/usr/include/python$version" \
    -DCMAKE_CXX_FLAGS="-idirafter $folder/root/usr/include"
  emulated=(qemu-aarch64 -cpu cortex-a72 -L "$folder/root" -E "PYTHONPATH=$site:$wheels"
    "$folder/root/usr/bin/python$version")
}

windows() {
  cross windows pyd win_amd64 -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 \
    -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -DPython_INCLUDE_DIR="$1/include" \
    -DPython_LIBRARY="$1/libs/python${version/./}.lib" -DCMAKE_CXX_FLAGS=-DMS_WIN64 \
    -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DCMAKE_MODULE_LINKER_FLAGS=-static
  # Microsoft's C runtime beside Python goes before Wine's own, and conda keeps further DLLs in Library/bin.
  emulated=(env "WINEPREFIX=$PWD/build/windows/wine" WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
    "WINEPATH=Z:$1/Library/bin" "PYTHONPATH=Z:$site;Z:$wheels" wine "$1/python.exe")
  # Wine 8 calls itself Windows 7, but its pipes act as those of Windows 8. Python's process pools then hang.
  WINEPREFIX=$PWD/build/windows/wine WINEDEBUG=-all wine winecfg -v win10
}

host_path=${PYTHONPATH-}
case ${1-} in
  compile) compile; exit ;;
  aarch64) aarch64; shift ;;
  windows) windows "$(realpath "$2")"; shift 2 ;;
  *) sed -n '2,5s/^# //p' "$0" && exit 2 ;;
esac
# Under Wine, Python takes pipes as its standard streams, but not files.
true | {
  PYTHONPATH=$host_path python tests/native/same_masks.py "${emulated[@]}"
  "${emulated[@]}" -m pgmcore cut docs/*.jpg -o build/emulated-cut-outs --workers 2 --overwrite
  [ $# = 0 ] || "${emulated[@]}" -m pytest -q -p no:cacheprovider "$@"
} 2>&1 | cat
