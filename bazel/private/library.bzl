"""A model as a C++ library: what `sofie_model` and `sofie_model_variant` share."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("@rules_cc//cc/common:cc_shared_library_hint_info.bzl", "CcSharedLibraryHintInfo")
load(":backends.bzl", "DEVICE_BACKENDS")
load(":compile.bzl", "compile_for_device", "compile_for_host", "declare_headers")
load(":generate.bzl", "generate")
load(":toolchain.bzl", "TOOLCHAINS", "TOOLCHAIN_ATTRS")

visibility("//bazel/...")

LIBRARY_ATTRS = TOOLCHAIN_ATTRS | {
    "namespace": attr.string(
        doc = "The C++ namespace. By default `sofie::<name>`, with the name made an identifier.",
    ),
    "_blas": attr.label(default = ":current_blas"),
    "_instruction_sets": attr.label(default = "//bazel:instruction_sets"),
    "_loader": attr.label(default = ":loader"),
    "_runtime": attr.label(default = "//runtime", providers = [CcInfo]),
}

LIBRARY_TOOLCHAINS = TOOLCHAINS + use_cc_toolchain(mandatory = True)

def build_library(ctx, recipe, toolchain):
    """Generates and compiles a model.

    Args:
      ctx: The context of a rule that has LIBRARY_ATTRS, LIBRARY_TOOLCHAINS and the `cpp` fragment.
      recipe: The model's RecipeInfo.
      toolchain: The `sofie_toolchain` to compile with.

    Returns:
      The target's providers.
    """
    generated = generate(ctx, recipe, toolchain.backend)
    interface = declare_headers(ctx, generated.headers)
    if recipe.header_only:
        cc_info = cc_common.merge_cc_infos(direct_cc_infos = [CcInfo(compilation_context = interface)], cc_infos = [recipe.deps])
        files = generated.headers
    else:
        compile = compile_for_device if toolchain.backend in DEVICE_BACKENDS else compile_for_host
        linking_context, files = compile(ctx, toolchain, generated, interface, recipe)
        cc_info = CcInfo(compilation_context = interface, linking_context = linking_context)

    runfiles = ctx.runfiles(generated.weights, symlinks = {file.basename: file for file in generated.weights})
    if toolchain.blas:
        runfiles = runfiles.merge(toolchain.blas[DefaultInfo].default_runfiles)
    return [
        cc_info,
        CcSharedLibraryHintInfo(attributes = ["deps", "model"] + (["_blas"] if toolchain.blas else [])),
        DefaultInfo(files = depset(files + generated.weights), runfiles = runfiles),
        OutputGroupInfo(headers = generated.headers, sources = generated.sources + generated.beside, weights = generated.weights),
        generated.info,
        recipe,
    ]
