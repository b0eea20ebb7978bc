# Provides sofiegen as a program for the build machine, and the runtime's headers that match it.

# A cross build's root and prefixes hold programs for the other machine.
macro(_sofie_find_build_tool)
  find_program(${ARGV} NO_PACKAGE_ROOT_PATH NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH NO_CMAKE_FIND_ROOT_PATH)
endmacro()

# Sets _SOFIE_RUNTIME to the headers' folder, or to nothing if there is no generator.
function(_sofie_find_runtime)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  set(runtime "")
  if(EXISTS "${root}/generator/hermetic")
    set(runtime "${root}/runtime")
    set(SOFIE_GENERATOR "" CACHE FILEPATH "An installed sofiegen, to use in place of the package's own sources")
    set(SOFIE_PINNED ON CACHE BOOL "Run the package's own generator on pinned wheels, and not on SOFIE_PYTHON's packages")
  else()
    # pip has installed this file, and the command that came with it comes first.
    _sofie_find_build_tool(SOFIE_GENERATOR sofiegen HINTS "${root}/../../bin" DOC "The sofiegen command")
  endif()
  if(SOFIE_GENERATOR)
    execute_process(
      COMMAND "${SOFIE_GENERATOR}" include-dir
      OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE
      COMMAND_ERROR_IS_FATAL ANY
    )
  endif()
  # The functions are global, so what they need must be too.
  set(_SOFIE_RUNTIME "${runtime}" CACHE INTERNAL "The runtime's headers")
  set_property(GLOBAL PROPERTY _SOFIE_GENERATOR "${SOFIE_GENERATOR}")
endfunction()

# Sets `result` to the command. Our own is made on first use, so a project that only opens plug-ins needs no Python.
function(_sofie_generator result)
  get_property(command GLOBAL PROPERTY _SOFIE_GENERATOR)
  if(NOT command)
    set(command "${CMAKE_BINARY_DIR}/CMakeFiles/sofie/sofiegen")
    _sofie_write_command("${command}")
    set_property(GLOBAL PROPERTY _SOFIE_GENERATOR "${command}")
  endif()
  set(${result} "${command}" PARENT_SCOPE)
endfunction()

function(_sofie_write_command command)
  _sofie_find_build_tool(SOFIE_PYTHON python3 DOC "The interpreter of the package's own generator")
  if(NOT SOFIE_PYTHON)
    message(FATAL_ERROR "The generator needs python3. Give its path in SOFIE_PYTHON, or a sofiegen in SOFIE_GENERATOR.")
  endif()
  if(SOFIE_PINNED)
    set(packages pinned)
    set(remedy "To build without pip or its index, set SOFIE_PINNED=OFF or SOFIE_GENERATOR.")
  else()
    set(packages unpinned)
    set(remedy "SOFIE_PYTHON chooses the interpreter.")
  endif()
  message(STATUS "Preparing sofiegen, with ${packages} packages")
  cmake_path(SET hermetic NORMALIZE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../generator/hermetic")
  set(inputs write_command.py install_wheels.py requirements.txt)
  list(TRANSFORM inputs PREPEND "${hermetic}/")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
  execute_process(
    COMMAND "${SOFIE_PYTHON}" ${inputs} ${packages} "${command}"
    RESULT_VARIABLE status ERROR_VARIABLE errors
  )
  if(NOT status EQUAL 0)
    # CMake keeps the layout of indented lines.
    string(REPLACE "\n" "\n " errors "${errors}")
    message(FATAL_ERROR "${SOFIE_PYTHON} could not prepare the generator (${status}):\n ${errors}\n${remedy}")
  endif()
endfunction()
