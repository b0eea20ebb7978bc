"""The `sofie_model` rule."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":library.bzl", "LIBRARY_ATTRS", "LIBRARY_TOOLCHAINS", "build_library")
load(":recipe.bzl", "CODE_ATTRS", "code_recipe")
load(":toolchain.bzl", "toolchain_for")

visibility("//bazel/...")

def _sofie_model_impl(ctx):
    recipe = code_recipe(ctx, ctx.attr.header_only)
    return build_library(ctx, recipe, toolchain_for(ctx, recipe))

sofie_model = rule(
    implementation = _sofie_model_impl,
    doc = "Compiles a trained model into a C++ library, whose header `<name>.hxx` declares `sofie::<name>::Session`.",
    attrs = LIBRARY_ATTRS | CODE_ATTRS | {
        "header_only": attr.bool(
            doc = "Puts everything in the header, which its users then compile. The back end is always `cpu`.",
        ),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = LIBRARY_TOOLCHAINS,
)
