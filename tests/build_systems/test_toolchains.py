"""The Meson and CMake examples, unchanged, under other flags, libraries and compilers."""

import re
import shlex
import sysconfig
from pathlib import Path

import pytest

from build_systems.builds import Meson, choose
from build_systems.projects import HOSTILE_FLAGS, last_flag
from support.tools import run, tool

pytestmark = pytest.mark.ci

both = pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
cmake_in_all_tier = pytest.mark.parametrize(
    "project", ["meson", pytest.param("cmake", marks=pytest.mark.all)], indirect=True
)
make_in_all_tier = pytest.mark.parametrize(
    "project", ["meson", pytest.param("make", marks=pytest.mark.all)], indirect=True
)


def passes(project, **options):
    """The example's own program holds the model to ONNX Runtime's values."""
    project.build("tagger_test")
    return run(project.out / "tagger_test", **options)


@both
def test_the_model_is_optimised_cxx17_unless_asked_otherwise(project):
    project.copy_example()
    choose(
        project,
        meson=["--buildtype=debug", "-Dcpp_std=c++14"],
        cmake=["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS=-O0", "-DCMAKE_CXX_STANDARD=14"],
    )
    assert last_flag(project.flags_of("tagger.cxx"), "-O") == "-O2"
    for source in ("loader.cxx", "tagger.cxx", "tagger_test.cxx"):
        assert project.standard_of(source) == 17
    assert last_flag(project.flags_of("tagger_test.cxx"), "-O") == "-O0"
    assert "SOFIE_INSTRUCTION_SETS" not in str(project.flags_of("tagger.cxx"))

    choose(
        project,
        meson=["-Dsofie:model_args=-Og,-g3", "-Dsofie:instruction_sets=avx2,avx512"],
        cmake=["-DSOFIE_MODEL_FLAGS=-Og;-g3", "-DSOFIE_INSTRUCTION_SETS=avx2;avx512"],
    )
    assert "-DSOFIE_INSTRUCTION_SETS=avx2,avx512" in project.flags_of("tagger.cxx")
    assert last_flag(project.flags_of("tagger.cxx"), "-O") == "-Og"
    assert "-Og" not in project.flags_of("tagger_test.cxx")


@cmake_in_all_tier
@pytest.mark.parametrize("compiler", [pytest.param("g++", marks=pytest.mark.all), "clang++"])
def test_a_users_flags_do_not_break_the_model_or_its_test(project, compiler):
    project.copy_example()
    project.configure(env={"CXX": compiler, "CXXFLAGS": shlex.join(HOSTILE_FLAGS)})
    assert "-Ofast" in project.flags_of("tagger_test.cxx")
    assert project.test() == 2


def library_that_gave(symbol, loader_log):
    (library,) = set(re.findall(rf" to (.*) \[\d+\]: normal symbol `{symbol}'", loader_log))
    return Path(library).resolve()


@make_in_all_tier
def test_each_blas_library(project):
    debian = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "x86_64-linux-gnu")
    openblas = debian / "openblas-pthread/libopenblas.so"
    others = [debian / "blas/libblas.so", debian / "blis-openmp/libblis.so", tool("sycl/lib/libmkl_rt.so.2")]
    env = {"LD_DEBUG": "bindings", "MKL_THREADING_LAYER": "SEQUENTIAL"}

    project.copy_example()
    if not isinstance(project, Meson):  # Unlike Ninja, Make does not notice by itself that a command has changed.
        project.configure()
        project.build("tagger_generate")
    choose(
        project,
        meson=["--native-file=machines/blas.ini", *project.quickly],
        cmake=["-DSOFIE_BACKEND=blas", "-DBLA_VENDOR=OpenBLAS", *project.quickly],
    )
    assert library_that_gave("sgemm_", passes(project, env=env)) == openblas.resolve()
    for library in others:
        choose(
            project,
            meson=["--native-file=machines/blas.ini", f"-Dsofie:blas={library}"],
            cmake=[f"-DSOFIE_BLAS={library}"],
        )
        bindings = [line for line in passes(project, env=env).splitlines() if "tagger_test [" in line]
        assert library_that_gave("sgemm_", "\n".join(bindings)) == library.resolve()


@cmake_in_all_tier
def test_a_cross_build_gives_the_right_values(project):
    project.copy_example()
    choose(project, meson=["--cross-file=machines/aarch64.ini"], cmake=["--toolchain=aarch64.cmake"])
    assert project.test() == 2
    assert "AArch64" in run("readelf", "--file-header", project.out / "tagger_values")


def build_for_device(project, backend, compiler):
    """Checks that the device's compiler builds the model and nothing else, and only when it must."""
    log = project.build("tagger_test")
    (command,) = [line for line in log.splitlines() if f"{compiler} " in line]
    assert "tagger.cxx" in command
    assert re.findall(r" -c .*?(\w+)\.cxx", log) == ["tagger_test"]
    assert "[libtagger.so]" in run("readelf", "--dynamic", project.out / "tagger_test")
    assert project.built("tagger_device.hxx").stat().st_size
    (project.folder / "tagger.onnx").touch()
    log = project.build("tagger_test")
    assert f"--backend={backend}" in log
    assert str(compiler) not in log


@make_in_all_tier
def test_sycl(project):
    project.copy_example()
    project.write("site.ini", f"[constants]\noneapi = '{tool('sycl')}'\n")
    choose(
        project,
        meson=["--native-file=machines/sycl.ini", "--native-file=site.ini"],
        cmake=[
            "-DSOFIE_BACKEND=sycl",
            f"-DSOFIE_DEVICE_COMPILER={tool('sycl/bin/icpx')}",
            f"-DSOFIE_MODEL_FLAGS=-Wl,--disable-new-dtags,-rpath,{tool('sycl/lib')}",
        ],
    )
    build_for_device(project, "sycl", tool("sycl/bin/icpx"))
    assert "libsycl.so" in run("readelf", "--dynamic", project.built("libtagger.so"))
    assert project.test() == 2


@cmake_in_all_tier
def test_cuda_compiles_and_links(project):
    project.copy_example()
    project.write("site.ini", f"[constants]\ncuda = '{tool('cuda')}'\n")
    choose(
        project,
        meson=["--native-file=machines/cuda.ini", "--native-file=site.ini"],
        cmake=[
            "-DSOFIE_BACKEND=cuda",
            f"-DSOFIE_DEVICE_COMPILER={tool('cuda/bin/nvcc')}",
            "-DSOFIE_MODEL_FLAGS=-arch=sm_90",
        ],
    )
    build_for_device(project, "cuda", tool("cuda/bin/nvcc"))
    assert b"-arch sm_90" in project.built("libtagger.so").read_bytes()


@both
def test_a_missing_device_compiler_fails_the_setup(project):
    project.copy_example()
    log = choose(
        project,
        meson=["-Dsofie:model_backend=sycl", "-Dsofie:device_compiler=/nowhere/icpx"],
        cmake=["-DSOFIE_BACKEND=sycl", "-DSOFIE_DEVICE_COMPILER=/nowhere/icpx"],
        succeeds=False,
    )
    assert "The sycl back end needs /nowhere/icpx" in log
