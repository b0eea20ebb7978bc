"""Where a running program finds a file."""

load("@bazel_skylib//lib:paths.bzl", "paths")

visibility("//bazel/...")

def runfiles_path(ctx, file):
    """A file's path below the folder of runfiles, as `$(rlocationpath)` gives it."""
    return paths.normalize(paths.join(ctx.workspace_name, file.short_path))
