"""The public rules of rules_sofie. See docs/bazel.md."""

load("//bazel/private:model.bzl", _sofie_model = "sofie_model")

sofie_model = _sofie_model
