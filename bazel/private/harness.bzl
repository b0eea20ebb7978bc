"""The `sofie_model_test` and `sofie_model_benchmark` macros: programs that the generator writes."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":backends.bzl", "HOST_FLAGS")
load(":generate.bzl", "run_generator")
load(":providers.bzl", "LibraryInfo", "RecipeInfo")
load(":toolchain.bzl", "TOOLCHAINS", "TOOLCHAIN_ATTRS")

visibility("//bazel/...")

def _harness_source_impl(ctx):
    library = ctx.attr.model[LibraryInfo]
    source = ctx.actions.declare_file(ctx.label.name + ".cxx")
    args = ctx.actions.args().add_all(library.flags).add_all(ctx.attr.flags)
    args.add("--include", library.header).add("-o", source).add_all("--against", ctx.files.against)
    run_generator(
        ctx,
        ctx.attr.command,
        ctx.attr.model[RecipeInfo],
        args,
        # The program holds a copy of the runtime's model.h.
        inputs = depset(ctx.files.against, transitive = [ctx.attr._runtime[CcInfo].compilation_context.headers]),
        outputs = [source],
        mnemonic = "SofieHarness",
        progress_message = "Generating %{output}",
    )
    return [DefaultInfo(files = depset([source]))]

_harness_source = rule(
    implementation = _harness_source_impl,
    attrs = TOOLCHAIN_ATTRS | {
        "against": attr.label(allow_single_file = [".npz"]),
        "command": attr.string(mandatory = True),
        "flags": attr.string_list(),
        "model": attr.label(mandatory = True, providers = [[LibraryInfo, RecipeInfo]]),
        "_runtime": attr.label(default = "//runtime", providers = [CcInfo]),
    },
    toolchains = TOOLCHAINS,
)

def _program(program_rule, name, model, source, kwargs):
    shared = {key: kwargs[key] for key in ("compatible_with", "target_compatible_with", "testonly") if key in kwargs}
    _harness_source(
        name = name + ".main",
        model = model,
        tags = depset(kwargs.get("tags", []) + ["manual"]).to_list(),
        visibility = ["//visibility:private"],
        **(source | shared)
    )
    program_rule(
        name = name,
        srcs = [name + ".main"],
        # A header-only model is compiled here.
        copts = ["$(SOFIE_STANDARD)"] + HOST_FLAGS + kwargs.pop("copts", []),
        toolchains = [Label(":standard")] + kwargs.pop("toolchains", []),
        deps = [model] + kwargs.pop("deps", []),
        **kwargs
    )

def sofie_model_test(name, model, against = None, rtol = None, atol = None, **kwargs):
    """Compares the values of a compiled model with a reference.

    Args:
      name: The test's name.
      model: A `sofie_model` or a `sofie_model_variant`.
      against: A `.npz` file with arrays `CASE/in/NAME` and `CASE/out/NAME`. By default, an independent
        evaluation of the model on seeded inputs.
      rtol: The relative tolerance.
      atol: The absolute tolerance.
      **kwargs: For `cc_test`.
    """
    tolerances = {"--atol": atol, "--rtol": rtol}
    flags = ["{}={}".format(flag, value) for flag, value in tolerances.items() if value != None]
    source = {"against": against, "command": "test-source", "flags": flags}
    _program(cc_test, name, model, source, {"size": "small", "testonly": True} | kwargs)

def sofie_model_benchmark(name, model, tags = [], **kwargs):
    """A program that prints a model's time per event. Wildcard builds leave it out.

    Args:
      name: The program's name.
      model: A `sofie_model` or a `sofie_model_variant`.
      tags: Tags besides `manual`.
      **kwargs: For `cc_binary`.
    """
    tags = depset(tags + ["manual"]).to_list()
    _program(cc_binary, name, model, {"command": "benchmark-source"}, kwargs | {"tags": tags})
