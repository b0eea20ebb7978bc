# The CMake package `sofie`. docs/build/cmake.md describes what is public: the SOFIE_ variables and sofie_add_ functions.
if(CMAKE_VERSION VERSION_LESS 3.23)
  set(sofie_FOUND FALSE)
  set(sofie_NOT_FOUND_MESSAGE "sofie needs CMake 3.23 or later.")
  return()
endif()
cmake_policy(VERSION 3.23)

set(SOFIE_BACKEND cpu CACHE STRING "What runs the models: cpu, or another back end")
set(SOFIE_INSTRUCTION_SETS "" CACHE STRING "A list of baseline, avx2 and avx512, to compile for only these on x86-64")
set(SOFIE_BLAS "" CACHE STRING "For the blas back end: libraries or targets. By default, those of find_package(BLAS)")
set(SOFIE_DEVICE_COMPILER "" CACHE FILEPATH "For the sycl and cuda back ends. By default, icpx or nvcc")
set(SOFIE_MODEL_FLAGS "" CACHE STRING "A list: the last flags of the compiler that builds the models")

# It runs on the build machine, so a cross build's root does not apply. The one installed with this file comes first.
find_program(
  SOFIE_GENERATOR sofiegen
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin"
  NO_PACKAGE_ROOT_PATH NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH NO_CMAKE_FIND_ROOT_PATH
  DOC "The sofiegen command"
)
if(NOT SOFIE_GENERATOR)
  set(sofie_FOUND FALSE)
  set(sofie_NOT_FOUND_MESSAGE "There is no sofiegen. Install rules_sofie with pip, or set SOFIE_GENERATOR.")
  return()
endif()
execute_process(
  COMMAND "${SOFIE_GENERATOR}" include-dir
  OUTPUT_VARIABLE _sofie_runtime OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY
)
# The functions are global, so what they need must be too.
set(_SOFIE_RUNTIME "${_sofie_runtime}" CACHE INTERNAL "The runtime's headers")

include("${CMAKE_CURRENT_LIST_DIR}/toolchains.cmake")
_sofie_look_up(_sofie_backends backends)
set_property(CACHE SOFIE_BACKEND PROPERTY STRINGS ${_sofie_backends})

include("${CMAKE_CURRENT_LIST_DIR}/generate.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/libraries.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/model.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/harness.cmake")
