"""The walk over a network that calls the operators, and what operators ask of it."""
