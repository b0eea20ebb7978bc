"""Custom operators, and models that are not ONNX, under Meson and CMake. The Bazel tests have their own."""

import pytest

from build_systems.builds import Meson, documented
from build_systems.projects import (
    save_custom_operators,
    save_keras_files,
    save_scaling_model,
    save_scaling_program,
    save_torchscript,
)
from support.tools import run, tool

pytestmark = pytest.mark.ci

_MESON = """\
project('user', 'cpp', default_options: ['cpp_std=c++20'])
sofie = subproject('sofie')
libreco = static_library('reco', 'reco.cxx')
{rules}
executable('main', 'main.cxx', scale[0], link_with: [libscale, libreco])
"""

_MESON_DEVICE = """\
device = sofie.get_variable('device_library')
libscale = custom_target(
  input: scale[1],
  kwargs: device + {'command': device['command'] + ['-I' + meson.current_source_dir()]},
)"""

_CMAKE = """\
set(CMAKE_CXX_STANDARD 20)
add_library(reco reco.cxx)
sofie_add_model(scale scale.onnx OPERATORS operators.toml)
target_link_libraries(scale {scope} reco)
add_executable(main main.cxx)
target_link_libraries(main PRIVATE scale)
"""


def with_operators(project, *, on_device):
    """The project is on C++20, and its operators' header needs that."""
    save_custom_operators(project.folder)
    with (project.folder / "reco.hxx").open("a") as header:
        header.write("template <class T> concept Small = sizeof(T) <= 4;\n")
    save_scaling_program(project.folder)
    if isinstance(project, Meson):
        *generating, library = (
            documented("guide/custom-operators.md", "custom_target").replace("tagger", "scale").splitlines()
        )
        project.write(
            "meson.build", _MESON.format(rules="\n".join([*generating, _MESON_DEVICE if on_device else library]))
        )
    else:
        project.write_lists(_CMAKE.format(scope="INTERFACE" if on_device else "PUBLIC"))


@pytest.mark.parametrize("project", ["meson", pytest.param("cmake", marks=pytest.mark.all)], indirect=True)
def test_custom_operators_follow_their_file_and_their_header(project):
    with_operators(project, on_device=False)
    project.configure(*project.quickly)
    project.build()
    assert run(project.out / "main") == "factor 30\n"
    for name, old, new in (("operators.toml", "2 *", "7 *"), ("reco.hxx", "return 3", "return 4")):
        project.write(name, (project.folder / name).read_text().replace(old, new))
        project.build()
    assert run(project.out / "main") == "factor 140\n"


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_custom_operators_on_a_device(project):
    with_operators(project, on_device=True)
    compiler, rpath = tool("sycl/bin/icpx"), f"-Wl,--disable-new-dtags,-rpath={tool('sycl/lib')}"
    if isinstance(project, Meson):
        options = ["model_backend=sycl", f"device_compiler={compiler}", f"model_args=['{rpath}']"]
        project.configure(*(f"-Dsofie:{option}" for option in options))
    else:
        project.configure("-DSOFIE_BACKEND=sycl", f"-DSOFIE_DEVICE_COMPILER={compiler}", f"-DSOFIE_MODEL_FLAGS={rpath}")
    project.build()
    assert run(project.out / "main") == "factor 30\n"


def describe_model(project, source, *, initializers="", flags=()):
    """The model `scale` in a weights file, and `main`, which prints its factor."""
    save_scaling_program(project.folder)
    if isinstance(project, Meson):
        extra = [*map(repr, flags), *[f"'--initializers', files('{initializers}')"] * bool(initializers)]
        rules = f"""
model = sofie.get_variable('model_with_weights')
scale = custom_target(
  input: '{source}',
  kwargs: model + {{
    'command': model['command'] + ['--name=scale', {", ".join(extra)}],
    'output': ['scale.hxx', 'scale.cxx', 'scale.safetensors'],
  }},
)
libscale = static_library('scale', scale, kwargs: sofie.get_variable('library'))"""
        project.write("reco.cxx", "")
        project.write("meson.build", _MESON.format(rules=rules))
    else:
        extra = f"INITIALIZERS {initializers}" * bool(initializers)
        project.write_lists(f"""
sofie_add_model(scale {source} WEIGHTS file {extra} FLAGS {" ".join(flags)})
add_executable(main main.cxx)
target_link_libraries(main PRIVATE scale)
""")


def factor(project):
    project.build()
    return run(project.out / "main", cwd=project.built("scale.safetensors").parent)


@pytest.mark.parametrize("project", [pytest.param("meson", marks=pytest.mark.all), "cmake"], indirect=True)
def test_a_model_follows_sofies_weight_file(project):
    save_scaling_model(project.folder, 2)
    project.write("scale.dat", "tensor_factor 1\n3\n")
    describe_model(project, "scale.onnx", initializers="scale.dat")
    project.configure(*project.quickly)
    assert factor(project) == "factor 3\n"
    project.write("scale.dat", "tensor_factor 1\n4\n")
    assert factor(project) == "factor 4\n"


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_a_pytorch_file_is_a_source(project):
    save_torchscript(project.folder, 6)
    describe_model(project, "scale.pt", flags=["--shape=input=N,1"])
    project.configure(*project.quickly)
    assert factor(project) == "factor 6\n"


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_keras_files_are_sources(project):
    expected = save_keras_files(project.folder)
    describe_model(project, "net.json.gz", initializers="net.h5.gz")
    is_meson = isinstance(project, Meson)
    project.configure(**{"generator": "pinned"} if is_meson else {})
    project.build("scale.hxx" if is_meson else "scale_generate")
    assert project.built("scale.safetensors").read_bytes() == expected
