// Assertions for the tests that are written in C++.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)

template <class Error, class Action>
static bool throws(const Action& action, const char* words = "") {
  try {
    action();
  } catch (const Error& error) {
    return std::strstr(error.what(), words) || (std::puts(error.what()), false);
  }
  return false;
}
