"""The recipes for conda and Spack. The tests have no Spack, so its recipe is only read."""

import ast
import os
import re
import shutil
import tomllib

import pytest

from build_systems.builds import documented
from sofiegen import __version__
from support.tools import ROOT, copy_of_checkout, run, tool

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT, EXTRAS = PYPROJECT["project"], ("keras", "root")
PYTHON, TO_BUILD = f"python{PROJECT['requires-python']}", PYPROJECT["build-system"]["requires"]
SPACK = ROOT / "packaging/spack/spack_repo/sofie/packages/py_rules_sofie/package.py"


def test_the_conda_recipe_agrees_with_pyproject():
    recipe = (ROOT / "packaging/conda/recipe.yaml").read_text()

    def listed(key):
        items = re.search(rf" {key}:\n((?: +- .*\n)+)", recipe)[1]
        return sorted(item.replace(" ", "").replace("_", "-") for item in re.findall("- (.*)", items))

    assert f"name: {PROJECT['name']}\n  version: {__version__}\n" in recipe
    assert f"summary: {PROJECT['description']}\n  license: {PROJECT['license']}\n" in recipe
    assert listed("entry_points") == [f"{name}={function}" for name, function in PROJECT["scripts"].items()]
    assert listed("host") == sorted([PYTHON, "pip", *TO_BUILD])
    assert listed("run") == sorted([PYTHON, *PROJECT["dependencies"]])
    assert listed("run_constraints") == sorted(x for extra in EXTRAS for x in PROJECT["optional-dependencies"][extra])


def test_the_spack_recipe_agrees_with_pyproject():
    def directives(requirement, **keywords):
        name, relation, version = re.fullmatch(r"([\w-]+)(>=|!=)([\d.]+)", requirement).groups()
        name = name if name == "python" else f"py-{name}"
        if relation == "!=":
            return [("depends_on", name, keywords), ("conflicts", f"^{name}@{version}", {})]
        return [("depends_on", f"{name}@{version}:", keywords)]

    expected = [("license", PROJECT["license"], {})]
    expected += [each for x in TO_BUILD for each in directives(x, type="build")]
    expected += [each for x in (PYTHON, *PROJECT["dependencies"]) for each in directives(x, type=("build", "run"))]
    for extra in EXTRAS:
        needs = PROJECT["optional-dependencies"][extra]
        expected += [each for x in needs for each in directives(x, type="run", when=f"+{extra}")]

    (package,) = (node for node in ast.parse(SPACK.read_text()).body if isinstance(node, ast.ClassDef))
    calls = [
        (call.func.id, ast.literal_eval(*call.args), {each.arg: ast.literal_eval(each.value) for each in call.keywords})
        for node in package.body
        if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call)
    ]
    assert sorted(repr(each) for each in calls if each[0] not in ("variant", "version")) == sorted(map(repr, expected))
    assert tuple(name for kind, name, _ in calls if kind == "variant") == EXTRAS
    assert package.name == SPACK.parent.name.title().replace("_", "")
    assert SPACK.parents[int(re.search(r"parents\[(\d+)\]", SPACK.read_text())[1])] == ROOT


@pytest.mark.all
def test_the_conda_package_serves_every_way_to_build(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    checkout, prefix = copy_of_checkout(tmp_path / "checkout"), tmp_path / "environment"
    commands = documented("build/packages.md", "rattler-build build").replace("-n reco", f"-y -p '{prefix}'")
    run("sh", "-ec", commands, cwd=checkout, env={"PATH": f"{tool('rattler/bin')}:{os.environ['PATH']}"})
    shutil.rmtree(checkout)

    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    assert run("sofiegen", "include-dir").startswith(str(prefix.resolve()))
    work = shutil.copytree(ROOT / "examples/quickstart", tmp_path / "work", ignore=shutil.ignore_patterns("build"))
    monkeypatch.chdir(work)
    monkeypatch.setenv("CXX", "c++ -DSOFIE_INSTRUCTION_SETS=baseline")

    (work / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.23)
        project(reco CXX)
        find_package(sofie REQUIRED)
        sofie_add_model(tagger tagger.onnx)
        add_executable(tag main.cxx)
        target_link_libraries(tag PRIVATE tagger)
    """)
    run("cmake", "-B", "by_cmake")
    run("cmake", "--build", "by_cmake")
    assert run("by_cmake/tag").split()[1::2] == ["0.0935", "0.7654", "0.9963"]

    (work / "host.cxx").write_text("""
        #include <cstdio>
        #include <sofie/any_session.hxx>
        int main() {
          const float jet[] = {45, 6, 5, 0.4f};
          const auto out = sofie::AnySession::open("./libtagger.so").run({{"jets", jet, {1, 4}}});
          std::printf("%.4f", *out["score"].data<float>());
        }""")
    (work / "meson.build").write_text(
        "project('reco', 'cpp', default_options: ['cpp_std=c++17'])\n"
        "executable('host', 'host.cxx', dependencies: dependency('sofie'))\n"
    )
    run("meson", "setup", "by_meson", f"--pkg-config-path={prefix}/share/pkgconfig")
    run("meson", "compile", "-C", "by_meson")
    run("sofiegen", "build", "tagger.onnx", "-o", "libtagger.so")
    assert run("by_meson/host") == "0.0935"
