"""The `sofie_model` rule."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":library.bzl", "LIBRARY_ATTRS", "LIBRARY_TOOLCHAINS", "build_library")
load(":providers.bzl", "RecipeInfo")
load(":toolchain.bzl", "find_toolchain")

visibility("//bazel/...")

_PLAIN_CPU = struct(backend = "cpu", blas = None, copts = [])

def _flags(attr, data):
    flags = ["--dim={}={}".format(*item) for item in attr.dim.items()]
    flags += ["--shape={}={}".format(*item) for item in attr.shape.items()]
    values = {"outputs": ",".join(attr.outputs), "rounds": attr.rounds, "weights": attr.weights}
    flags += ["--{}={}".format(flag, value) for flag, value in values.items() if value]
    switches = {"--header-only": attr.header_only, "--reproducible": attr.reproducible}

    # Only a rule can have made a generated file a link, as copy_file does.
    switches["--follow-links"] = attr.follow_links or (data and not [file for file in data if file.is_source])
    return flags + [flag for flag, chosen in switches.items() if chosen]

def _operator_code(ctx):
    """As with the other tools, a header may be named from the folder of the file that maps the operators."""
    beside = depset([file.dirname or "." for file in ctx.files.operators])
    own = CcInfo(compilation_context = cc_common.create_compilation_context(quote_includes = beside))
    return cc_common.merge_cc_infos(cc_infos = [own] + [dep[CcInfo] for dep in ctx.attr.deps])

def _sofie_model_impl(ctx):
    given = {"--initializers": ctx.file.initializers, "--operators": ctx.file.operators}
    recipe = RecipeInfo(
        copts = ctx.attr.copts,
        deps = _operator_code(ctx),
        files = depset([ctx.file.src] + ctx.files.data + ctx.files.initializers + ctx.files.operators),
        flags = _flags(ctx.attr, ctx.files.data) + ["{}={}".format(flag, file.path) for flag, file in given.items() if file],
        header_only = ctx.attr.header_only,
        src = ctx.file.src,
        weights_in_file = ctx.attr.weights == "file",
    )
    toolchain = find_toolchain(ctx)

    # Only cpu can keep these promises, and one such model must not stop a whole build from switching.
    if (ctx.attr.header_only or ctx.attr.reproducible) and toolchain.backend != "cpu":
        toolchain = _PLAIN_CPU
    return build_library(ctx, recipe, toolchain)

sofie_model = rule(
    implementation = _sofie_model_impl,
    doc = "Compiles a trained model into a C++ library, whose header `<name>.hxx` declares `sofie::<name>::Session`.",
    attrs = LIBRARY_ATTRS | {
        "copts": attr.string_list(
            doc = "Flags for compiling the model's source, after all others. For example `-O0`.",
        ),
        "data": attr.label_list(
            doc = "The model's ONNX external data. The generator reads it, so it is not among the runfiles.",
            allow_files = True,
        ),
        "deps": attr.label_list(doc = "The C++ libraries that its custom operators use.", providers = [CcInfo]),
        "dim": attr.string_dict(doc = 'Fixes dynamic sizes, as in `{"N": "1"}`.'),
        "follow_links": attr.bool(
            doc = "Lets `data` link out of the model's folder. Only for a model that you trust.",
        ),
        "header_only": attr.bool(
            doc = "Puts everything in the header, which its users then compile. The back end is always `cpu`.",
        ),
        "initializers": attr.label(
            doc = "Other weights for the model: SOFIE's `.dat` or `.root` file, or a Keras weights file.",
            allow_single_file = True,
        ),
        "operators": attr.label(doc = "A TOML file that maps custom operators to C++.", allow_single_file = True),
        "outputs": attr.string_list(doc = "The tensors to return, inner ones too. By default, the model's outputs."),
        "reproducible": attr.bool(
            doc = "The same bits on every CPU and at every batch size. The back end is always `cpu`.",
        ),
        "rounds": attr.string(
            doc = "The boosting rounds of a forest to use: a number, or `all`. By default, up to a stored best one.",
        ),
        "shape": attr.string_dict(doc = 'Gives the shapes of inputs, as in `{"x": "N,28"}`.'),
        "src": attr.label(
            doc = "The model, in any format that sofiegen reads.",
            allow_single_file = True,
            mandatory = True,
        ),
        "weights": attr.string(
            doc = "`embed` compiles the weights in. `file` makes them a runfile, so retraining compiles nothing.",
            default = "embed",
            values = ["embed", "file"],
        ),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = LIBRARY_TOOLCHAINS,
)
