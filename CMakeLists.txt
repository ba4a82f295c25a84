cmake_minimum_required(VERSION 3.24)
project(pgmcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(options INTERFACE)
target_include_directories(options INTERFACE cpp .)
target_compile_options(options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -fno-math-errno -fno-trapping-math -ffp-contract=fast>)
target_link_libraries(options INTERFACE Threads::Threads)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
set(simd_sources ${sources})
list(FILTER simd_sources INCLUDE REGEX "\\.simd\\.cpp$")
list(REMOVE_ITEM sources ${simd_sources})

pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE options)

# Every *.simd.cpp is compiled once per level. Levels are linked narrowest first, so that where two of
# them emit the same standard-library function, the linker keeps the copy that every CPU can run.
function(add_simd_level level)
  add_library(simd_${level} OBJECT ${simd_sources})
  target_compile_definitions(simd_${level} PRIVATE PGM_LEVEL=${level})
  target_compile_options(simd_${level} PRIVATE ${ARGN})
  target_link_libraries(simd_${level} PRIVATE options)
  target_link_libraries(_core PRIVATE simd_${level})
endfunction()

add_simd_level(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(options INTERFACE PGM_HAS_AVX2)
  add_simd_level(avx2 -mavx2 -mfma)
endif()

install(TARGETS _core DESTINATION pgmcore)
