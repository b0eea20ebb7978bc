"""Names, literals, expressions and the layout of C++ text."""
