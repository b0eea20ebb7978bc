"""A repository with the wheels that the generator needs, and a copy of the host's Python."""

visibility("//bazel/...")

# Enterprise distributions keep an old `python3` and install newer ones beside it.
_CANDIDATES = ["python3", "python3.14", "python3.13", "python3.12", "python3.11"]

# Prints the real interpreter behind any shim or virtual environment.
_PROBE = """\
import os, sys, pip
assert sys.version_info >= (3, 11)
print(os.path.realpath(sys._base_executable))
"""

# Undoes the user's settings that would refuse the install, or put bytecode where no action sees it.
_ENVIRONMENT = {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_USER": "false", "PYTHONOPTIMIZE": "", "PYTHONPYCACHEPREFIX": ""}

_BUILD_FILE = """\
exports_files(["python/bin/python3"])

filegroup(
    name = "files",
    srcs = glob(["python/**", "site-packages/**"]),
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

def _execute(repository_ctx, task, command):
    repository_ctx.report_progress(task)
    result = repository_ctx.execute(command, environment = _ENVIRONMENT)
    if result.return_code != 0:
        fail("{} with {} failed:\n{}".format(task, command[0], result.stderr))

def _python_repository_impl(repository_ctx):
    bundler = repository_ctx.path(repository_ctx.attr._bundler)
    installer = repository_ctx.path(repository_ctx.attr._installer)
    requirements = repository_ctx.path(repository_ctx.attr.requirements)
    python = _find_python(repository_ctx)

    # The copy stands alone. So the host's Python is not watched, and the rule is not marked `configure`: either would
    # keep a vendored copy from serving another machine.
    for path in (bundler, installer, requirements):
        repository_ctx.watch(path)

    _execute(repository_ctx, "Installing the wheels", [python.command, installer, requirements, "site-packages"])
    _execute(repository_ctx, "Copying Python", [python.interpreter, "-I", "-S", bundler, "site-packages", "python"])
    repository_ctx.file("BUILD.bazel", _BUILD_FILE, executable = False)

python_repository = repository_rule(
    implementation = _python_repository_impl,
    doc = "Fills `python/` and `site-packages/`. The wheels come through pip, so the user's index settings apply.",
    attrs = {
        "requirements": attr.label(doc = "A pip requirements file with hashes.", mandatory = True),
        "_bundler": attr.label(default = "//generator/hermetic:bundle_python.py"),
        "_installer": attr.label(default = "//generator/hermetic:install_wheels.py"),
    },
)
