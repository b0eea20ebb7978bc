"""A user's Meson or CMake project, behind one interface, so that one test serves both."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from support.tools import ROOT, run

NO_INDEX = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "", "PIP_CONFIG_FILE": os.devnull}
_EARLIER_BUILDS = shutil.ignore_patterns("build", "sofie", ".wraplock")


def documented(page, words):
    """The block of code on a page of the manual that has these words."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    (block,) = [block for block in blocks if words in block]
    return block


class Project:
    """Configuring with `quickly` halves the time to compile, for a test in which the optimiser plays no part."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "build"
        folder.mkdir(parents=True)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def copy_example(self, name=None):
        source = ROOT / "examples" / (name or self.example)
        shutil.copytree(source, self.folder, ignore=_EARLIER_BUILDS, dirs_exist_ok=True)

    def work_done(self):
        """Builds. Gives the names of the models that were generated, and of the sources that were compiled."""
        log = self.build()
        generated = re.findall(r"sofiegen\S* generate .*?(\w+)\.onnx", log)
        return sorted(generated), sorted(re.findall(r" -c .*?(\w+)\.cxx", log))

    def flags_of(self, source):
        commands = json.loads((self.out / "compile_commands.json").read_text())
        (command,) = [entry["command"] for entry in commands if Path(entry["file"]).name == source]
        return shlex.split(command)

    def standard_of(self, source):
        """As the compiler reads that source's flags: 17 for C++17."""
        compiler, *flags = self.flags_of(source)
        named = [flag for flag in flags if flag.startswith("-std=")]
        return int(re.search(r"__cplusplus 20(\d\d)", run(compiler, *named, "-xc++", "-dM", "-E", "-"))[1])

    def built(self, name):
        (path,) = {path.resolve() for path in self.out.rglob(name) if "_deps" not in path.parts}
        return path


class Meson(Project):
    example = "meson"
    quickly = ("--buildtype=plain", "-Dsofie:model_args=-O0", "-Dsofie:instruction_sets=baseline")

    def __init__(self, folder, repository):
        super().__init__(folder)
        self.repository = repository
        self.write("native.ini", f"[binaries]\npython3 = '{sys.executable}'\n")

    def run(self, *arguments, **options):
        return run("meson", *arguments, cwd=self.folder, **options)

    def configure(self, *arguments, generator="unpinned", **options):
        """Without the pinned wheels, which take ten seconds to install."""
        subproject = self.folder / "subprojects/sofie"
        if not subproject.exists():
            subproject.parent.mkdir(exist_ok=True)
            subproject.symlink_to(self.repository)
        settings = ["--native-file=native.ini", "--fatal-meson-warnings", f"-Dsofie:generator={generator}"]
        again = ["--reconfigure"] * (self.out / "build.ninja").exists()
        return self.run("setup", "build", *again, *settings, *arguments, **options)

    def build(self, *targets, **options):
        return run("ninja", "-C", self.out, "--verbose", *targets, **options)

    def install(self, root):
        self.run("install", "-C", "build", env={"DESTDIR": str(root)})

    def test(self, *names, **options):
        """The number of tests that passed, which must be all that ran."""
        return int(re.search(r"^Ok: +(\d+)", self.run("test", "-C", "build", "--verbose", *names, **options), re.M)[1])


class CMake(Project):
    example = "cmake"
    finding = "find_package(sofie REQUIRED)"
    quickly = ("-DSOFIE_MODEL_FLAGS=-O0", "-DSOFIE_INSTRUCTION_SETS=baseline")

    def __init__(self, folder, prefix, generator="Ninja"):
        super().__init__(folder)
        self.prefix, self.generator = prefix, generator

    def write_lists(self, text):
        preamble = "cmake_minimum_required(VERSION 3.23)\nproject(user CXX)\nenable_testing()\n"
        self.write("CMakeLists.txt", f"{preamble}{self.finding}\n{text}")

    def configure(self, *arguments, **options):
        settings = [f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-Werror=dev"]
        return run("cmake", "-S", self.folder, "-B", self.out, "-G", self.generator, *settings, *arguments, **options)

    def build(self, *targets, **options):
        return run("cmake", "--build", self.out, "--verbose", *(f"--target={name}" for name in targets), **options)

    def install(self, root):
        run("cmake", "--install", self.out, env={"DESTDIR": str(root)})

    def test(self, **options):
        """The number of tests that passed, which must be all that ran."""
        self.build()
        return int(re.search(r"failed out of (\d+)", run("ctest", "--test-dir", self.out, "--verbose", **options))[1])


class FetchingCMake(CMake):
    """It has this project through FetchContent, and no sofiegen on its PATH."""

    def __init__(self, folder, repository, generator="Ninja"):
        super().__init__(folder, "", generator)
        lines = documented("build/cmake.md", "FetchContent_Declare")
        self.finding = lines.replace("URL", str(repository)).replace("COMMIT", "HEAD")

    def configure(self, *arguments, pinned=False, env=None, **options):
        settings = [f"-DSOFIE_PYTHON={sys.executable}", *["-DSOFIE_PINNED=OFF"] * (not pinned)]
        return super().configure(*settings, *arguments, env={"PATH": "/usr/bin", **(env or {})}, **options)


def choose(project, *, meson, cmake, **options):
    """Configures with the arguments for the project's own system."""
    return project.configure(*(meson if isinstance(project, Meson) else cmake), **options)
