"""The device compilers take large weights through the assembler too."""

import numpy as np
import pytest

from sofiegen import pipeline
from support.devices import Build
from support.models import Builder

pytestmark = pytest.mark.all


@pytest.fixture
def scaling(monkeypatch):
    monkeypatch.setattr(pipeline, "LARGEST_AS_TEXT", 0)
    b = Builder()
    return b.model(b.Mul(b.input("x", [2]), [2.0, 3.0], output="y"))


def test_with_sycl(scaling):
    compiled = Build("sycl", compiler_flags="-Wall -Wextra -Werror").compile(scaling)
    assert compiled.run(np.ones(2))["y"].tolist() == [2, 3]


def test_with_cuda_as_far_as_the_lack_of_a_device(scaling, monkeypatch):
    monkeypatch.setenv("SOFIE_DEVICE", "99")
    with pytest.raises(ValueError, match="No CUDA device matches"):
        Build("cuda", compiler_flags="-Werror=all-warnings -Xlinker=--no-undefined").compile(scaling)
