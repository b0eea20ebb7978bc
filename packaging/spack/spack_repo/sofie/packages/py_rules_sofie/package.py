# ruff: noqa: F403, F405, I001, RUF012
import pathlib

from spack_repo.builtin.build_systems.python import PythonPackage

from spack.package import *


class PyRulesSofie(PythonPackage):
    """Compiles trained models into small, fast C++ libraries, with rules for Bazel, Meson and CMake."""

    # The checkout around this file. In your own repository, give the project's URL, and a version with a commit.
    git = f"file://{pathlib.Path(__file__).resolve().parents[6]}"

    license("Apache-2.0")

    version("main", branch="main")

    variant("keras", default=False, description="Read Keras files")
    variant("root", default=False, description="Read weights from ROOT files")

    depends_on("py-hatchling@1.27:", type="build")
    depends_on("python@3.11:", type=("build", "run"))
    depends_on("py-numpy@1.26:", type=("build", "run"))
    depends_on("py-onnx@1.19:", type=("build", "run"))
    depends_on("py-ml-dtypes", type=("build", "run"))
    depends_on("py-h5py@3.10:", type="run", when="+keras")
    depends_on("py-uproot@5:", type="run", when="+root")

    conflicts("^py-ml-dtypes@0.7.0")

    # Spack's own test would import every folder, and some need PyTorch.
    import_modules = ["sofiegen", "sofiegen.pipeline"]
