"""The generator as a tool for actions, and as a command."""

load("@bazel_skylib//lib:paths.bzl", "paths")
load(":runfiles.bzl", "runfiles_path")

visibility("//bazel/...")

GeneratorInfo = provider(
    doc = "How an action runs `sofiegen`.",
    fields = {
        "arguments": "list[str]: what precedes the generator's own arguments.",
        "env": "dict[str, str] | None: its whole environment, or None for the usual one of actions.",
        "executable": "File | FilesToRunProvider: the program to start.",
        "files": "depset[File]: what else that program reads.",
    },
)

def generator_of(target):
    """The GeneratorInfo for a `python_generator` or for any executable target.

    Args:
      target: The value of an attribute with `cfg = "exec"`.

    Returns:
      A GeneratorInfo.
    """
    if GeneratorInfo in target:
        return target[GeneratorInfo]
    program = target[DefaultInfo].files_to_run
    if not program.executable:
        fail("the generator {} is not executable. Name a program with the command line of sofiegen.".format(target.label))
    return GeneratorInfo(arguments = [], env = None, executable = program, files = depset())

# Import nothing from beside the script or from the host, and write no bytecode beside the sources.
_PYTHON_FLAGS = ["-P", "-S", "-B", "-X", "utf8"]

def _write_command(ctx, bytecode):
    script = ctx.actions.declare_file(ctx.label.name)
    sources = ctx.attr.sources.label
    ctx.actions.expand_template(
        template = ctx.file._command,
        output = script,
        substitutions = {
            "@BYTECODE@": runfiles_path(ctx, bytecode),
            "@FLAGS@": " ".join(_PYTHON_FLAGS),
            "@LAUNCHER@": runfiles_path(ctx, ctx.file.launcher),
            "@REPOSITORY@": ctx.attr.files.label.workspace_name,
            "@SOURCES@": paths.join(sources.workspace_name or ctx.workspace_name, sources.package),
        },
        is_executable = True,
    )
    return script

def _python_generator_impl(ctx):
    repository = ctx.attr.files.label.workspace_root
    sources = paths.join(ctx.attr.sources.label.workspace_root, ctx.attr.sources.label.package)
    files = depset(ctx.files.sources, transitive = [ctx.attr.files[DefaultInfo].files])

    # With no PATH in it, an action's cache key is the same for every user.
    env = {
        "LD_LIBRARY_PATH": repository + "/python/lib",
        # Otherwise each of many parallel actions starts a NumPy thread for every core.
        "OPENBLAS_NUM_THREADS": "1",
        # Otherwise hashlib reads the host's.
        "OPENSSL_CONF": "/dev/null",
        "PYTHONHOME": repository + "/python",
    }
    bytecode = ctx.actions.declare_file(ctx.label.name + ".bytecode")
    ctx.actions.run(
        executable = ctx.file.interpreter,
        arguments = _PYTHON_FLAGS + [ctx.file.compiler.path, sources + "/sofiegen", bytecode.path],
        env = env | {"PYTHONHASHSEED": "0"},
        inputs = depset([ctx.file.compiler], transitive = [files]),
        outputs = [bytecode],
        mnemonic = "SofieBytecode",
        progress_message = "Compiling the generator",
    )
    info = GeneratorInfo(
        executable = ctx.file.interpreter,
        arguments = _PYTHON_FLAGS + [ctx.file.launcher.path, bytecode.path, "{}:{}/site-packages".format(sources, repository)],
        env = env,
        files = depset([ctx.file.launcher, bytecode], transitive = [files]),
    )
    runfiles = ctx.runfiles(ctx.files._runtime, transitive_files = info.files)
    return [info, DefaultInfo(executable = _write_command(ctx, bytecode), runfiles = runfiles)]

python_generator = rule(
    implementation = _python_generator_impl,
    doc = "Runs `sofiegen` from its sources, on what a `python_repository` holds.",
    attrs = {
        "compiler": attr.label(doc = "The script that compiles the sources.", allow_single_file = [".py"], mandatory = True),
        "files": attr.label(doc = "All the files of the repository.", mandatory = True),
        "interpreter": attr.label(doc = "Its Python.", allow_single_file = True, mandatory = True),
        "launcher": attr.label(doc = "The script to start.", allow_single_file = [".py"], mandatory = True),
        "sources": attr.label(doc = "The `sofiegen` package.", mandatory = True),
        "_command": attr.label(default = ":sofiegen.sh.in", allow_single_file = True),
        "_runtime": attr.label(default = "//runtime:files"),
    },
    executable = True,
    provides = [GeneratorInfo],
)
