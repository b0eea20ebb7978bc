"""Races convolutional, recurrent, graph and transformer networks against ONNX Runtime."""
