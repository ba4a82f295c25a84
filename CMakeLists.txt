cmake_minimum_required(VERSION 3.24)
project(pgmcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(PGMCORE_CUDA AUTO CACHE STRING "ON, OFF, AUTO (ON with both a GPU and nvcc), or EMULATED on the CPU for tests")
option(PGMCORE_HOST_ONLY "Compile only the SIMD level of this CPU, which takes less time" OFF)
set(PGMCORE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "pgmcore needs clang-cl on Windows. Add \"C++ Clang tools for Windows\" in the Visual Studio "
                      "Installer; with a generator of your own, also set CXX=clang-cl.")
endif()

string(TOUPPER ${PGMCORE_CUDA} cuda)
if(cuda STREQUAL "AUTO")
  # CUDA takes longer to compile than all the rest, so it needs a GPU, or CUDAARCHS to name one elsewhere.
  set(cuda OFF)
  execute_process(COMMAND nvidia-smi -L OUTPUT_VARIABLE gpus ERROR_QUIET)
  if(NOT WIN32 AND (gpus MATCHES "GPU 0" OR EXISTS /dev/nvidiactl OR DEFINED ENV{CUDAARCHS}))
    include(CheckLanguage)
    check_language(CUDA)
    set(cuda "${CMAKE_CUDA_COMPILER}")
  endif()
endif()
if(cuda AND NOT cuda STREQUAL "EMULATED")
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # One pass of the slow front end serves Turing to Hopper. The driver compiles its PTX for later GPUs.
    set(CMAKE_CUDA_ARCHITECTURES OFF)
    foreach(code compute_75 sm_75 sm_80 sm_90)
      add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--generate-code=arch=compute_75,code=${code}>")
    endforeach()
  endif()
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)  # which CMake knows only from 3.25.2
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)  # so that the module loads with no toolkit and no driver
  if(PGMCORE_CUDA STREQUAL "AUTO" AND CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
    message(WARNING "Building without CUDA: nvcc ${CMAKE_CUDA_COMPILER_VERSION} is older than 12")
    set(cuda OFF)
  endif()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])"
  OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS "${tvm_ffi}/include" NO_CMAKE_FIND_ROOT_PATH)
if(NOT DLPACK_INCLUDE_DIR)
  message(FATAL_ERROR "dlpack.h was not found: pip install apache-tvm-ffi, or set DLPACK_INCLUDE_DIR")
endif()

# Gives a target options in GCC's spelling, which clang-cl takes behind a prefix.
function(add_gnu_options target scope)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  target_compile_options(${target} ${scope} "$<$<COMPILE_LANGUAGE:CXX>:${ARGN}>")
endfunction()

# Parsing headers takes most of a small file's time, so the files of a folder are compiled as one.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the files of each folder together")
function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file ${files})
    string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" folder ${file})
    if(file MATCHES "\\.simd\\.cpp$" AND NOT folder STREQUAL "kernels")
      set(folder pipeline)  # whose folders have one or two such files each
    endif()
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

add_library(options INTERFACE)
target_include_directories(options INTERFACE cpp .)
target_link_libraries(options INTERFACE Threads::Threads)
add_gnu_options(options INTERFACE -Wall -Wextra -fno-math-errno -fno-trapping-math -ffp-contract=fast)
if(MSVC)
  add_gnu_options(options INTERFACE $<$<CONFIG:Release>:-O3>)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS cpp/*.simd.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(REMOVE_ITEM sources ${simd_sources} ${binding_sources})

add_library(stages OBJECT ${sources})
target_link_libraries(stages PRIVATE options)
group_by_folder(stages)

pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_include_directories(_core SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(_core PRIVATE options stages)
add_gnu_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)  # the bindings hold no maths
group_by_folder(_core)

# Every *.simd.cpp is compiled once per level. Levels are linked narrowest first, so that where two of
# them emit the same standard-library function, the linker keeps the copy that every CPU can run.
function(add_simd_level level)
  add_library(simd_${level} OBJECT ${simd_sources})
  target_compile_definitions(simd_${level} PRIVATE PGM_LEVEL=${level})
  add_gnu_options(simd_${level} PRIVATE ${ARGN})
  target_link_libraries(simd_${level} PRIVATE options)
  target_link_libraries(_core PRIVATE simd_${level})
  group_by_folder(simd_${level})
endfunction()

# The baseline is SSE2 on x86-64 and NEON on Arm.
set(levels baseline)
set(avx2_options -mavx2 -mfma)
set(avx512_options -mfma -mavx512vl -mavx512dq -mavx512bw -mavx512vbmi -mavx512vnni)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" PGMCORE_X86_64)
if(PGMCORE_X86_64)
  list(APPEND levels avx2 avx512)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC does not align the stack for wide vectors on Windows.
    add_gnu_options(options INTERFACE -Wa,-muse-unaligned-vector-move)
  endif()
  if(PGMCORE_HOST_ONLY AND NOT MSVC)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ ${PROJECT_SOURCE_DIR}/cpp/core/portable.h
                    OUTPUT_VARIABLE host_macros ERROR_QUIET)
    if(host_macros MATCHES "__AVX512VBMI__" AND host_macros MATCHES "__AVX512VNNI__")
      set(levels avx512)
    elseif(host_macros MATCHES "__AVX2__")
      set(levels avx2)
    endif()
  endif()
endif()
if(NOT levels MATCHES ";")
  target_compile_definitions(options INTERFACE PGM_ONLY_LEVEL=${levels})
endif()
foreach(level ${levels})
  add_simd_level(${level} ${${level}_options})
endforeach()

if(cuda)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(stages PRIVATE ${cuda_sources})
  if(cuda STREQUAL "EMULATED")
    set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
    target_include_directories(stages PRIVATE tests/native)
    set(cuda_definitions PGM_HAS_CUDA="emulated" PGM_EMULATED_CUDA)
  else()
    set(cuda_definitions PGM_HAS_CUDA="${CMAKE_CUDA_COMPILER_VERSION}")
  endif()
  target_compile_definitions(stages PRIVATE ${cuda_definitions})
  target_compile_definitions(_core PRIVATE ${cuda_definitions})
endif()

if(PGMCORE_SANITIZE)
  target_compile_options(options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${PGMCORE_SANITIZE} -fno-sanitize-recover=all>)
  target_link_options(options INTERFACE -fsanitize=${PGMCORE_SANITIZE})
  # Instrumenting pybind11's templates would slow the build for little gain.
  list(FILTER binding_sources EXCLUDE REGEX "/borrowed_array\\.cpp$")
  set_source_files_properties(${binding_sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()

install(TARGETS _core DESTINATION pgmcore)
