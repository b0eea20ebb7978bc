"""The `sofie_plugin` rule."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load(":backends.bzl", "DEVICE_BACKENDS")
load(":cc.bzl", "cc_arguments")
load(":compile.bzl", "compile_for_device", "compile_for_host", "declare_headers")
load(":generate.bzl", "generate")
load(":library.bzl", "LIBRARY_ATTRS", "LIBRARY_TOOLCHAINS")
load(":recipe.bzl", "CODE_ATTRS", "code_recipe")
load(":toolchain.bzl", "toolchain_for")

visibility("//bazel/...")

_DEFINES = ["SOFIE_PLUGIN"]

def _libraries(linking_contexts):
    linker_inputs = depset(transitive = [each.linker_inputs for each in linking_contexts]).to_list()
    return [library for each in linker_inputs for library in each.libraries]

def _archive(library):
    return library.pic_static_library or library.static_library

def _host_plugin(ctx, toolchain, generated, interface, recipe):
    objects, needed = compile_for_host(ctx, toolchain, generated, interface, recipe, _DEFINES)
    linked = cc_common.link(
        name = ctx.label.name,
        output_type = "dynamic_library",
        compilation_outputs = objects,
        linking_contexts = needed,
        user_link_flags = ["-Wl,--version-script=" + ctx.file._exports.path],
        additional_inputs = [ctx.file._exports],
        **cc_arguments(ctx)
    ).library_to_link
    shared = [each.dynamic_library for each in _libraries(needed) if each.dynamic_library and not _archive(each)]
    return linked.resolved_symlink_dynamic_library or linked.dynamic_library, shared

def _device_plugin(ctx, toolchain, generated, interface, recipe):
    plugin = ctx.actions.declare_file("lib{}.so".format(ctx.label.name))
    archives = [_archive(each) for each in _libraries([recipe.deps.linking_context]) if _archive(each)]

    # Whole, because nvcc puts the linker's flags before the model's object.
    flags = ["--whole-archive"] + archives + ["--no-whole-archive", "--version-script=" + ctx.file._exports.path]
    compile_for_device(ctx, toolchain, generated, interface, recipe, _DEFINES, plugin, flags, archives + [ctx.file._exports])
    return plugin, []

def _sofie_plugin_impl(ctx):
    recipe = code_recipe(ctx)
    toolchain = toolchain_for(ctx, recipe)
    generated = generate(ctx, recipe, toolchain.backend)
    build = _device_plugin if toolchain.backend in DEVICE_BACKENDS else _host_plugin
    plugin, shared_libraries = build(ctx, toolchain, generated, declare_headers(ctx, generated.headers), recipe)
    files = [plugin] + generated.weights
    runfiles = ctx.runfiles(files + shared_libraries).merge(recipe.runfiles)
    if toolchain.blas:
        runfiles = runfiles.merge(toolchain.blas[DefaultInfo].default_runfiles)
    return [
        # Of several files, $(rootpath) takes the executable.
        DefaultInfo(executable = plugin, files = depset(files), runfiles = runfiles),
        OutputGroupInfo(sources = generated.headers + generated.sources + generated.beside, weights = generated.weights),
    ]

sofie_plugin = rule(
    implementation = _sofie_plugin_impl,
    doc = "Compiles a trained model into `lib<name>.so`, which `sofie::AnySession` opens at run time.",
    attrs = LIBRARY_ATTRS | CODE_ATTRS | {"_exports": attr.label(default = ":plugin.lds", allow_single_file = True)},
    fragments = ["cpp"],
    toolchains = LIBRARY_TOOLCHAINS,
)
