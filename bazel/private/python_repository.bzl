"""A repository with the host's Python and the wheels that the generator needs."""

visibility("//bazel/...")

# Enterprise distributions keep an old `python3` and install newer ones beside it.
_CANDIDATES = ["python3", "python3.14", "python3.13", "python3.12", "python3.11"]

# Prints the real interpreter behind any shim or virtual environment.
_PROBE = """\
import os, sys, pip
assert sys.version_info >= (3, 11)
print(os.path.realpath(sys._base_executable))
"""

_BUILD_FILE = """\
exports_files(["python3"])

filegroup(
    name = "wheels",
    srcs = glob(["site-packages/**"]),
    visibility = ["//visibility:public"],
)
"""

def _find_python(repository_ctx):
    chosen = repository_ctx.getenv("SOFIE_PYTHON")
    candidates = [chosen] if chosen else _CANDIDATES
    for command in candidates:
        probe = repository_ctx.execute([command, "-c", _PROBE])
        if probe.return_code == 0:
            return struct(command = command, interpreter = probe.stdout.strip())
    fail("rules_sofie needs Python 3.11 or later with pip, and tried {}. ".format(", ".join(candidates)) +
         "Install one, or name it with --repo_env=SOFIE_PYTHON=/path/to/python3.")

def _python_repository_impl(repository_ctx):
    installer = repository_ctx.path(repository_ctx.attr._installer)
    requirements = repository_ctx.path(repository_ctx.attr.requirements)
    python = _find_python(repository_ctx)
    for path in (installer, requirements, python.interpreter):
        repository_ctx.watch(path)

    repository_ctx.report_progress("Installing the generator's wheels")
    result = repository_ctx.execute(
        [python.command, installer, requirements, "site-packages"],
        environment = {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_USER": "false"},
    )
    if result.return_code != 0:
        fail("{} could not install the generator's wheels:\n{}".format(python.command, result.stderr))
    repository_ctx.symlink(python.interpreter, "python3")
    repository_ctx.file("BUILD.bazel", _BUILD_FILE, executable = False)

python_repository = repository_rule(
    implementation = _python_repository_impl,
    doc = "Provides `:python3` and `:wheels`. The wheels come through pip, so the user's index settings apply.",
    attrs = {
        "requirements": attr.label(doc = "A pip requirements file with hashes.", mandatory = True),
        "_installer": attr.label(default = ":install_wheels.py"),
    },
    configure = True,
)
