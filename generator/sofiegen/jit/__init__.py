"""`sofiegen.compile`: generates a model's C++, builds it, and calls it from Python."""
