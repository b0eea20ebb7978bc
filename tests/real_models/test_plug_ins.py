"""One program, which knows no model, runs each production model as a plug-in and by name."""

from pathlib import Path

import numpy as np
import pytest

from support.devices import Build
from support.models import assert_close, read_reference
from support.programs import ONE_ISA, STRICT, cxx
from support.real_models import TOLERANCE, path_of, with_references
from support.tools import run

pytestmark = pytest.mark.ci

GROUPS = 4
"""The folder is not known when tests are collected, so each test takes a share of the models."""


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("by_name") / "by_name"
    cxx(*STRICT, Path(__file__).with_name("by_name.cxx"), "-ldl", "-o", path)
    return path


def write_call(file, inputs):
    """In the reverse of the model's order."""
    file.write(f"{len(inputs)}\n".encode())
    for name, x in reversed(inputs.items()):
        form = " ".join(map(str, [x.dtype, x.ndim, *x.shape, x.nbytes]))
        file.write(f"{name}\n{form}\n".encode() + x.tobytes())


def read_outputs(file):
    for _ in range(int(file.readline())):
        name, (dtype, _, *shape, size) = file.readline()[:-1].decode(), file.readline().decode().split()
        yield name, np.frombuffer(file.read(int(size)), dtype).reshape(list(map(int, shape)))


def check(program, model, folder, *flags):
    """Gives where it ran."""
    run("sofiegen", "build", model, "-o", folder / "model.so", *flags, env={"CXX": f"c++ {ONE_ISA}"})
    feeds, expected = read_reference(model)
    with (folder / "calls").open("wb") as file:
        for inputs in feeds:
            write_call(file, inputs)
    place = run(program, folder / "model.so", folder / "calls", folder / "results")
    with (folder / "results").open("rb") as file:
        for reference in expected:
            outputs = dict(read_outputs(file))
            found = {name: outputs[name] for name in reference}
            if model.suffix == ".onnx":
                assert_close(found, reference, TOLERANCE, f"of {model.name}")
                continue
            for name, values in reference.items():
                np.testing.assert_allclose(found[name], values, 1e-4, 1e-5, err_msg=model.name, strict=True)
    return place


@pytest.mark.all
@pytest.mark.parametrize("group", range(GROUPS))
def test_every_model_with_a_reference(group, program, tmp_path):
    assert with_references()
    for model in with_references()[group::GROUPS]:
        check(program, model, tmp_path)


@pytest.mark.parametrize(
    ("name", "flags"), [("mvaID", ["--weights=file"]), ("DeepDoubleX_102X_V02_BvL", ["--backend=blas"])]
)
def test_a_sample(name, flags, program, tmp_path):
    check(program, path_of(name), tmp_path, *flags)


@pytest.mark.parametrize("name", ["TrkQual_ANN1_v2", pytest.param("mvaID", marks=pytest.mark.all)])
def test_on_a_device(name, program, tmp_path, request):
    build = Build(request.config.getoption("device"))
    with build.environment():
        assert check(program, path_of(name), tmp_path, f"--backend={build.backend}").startswith(f"{build.backend}: ")
