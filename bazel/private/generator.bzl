"""The generator as a tool for actions."""

visibility("//bazel/...")

GeneratorInfo = provider(
    doc = "How an action runs `sofiegen`.",
    fields = {
        "arguments": "list[str]: what precedes the generator's own arguments.",
        "executable": "File: the program to start.",
        "files": "depset[File]: what that program reads.",
    },
)

def _package_folder(label):
    return "/".join([part for part in (label.workspace_root, label.package) if part])

def _python_generator_impl(ctx):
    import_path = [
        _package_folder(ctx.attr.sources.label),
        _package_folder(ctx.attr.wheels.label) + "/site-packages",
    ]
    return [GeneratorInfo(
        executable = ctx.file.interpreter,
        # Ignore the host's packages and PYTHON* variables, and write no bytecode beside the sources.
        arguments = ["-I", "-S", "-B", ctx.file.launcher.path, ":".join(import_path)],
        files = depset([ctx.file.launcher] + ctx.files.sources, transitive = [ctx.attr.wheels[DefaultInfo].files]),
    )]

python_generator = rule(
    implementation = _python_generator_impl,
    doc = "Runs `sofiegen` from its sources.",
    attrs = {
        "interpreter": attr.label(doc = "Python itself.", allow_single_file = True, mandatory = True),
        "launcher": attr.label(doc = "The script to start.", allow_single_file = [".py"], mandatory = True),
        "sources": attr.label(doc = "The `sofiegen` package.", mandatory = True),
        "wheels": attr.label(doc = "Its dependencies, unpacked under `site-packages`.", mandatory = True),
    },
    provides = [GeneratorInfo],
)
