"""Where a model of --weights file finds its weights. Each training multiplies by its own number."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest

import sofiegen
from sofiegen import readers, weights
from support.models import Builder, mlp
from support.programs import ONE_ISA, STRICT, cxx
from support.tools import run

pytestmark = pytest.mark.xdist_group("search")

MAIN = Path(__file__).with_name("searching.cxx")
PLACES = ['-DSOFIE_WEIGHTS_DIRS="../share::../other"', '-DSOFIE_WEIGHTS_RUNFILE="_main/pkg/net.safetensors"']
FLAGS = [*STRICT, "-O0", ONE_ISA, *PLACES]


def training(factor):
    b = Builder()
    return b.model(b.Mul(b.input("x", [1]), float(factor)))


@cache
def content(factor):
    return weights.serialise(readers.read(training(factor)))


def put(folder, factor):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "net.safetensors").write_bytes(content(factor))
    return folder / "net.safetensors"


def copied(path, folder):
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(path, folder))


def linked(path, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / path.name).symlink_to(path)
    return folder / path.name


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    sofiegen.generate(training(0), folder, name="net", weights="file").weights.unlink()
    cxx(*FLAGS, "-fPIC", "-c", "net.cxx", cwd=folder)
    cxx("-DLINKED", "-I.", "-c", MAIN, cwd=folder)
    cxx("searching.o", "net.o", "-o", "program", cwd=folder)
    cxx("-shared", "net.o", "-o", "libnet.so", cwd=folder)
    cxx("searching.o", "-L.", "-lnet", "-o", "user", cwd=folder)
    cxx(*FLAGS, "-DSOFIE_PLUGIN", "-fPIC", "-shared", "net.cxx", "-o", "plugin.so", cwd=folder)
    cxx(MAIN, "-ldl", "-o", "host", cwd=folder)
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    for name in ("SOFIE_WEIGHTS_PATH", "RUNFILES_DIR", "TEST_SRCDIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path.resolve()


def environment(here):
    return {"SOFIE_WEIGHTS_PATH": f":{here}/a::{here}/b", "RUNFILES_DIR": f"{here}/r", "TEST_SRCDIR": f"{here}/t"}


def assert_order(command, folders, here, empty=()):
    paths = [put(here / folder, number) for number, folder in enumerate(folders)]
    for number, path in enumerate(paths):
        assert run(*command, env=environment(here)).splitlines()[-1] == str(number)
        path.unlink()
    first, *tried = run(*command, env=environment(here)).splitlines()
    assert first.startswith("net.safetensors: No such file")
    assert [Path(os.path.normpath(here / "work" / line.strip())) for line in tried] == [*empty, *paths]


def test_the_order_for_a_program(built, here):
    runfiles = [f"{root}/_main/pkg" for root in ("r", "t", "bin/program.runfiles")]
    copied(built / "program", here / "bin")
    assert_order(
        ["bin/program", "work"], ["a", "b", *runfiles, "bin", "share", "other"], here, [here / "work/net.safetensors"]
    )
    put(here / "bin", 1), put(here / "work", 2)
    assert run("bin/program", "work", env=environment(here)) == "2\n"


def test_the_order_for_a_plug_in(built, here):
    runfiles = [f"{root}/_main/pkg" for root in ("r", "t", "bin/host.runfiles")]
    copied(built / "plugin.so", here / "lib")
    put(here / "work", 99)
    command = [copied(built / "host", here / "bin"), "work", "lib/plugin.so"]
    assert_order(command, ["lib", *runfiles, "share", "other", "a", "b"], here)


def test_a_shared_library_found_by_a_relative_path(built, here):
    put(copied(built / "libnet.so", here / "lib").parent, 2)
    put(copied(built / "user", here / "bin").parent, 3)
    assert run("bin/user", "work", env={"LD_LIBRARY_PATH": "lib"}) == "2\n"


def test_a_path_is_used_as_it_is_given(built, here):
    put(copied(built / "program", here / "bin").parent, 2)
    put(here / "a", 3)
    refusal = run("bin/program", "work", "net.safetensors", env=environment(here))
    assert refusal.startswith("net.safetensors: No such file") and "looked" not in refusal


def test_the_working_folder_does_not_hide_the_users_choice(built, here):
    put(here / "work", 2), put(here / "a", 2)
    assert run(built / "program", "work", env=environment(here)) == "2\n"
    put(here / "a", 3)
    refusal = run(built / "program", "work", env=environment(here))
    assert refusal.startswith(f"net.safetensors in the working folder and {here}/a/net.safetensors of SOFIE_WEIGHTS")


def test_a_faulty_file_is_not_passed_over(built, here):
    put(here / "b", 2)
    first = put(here / "a", 1)
    first.write_bytes(weights.serialise(readers.read(mlp())))
    assert run(built / "program", "work", env=environment(here)).startswith(f"{first}: it holds the weights of another")
    first.unlink()
    first.symlink_to("gone")
    assert run(built / "program", "work", env=environment(here)).startswith(f"{first}: No such file")


@pytest.mark.parametrize("name", ["program", "plugin.so"])
def test_a_binary_behind_a_link(built, here, name):
    link = linked(copied(built / name, here / "release"), here / "view").relative_to(here)
    command = [link, "work"] if name == "program" else [built / "host", "work", link]
    with_target = put(here / "release", 2)
    assert run(*command) == "2\n"
    with_link = put(here / "view", 2)
    assert run(*command) == "2\n"
    put(here / "view", 3)
    assert run(*command).startswith(f"{with_link} and {with_target} differ")
    with_target.unlink()
    assert run(*command) == "3\n"


def test_each_plug_in_gets_its_own_training(built, here):
    stored = copied(built / "plugin.so", here / "store")
    copies = [copied(stored, put(here / f"run{n}", n).parent) for n in (1, 2)]
    links = [linked(stored, put(here / f"run{n}", n).parent) for n in (3, 4)]
    assert run(built / "host", "work", *copies).split() == ["1", "2"]
    assert run(built / "host", "work", *links, env={"TELL_PATH": "1"}).split() == ["3", "4"]


@pytest.mark.ci
@pytest.mark.parametrize(("compiler", "flag"), [("c++", "-static"), ("clang++", "-D_FORTIFY_SOURCE=2")])
def test_an_optimised_program(built, here, compiler, flag):
    put(here / "bin", 2)
    cxx(*FLAGS, "-O2", flag, built / "net.cxx", built / "searching.o", "-o", "bin/program", compiler=compiler)
    assert run("bin/program", "work") == "2\n"


def test_embedded_weights_need_no_search(tmp_path):
    assert "search.hxx" not in sofiegen.generate(training(0), tmp_path).source.read_text()
