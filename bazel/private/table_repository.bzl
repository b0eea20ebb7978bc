"""A repository that turns the table of toolchains into Starlark, as no rule can read a file."""

visibility("//bazel/...")

def _table_repository_impl(repository_ctx):
    lines = repository_ctx.read(repository_ctx.attr.src).splitlines()
    entries = [line.partition(" = ") for line in lines if line and not line.startswith("#")]
    table = {key: words.split(" ") for key, _, words in entries}
    repository_ctx.file("table.bzl", "TABLE = {}\n".format(table), executable = False)
    repository_ctx.file("BUILD.bazel", 'exports_files(["table.bzl"])\n', executable = False)

table_repository = repository_rule(
    implementation = _table_repository_impl,
    doc = "Writes `table.bzl`, whose `TABLE` has the words of each key.",
    attrs = {"src": attr.label(doc = "Lines of `key = words`.", mandatory = True)},
)
