"""Writes C++ programs that test or time a compiled model. They need only its header and its library."""
