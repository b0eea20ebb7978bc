"""A model as a C++ library: what `sofie_model` and `sofie_model_variant` share."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("@rules_cc//cc/common:cc_shared_library_hint_info.bzl", "CcSharedLibraryHintInfo")
load(":backends.bzl", "DEVICE_BACKENDS")
load(":cc.bzl", "cc_arguments")
load(":compile.bzl", "compile_for_device", "compile_for_host", "declare_headers")
load(":generate.bzl", "generate", "qualified_name")
load(":runfiles.bzl", "runfiles_path")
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

def _empty_archive(ctx, suffix):
    archive = ctx.actions.declare_file("lib" + ctx.label.name + suffix)
    ctx.actions.write(archive, "!<arch>\n")
    return archive

def _weights_as_library(ctx, weights):
    """`cc_shared_library` drops all runfiles but shared libraries. So the weights pose as one, and add nothing to a link."""
    link = ctx.actions.declare_file("lib" + ctx.label.name + ".weights.so")
    ctx.actions.symlink(output = link, target_file = weights)
    nothing = _empty_archive(ctx, ".weights.ifso")
    return cc_common.create_library_to_link(dynamic_library = link, interface_library = nothing, **cc_arguments(ctx))

def _static_library(ctx, toolchain, generated, interface, recipe, defines):
    objects, needed = compile_for_host(ctx, toolchain, generated, interface, recipe, defines)
    _, linked = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        compilation_outputs = objects,
        # Two models in one namespace must fail to link, and the linker would accept two shared libraries.
        alwayslink = True,
        disallow_dynamic_library = True,
        **cc_arguments(ctx)
    )
    library = linked.library_to_link
    archives = [archive for archive in (library.static_library, library.pic_static_library) if archive]
    return struct(files = archives, libraries = [library], needed = needed)

def _device_library(ctx, toolchain, generated, interface, recipe, defines):
    # The linker and the loader know a shared library by its file name alone.
    library = ctx.actions.declare_file("lib{}.so".format(qualified_name(ctx.label)))
    compile_for_device(ctx, toolchain, generated, interface, recipe, defines, library)
    shared = cc_common.create_library_to_link(dynamic_library = library, **cc_arguments(ctx))

    # `cc_shared_library` refuses a dependency that has only shared libraries.
    nothing = cc_common.create_library_to_link(pic_static_library = _empty_archive(ctx, ".empty.a"), **cc_arguments(ctx))
    return struct(files = [library], libraries = [shared, nothing], needed = [recipe.deps.linking_context])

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
    weights = [_weights_as_library(ctx, file) for file in generated.weights]
    if recipe.header_only:
        cc_info = cc_common.merge_cc_infos(direct_cc_infos = [CcInfo(compilation_context = interface)], cc_infos = [recipe.deps])
        files = generated.headers
    else:
        defines = ["SOFIE_WEIGHTS_RUNFILE=" + json.encode(runfiles_path(ctx, each.dynamic_library)) for each in weights]
        build = _device_library if toolchain.backend in DEVICE_BACKENDS else _static_library
        built = build(ctx, toolchain, generated, interface, recipe, defines)
        own = cc_common.create_linker_input(owner = ctx.label, libraries = depset(built.libraries + weights))
        inputs = depset([own], transitive = [each.linker_inputs for each in built.needed], order = "topological")
        cc_info = CcInfo(compilation_context = interface, linking_context = cc_common.create_linking_context(linker_inputs = inputs))
        files = built.files

    runfiles = ctx.runfiles(
        generated.weights + [each.dynamic_library for each in weights],
        symlinks = {file.basename: file for file in generated.weights},
    ).merge(recipe.runfiles)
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
