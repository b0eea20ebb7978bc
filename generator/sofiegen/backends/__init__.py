"""From a program to C++ text. Nothing here knows a file format or an operator."""
