# The two ways to compile a model's source.

# These follow the user's flags, so they win. Without -w, Clang's remark that -fno-fast-math overrides
# -ffast-math would fail a -Werror build.
function(_sofie_set_host_flags source)
  # Not as the target's options: CMake drops from those a flag that the user has already given.
  set_property(SOURCE "${source}" PROPERTY COMPILE_OPTIONS -std=c++17 -O2 -fno-fast-math -w ${ARGN})
  set_property(SOURCE "${source}" PROPERTY SKIP_LINTING TRUE)
endfunction()

function(_sofie_add_host_library target type folder)
  add_library(${target} ${type} "${folder}/${target}.cxx")
  set(source "${folder}/${target}.cxx")
  _sofie_set_host_flags("${source}" ${SOFIE_MODEL_FLAGS})
  # Large weights are found from the source's true path, which a packager's -ffile-prefix-map would hide.
  set_property(SOURCE "${source}" PROPERTY COMPILE_DEFINITIONS "SOFIE_SOURCE_PATH=\"${source}\"")
  target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS "${folder}" FILES "${folder}/${target}.hxx")
  target_include_directories(${target} SYSTEM PRIVATE "${_SOFIE_RUNTIME}")
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE TRUE CXX_VISIBILITY_PRESET default)
  add_dependencies(${target} ${target}_generate)

  if(SOFIE_BACKEND STREQUAL "blas")
    if(NOT SOFIE_BLAS)
      set(BLA_SIZEOF_INTEGER 4)
      find_package(BLAS REQUIRED)
      set(SOFIE_BLAS ${BLAS_LINKER_FLAGS} ${BLAS_LIBRARIES})
    endif()
    target_link_libraries(${target} PRIVATE ${SOFIE_BLAS})
  endif()
endfunction()

# CMake has one C++ compiler, so another can only run in a custom command.
function(_sofie_add_device_library target folder)
  if(SOFIE_BACKEND STREQUAL "sycl")
    set(name icpx)
    # By default icpx reassociates sums, and lets a device misround divisions and square roots.
    set(flags -fsycl -fp-model=precise -foffload-fp32-prec-div -foffload-fp32-prec-sqrt -fPIC)
  else()
    set(name nvcc)
    set(flags -x cu --extended-lambda --expt-relaxed-constexpr -Xcompiler -fPIC)
  endif()
  if(SOFIE_DEVICE_COMPILER)
    set(name "${SOFIE_DEVICE_COMPILER}")
  endif()
  find_program(_sofie_compiler "${name}" NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  if(NOT _sofie_compiler)
    message(FATAL_ERROR "The ${SOFIE_BACKEND} back end needs ${name}. Give its path in SOFIE_DEVICE_COMPILER.")
  endif()

  set(library "${folder}/lib${target}.so")
  # The output's path is relative because nvcc copies it into the depfile without escaping its spaces.
  cmake_path(RELATIVE_PATH library BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" OUTPUT_VARIABLE output)
  add_custom_command(
    OUTPUT "${library}"
    COMMAND "${_sofie_compiler}" "-I${_SOFIE_RUNTIME}" -MD -MF "${library}.d" -Xlinker "-soname=lib${target}.so"
            -o "${output}" "${folder}/${target}.cxx" ${flags} -std=c++17 -O2 -shared ${SOFIE_MODEL_FLAGS}
    DEPENDS "${folder}/${target}.cxx" "${_sofie_compiler}"
    DEPFILE "${library}.d"
    COMMENT "Building ${target} for ${SOFIE_BACKEND}"
    VERBATIM
  )
  add_custom_target(${target}_compile ALL DEPENDS "${library}")
  add_dependencies(${target}_compile ${target}_generate)

  add_library(${target} SHARED IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}" IMPORTED_SONAME "lib${target}.so")
  target_include_directories(${target} INTERFACE "${folder}")
  add_dependencies(${target} ${target}_compile)
endfunction()
