# Adds the target TARGET_generate, which runs `sofiegen ARGN` whenever a file that it read has changed.
function(_sofie_generate target model outputs)
  list(GET outputs 0 first)
  cmake_path(GET first PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  _sofie_generator(generator)
  # An unchanged output keeps its time, so that nothing recompiles. Only a stamp tells Make that the work is done.
  add_custom_command(
    OUTPUT "${first}.stamp"
    BYPRODUCTS ${outputs}
    COMMAND "${generator}" ${ARGN} "--depfile=${first}.d"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${first}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/stamp.cmake"
    DEPENDS "${model}" "${generator}"
    DEPFILE "${first}.d"
    COMMENT "Generating ${target}"
    VERBATIM
  )
  add_custom_target(${target}_generate DEPENDS "${first}.stamp")
endfunction()

macro(_sofie_refuse_stray_arguments)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    list(JOIN arg_UNPARSED_ARGUMENTS " " stray)
    message(FATAL_ERROR "${CMAKE_CURRENT_FUNCTION}(${target}) does not take: ${stray}")
  endif()
endmacro()
