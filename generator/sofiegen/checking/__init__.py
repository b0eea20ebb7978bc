"""What `verify`, `bench` and the test and benchmark programs compare a model with."""
