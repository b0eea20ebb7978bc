# Lets a model find its weights file, both when it is installed and in the build tree.

# Sets `result` to the search path. It is relative to the program or the library, so that an installation can be moved.
function(_sofie_weights_dirs result)
  set(kinds BINDIR LIBDIR DATADIR)
  set(defaults bin lib share)
  foreach(kind default IN ZIP_LISTS kinds defaults)
    set(${kind} "${default}")
    if(CMAKE_INSTALL_${kind})
      set(${kind} "${CMAKE_INSTALL_${kind}}")
    endif()
    cmake_path(ABSOLUTE_PATH ${kind} BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
  endforeach()
  set(dirs ${SOFIE_WEIGHTS_DIRS})
  foreach(start IN ITEMS "${BINDIR}" "${LIBDIR}")
    cmake_path(RELATIVE_PATH DATADIR BASE_DIRECTORY "${start}" OUTPUT_VARIABLE way)
    list(APPEND dirs "${way}/${PROJECT_NAME}")
  endforeach()
  list(REMOVE_DUPLICATES dirs)
  list(JOIN dirs ":" dirs)
  set(${result} "${dirs}" PARENT_SCOPE)
endfunction()

# Puts a link to the file beside each program or shared library that holds the model.
function(_sofie_link_weights target weights)
  set(folders "${weights}.folders$<CONFIG>")
  set(stamp "${weights}.linked$<CONFIG>")
  # Through a file: in a command, the programs' folders would make the model depend on the programs.
  file(GENERATE OUTPUT "${folders}" CONTENT "$<GENEX_EVAL:$<TARGET_PROPERTY:${target},_SOFIE_HOLDERS>>")
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" "-DWEIGHTS=${weights}" "-DFOLDERS=${folders}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/link_weights.cmake"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS "${folders}"
    COMMENT "Linking the weights of ${target} beside its users"
    VERBATIM
  )
  target_sources(${target} PRIVATE "${stamp}")

  get_property(type TARGET ${target} PROPERTY TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY")
    set_property(TARGET ${target} PROPERTY _SOFIE_HOLDERS "$<TARGET_FILE_DIR:${target}>")
    return()
  endif()
  get_property(others GLOBAL PROPERTY _SOFIE_STATIC_MODELS)
  if(NOT others)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _sofie_find_holders)
  endif()
  set_property(GLOBAL APPEND PROPERTY _SOFIE_STATIC_MODELS ${target})
endfunction()

# Once every target is known, tells each static model which programs and shared libraries it may end up in.
function(_sofie_find_holders)
  _sofie_note_users("${CMAKE_SOURCE_DIR}")
  get_property(models GLOBAL PROPERTY _SOFIE_STATIC_MODELS)
  foreach(model IN LISTS models)
    set(reached ${model})
    set(pending ${model})
    while(NOT pending STREQUAL "")
      list(POP_FRONT pending target)
      get_property(type TARGET ${target} PROPERTY TYPE)
      if(type MATCHES "EXECUTABLE|SHARED|MODULE")
        set_property(TARGET ${model} APPEND PROPERTY _SOFIE_HOLDERS "$<TARGET_FILE_DIR:${target}>")
      endif()
      get_property(users GLOBAL PROPERTY _SOFIE_USERS_OF_${target})
      list(REMOVE_DUPLICATES users)
      list(REMOVE_ITEM users ${reached})
      list(APPEND reached ${users})
      list(APPEND pending ${users})
    endwhile()
  endforeach()
endfunction()

# Adds each target in and below a folder to the users of all that it links.
function(_sofie_note_users folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(own TARGET ${target} PROPERTY LINK_LIBRARIES)
    get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    # A name inside a generator expression counts too. At worst that makes a link which nothing reads.
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" names "${own};${passed_on}")
    foreach(name IN LISTS names)
      if(TARGET ${name})
        # An alias gives the name of its target.
        get_property(name TARGET ${name} PROPERTY NAME)
        set_property(GLOBAL APPEND PROPERTY _SOFIE_USERS_OF_${name} ${target})
      endif()
    endforeach()
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _sofie_note_users("${child}")
  endforeach()
endfunction()
