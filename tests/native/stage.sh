# Sourced by the two check scripts. `stage NAME CMAKE_OPTIONS...` builds the extension under build/NAME and
# puts a copy of the packages around it first on PYTHONPATH. It needs no network and installs nothing.
stage() {
  local folder=$PWD/build/$1
  shift
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$(command -v python)" \
    -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" "$@"
  cmake --build "$folder" --parallel "$(nproc)"
  rm -rf "$folder/site"
  mkdir "$folder/site"
  cp -r src/pgmcore python/anet "$folder/site"
  rm -f "$folder"/site/pgmcore/_core*.so
  cp "$folder"/_core*.so "$folder/site/pgmcore"
  export PYTHONPATH=$folder/site
}

# Fails unless Python imports the staged build and it finds a device, so that no GPU test can be skipped.
REQUIRE_DEVICE='
import os, pgmcore
print(info := pgmcore.build_info())
assert pgmcore._core.__file__.startswith(os.environ["PYTHONPATH"]), "an editable install hides this build"
assert info["cuda_devices"], info["cuda_problem"]'
