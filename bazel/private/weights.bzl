"""The `sofie_weights` rule."""

load(":generate.bzl", "run_generator")
load(":recipe.bzl", "READING_ATTRS", "reading_recipe")
load(":toolchain.bzl", "TOOLCHAINS", "TOOLCHAIN_ATTRS")

visibility("//bazel/...")

def _sofie_weights_impl(ctx):
    weights = ctx.actions.declare_file(ctx.label.name + ".safetensors")
    run_generator(
        ctx,
        "weights",
        reading_recipe(ctx),
        ctx.actions.args().add("-o", weights),
        inputs = depset(),
        outputs = [weights],
        mnemonic = "SofieWeights",
        progress_message = "Writing %{output}",
    )
    return [DefaultInfo(files = depset([weights]), runfiles = ctx.runfiles([weights]))]

sofie_weights = rule(
    implementation = _sofie_weights_impl,
    doc = "Writes a trained model's weights as `<name>.safetensors`, for code that is built elsewhere.",
    attrs = TOOLCHAIN_ATTRS | READING_ATTRS,
    toolchains = TOOLCHAINS,
)
