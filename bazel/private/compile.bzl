"""The actions that turn a model's source into a library."""

load("@bazel_skylib//lib:paths.bzl", "paths")
load("@bazel_skylib//rules:common_settings.bzl", "BuildSettingInfo")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":backends.bzl", "DEVICE_FLAGS", "HOST_FLAGS")
load(":generate.bzl", "qualified_name")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//bazel/...")

_ObjectsInfo = provider(doc = "Code that is compiled once.", fields = {"objects": "CcCompilationOutputs"})

def _cc_arguments(ctx, without = []):
    cc_toolchain = find_cc_toolchain(ctx)
    return {
        "actions": ctx.actions,
        "cc_toolchain": cc_toolchain,
        "feature_configuration": cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = cc_toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features + without,
        ),
    }

def _shared_objects_impl(ctx):
    _, objects = cc_common.compile(
        name = ctx.label.name,
        srcs = ctx.files.srcs,
        compilation_contexts = [ctx.attr._runtime[CcInfo].compilation_context],
        user_compile_flags = HOST_FLAGS,
        # ThinLTO cannot take one file twice.
        **_cc_arguments(ctx, without = ["thin_lto"])
    )
    return [_ObjectsInfo(objects = objects)]

shared_objects = rule(
    implementation = _shared_objects_impl,
    doc = "Compiles part of the runtime once. Its objects go into every model's library, which so stands alone.",
    attrs = {
        "srcs": attr.label_list(doc = "Sources whose symbols are weak.", allow_files = [".cxx"]),
        "_runtime": attr.label(default = "//runtime"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(mandatory = True),
)

def _instruction_set_flags(ctx):
    names = ctx.attr._instruction_sets[BuildSettingInfo].value
    for name in names:
        if name not in ("baseline", "avx2", "avx512"):
            fail("--@rules_sofie//bazel:instruction_sets names '{}'. Choose baseline, avx2 or avx512.".format(name))
    return ["-DSOFIE_INSTRUCTION_SETS=" + ",".join(names)] if names else []

def declare_headers(ctx, headers):
    """What a model's users compile against: neither its source nor the runtime.

    Args:
      ctx: The context of a rule that has LIBRARY_ATTRS.
      headers: The generated headers.

    Returns:
      A CompilationContext.
    """
    interface, _ = cc_common.compile(
        name = ctx.label.name,
        public_hdrs = headers,
        quote_includes = [headers[0].dirname],
        **_cc_arguments(ctx)
    )
    return interface

def compile_for_host(ctx, toolchain, generated, interface, recipe):
    """Makes a static library with the C++ toolchain.

    Args:
      ctx: The context of a rule that has LIBRARY_ATTRS.
      toolchain: A `sofie_toolchain`.
      generated: What `generate` gave.
      interface: The CompilationContext of its headers.
      recipe: The model's RecipeInfo.

    Returns:
      The LinkingContext, and a list of the library's files.
    """
    common = _cc_arguments(ctx)
    _, objects = cc_common.compile(
        name = ctx.label.name + ".source",
        srcs = generated.sources,
        additional_inputs = generated.beside,
        compilation_contexts = [interface, ctx.attr._runtime[CcInfo].compilation_context, recipe.deps.compilation_context],
        local_defines = ["SOFIE_LINKED_LOADER"],
        user_compile_flags = HOST_FLAGS + _instruction_set_flags(ctx) + toolchain.copts + recipe.copts,
        **common
    )
    linking_context, linked = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        compilation_outputs = cc_common.merge_compilation_outputs(
            compilation_outputs = [objects, ctx.attr._loader[_ObjectsInfo].objects],
        ),
        linking_contexts = [recipe.deps.linking_context] + ([toolchain.blas[CcInfo].linking_context] if toolchain.blas else []),
        # Two models in one namespace must fail to link, and the linker would accept two shared libraries.
        alwayslink = True,
        disallow_dynamic_library = True,
        **common
    )
    archives = [linked.library_to_link.static_library, linked.library_to_link.pic_static_library]
    return linking_context, [archive for archive in archives if archive]

def compile_for_device(ctx, toolchain, generated, interface, recipe):
    """Makes a shared library with the device compiler, which any linker can then use.

    Args:
      ctx: The context of a rule that has LIBRARY_ATTRS.
      toolchain: A `sofie_toolchain`.
      generated: What `generate` gave.
      interface: The CompilationContext of its headers.
      recipe: The model's RecipeInfo.

    Returns:
      The LinkingContext, and a list of the library's files.
    """
    runtime = ctx.attr._runtime[CcInfo].compilation_context
    operators = recipe.deps.compilation_context

    # The linker and the loader know a shared library by its file name alone.
    library = ctx.actions.declare_file("lib{}.so".format(qualified_name(ctx.label)))
    args = ctx.actions.args()
    args.add_all(DEVICE_FLAGS[toolchain.backend] + toolchain.copts + recipe.copts)
    args.add("-I", paths.join(ctx.attr._runtime.label.workspace_root, ctx.attr._runtime.label.package))
    args.add_all(depset(transitive = [operators.quote_includes, operators.includes, operators.system_includes]), before_each = "-I")
    args.add_all(operators.defines, before_each = "-D")
    args.add_all(generated.sources).add("-shared").add("-o", library).add_all(toolchain.linkopts)
    ctx.actions.run(
        executable = toolchain.compiler,
        arguments = [args],
        inputs = depset(generated.sources + generated.beside, transitive = [interface.headers, runtime.headers, operators.headers]),
        outputs = [library],
        tools = toolchain.tools,
        # Device compilers look for the host's compiler and linker on PATH.
        use_default_shell_env = True,
        mnemonic = "SofieDeviceCompile",
        progress_message = "Compiling %{label} for " + toolchain.backend,
        toolchain = TOOLCHAIN_TYPE,
    )
    to_link = cc_common.create_library_to_link(dynamic_library = library, **_cc_arguments(ctx))
    linker_input = cc_common.create_linker_input(owner = ctx.label, libraries = depset([to_link]))
    linker_inputs = depset([linker_input], transitive = [recipe.deps.linking_context.linker_inputs], order = "topological")
    return cc_common.create_linking_context(linker_inputs = linker_inputs), [library]
