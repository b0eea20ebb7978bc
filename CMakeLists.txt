# For add_subdirectory() and FetchContent. docs/build/cmake.md describes what they give.
cmake_minimum_required(VERSION 3.23)
# No VERSION: a parent that has none would take it as CMAKE_PROJECT_VERSION.
project(sofie LANGUAGES NONE)

include(cmake/sofieConfig.cmake)

# Built alone, it installs these same sources where find_package(sofie) looks.
if(PROJECT_IS_TOP_LEVEL)
  install(DIRECTORY cmake generator runtime DESTINATION share/sofie PATTERN __pycache__ EXCLUDE PATTERN *.bazel EXCLUDE)
  install(DIRECTORY runtime/sofie DESTINATION include)
endif()
