# sofie_add_model(TARGET MODEL [STATIC|SHARED] [NAMESPACE NS] [WEIGHTS embed|file]
#                 [INITIALIZERS FILE] [OPERATORS FILE] [FLAGS FLAG...])
function(sofie_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "STATIC;SHARED" "NAMESPACE;WEIGHTS;INITIALIZERS;OPERATORS" "FLAGS")
  _sofie_refuse_stray_arguments()
  cmake_path(ABSOLUTE_PATH model NORMALIZE)

  set(flags "--name=${target}" ${arg_FLAGS})
  if(DEFINED arg_NAMESPACE)
    list(APPEND flags "--namespace=${arg_NAMESPACE}")
  endif()
  if(DEFINED arg_WEIGHTS)
    list(APPEND flags "--weights=${arg_WEIGHTS}")
  endif()
  if(DEFINED arg_INITIALIZERS)
    cmake_path(ABSOLUTE_PATH arg_INITIALIZERS NORMALIZE)
    list(APPEND flags "--initializers=${arg_INITIALIZERS}")
  endif()
  if(DEFINED arg_OPERATORS)
    cmake_path(ABSOLUTE_PATH arg_OPERATORS NORMALIZE)
    list(APPEND flags "--operators=${arg_OPERATORS}")
    cmake_path(GET arg_OPERATORS PARENT_PATH headers)
    list(APPEND SOFIE_MODEL_FLAGS "-I${headers}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.sofie")
  set(outputs "${folder}/${target}.hxx" "${folder}/${target}.cxx" "${folder}/${target}.safetensors")
  # Packages that are built apart may each have a target of this name.
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_BINARY_DIR BASE_DIRECTORY "${CMAKE_BINARY_DIR}" OUTPUT_VARIABLE place)
  set(label "${CMAKE_PROJECT_NAME}/${place}/${target}")
  set(command generate "${model}" -o "${folder}" "--backend=${SOFIE_BACKEND}" "--label=${label}" ${flags})

  _sofie_look_up(backends backends)
  _sofie_require_choice(SOFIE_BACKEND ${backends})
  _sofie_look_up(device_compiler "${SOFIE_BACKEND}.compiler")
  if(NOT device_compiler)
    _sofie_generate(${target} "${model}" "${outputs}" ${command})
    if(arg_SHARED OR (BUILD_SHARED_LIBS AND NOT arg_STATIC))
      _sofie_add_host_library(${target} SHARED "${folder}")
    else()
      _sofie_add_host_library(${target} STATIC "${folder}")
    endif()
  else()
    set(device_header "${folder}/${target}_device.hxx")
    _sofie_generate(${target} "${model}" "${outputs};${device_header}" ${command} "--device-header=${device_header}")
    _sofie_add_device_library(${target} "${folder}" ${device_compiler})
  endif()

  target_compile_features(${target} INTERFACE cxx_std_17)
  # A linker skips a library whose symbols it already has, and would so pick one of two models in a namespace.
  set(file "$<TARGET_FILE:$<TARGET_NAME:${target}>>")
  set(always "-Wl,--push-state,--whole-archive,--no-as-needed \"${file}\" -Wl,--pop-state")
  target_link_options(${target} INTERFACE "$<$<PLATFORM_ID:Linux>:SHELL:${always}>")
  set_target_properties(
    ${target} PROPERTIES
    SOFIE_WEIGHTS "${folder}/${target}.safetensors"
    _SOFIE_MODEL "${model}"
    _SOFIE_FLAGS "${flags}"
  )
endfunction()
