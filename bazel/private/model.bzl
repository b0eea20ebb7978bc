"""The `sofie_model` rule."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":generator.bzl", "GeneratorInfo")

visibility("//bazel/...")

# These follow the user's flags, so they win. Without -w, Clang's remark that -fno-fast-math overrides
# -ffast-math would fail a -Werror build.
_MODEL_FLAGS = ["-std=c++17", "-O2", "-fno-fast-math", "-w"]

def _generate(ctx, header, source):
    generator = ctx.attr._generator[GeneratorInfo]
    args = ctx.actions.args()
    args.add_all(generator.arguments)
    args.add("generate", ctx.file.src)
    args.add(ctx.label.name, format = "--name=%s")
    args.add("--header", header)
    args.add("--source", source)
    if ctx.attr.namespace:
        args.add(ctx.attr.namespace, format = "--namespace=%s")
    ctx.actions.run(
        executable = generator.executable,
        arguments = [args],
        inputs = [ctx.file.src] + ctx.files.data,
        tools = generator.files,
        outputs = [header, source],
        # Otherwise each of many parallel actions starts a NumPy thread for every core.
        env = {"OPENBLAS_NUM_THREADS": "1"},
        # Some interpreters start only with their LD_LIBRARY_PATH.
        use_default_shell_env = True,
        mnemonic = "SofieGenerate",
        progress_message = "Generating C++ from %{input}",
        toolchain = None,
    )

def _compile(ctx, header, source):
    cc_toolchain = find_cc_toolchain(ctx)
    common = {
        "actions": ctx.actions,
        "cc_toolchain": cc_toolchain,
        "feature_configuration": cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = cc_toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features,
        ),
    }

    # Two steps, so that users of the header see neither the source nor the runtime.
    interface, _ = cc_common.compile(
        name = ctx.label.name,
        public_hdrs = [header],
        quote_includes = [header.dirname],
        **common
    )
    _, objects = cc_common.compile(
        name = ctx.label.name + ".source",
        srcs = [source],
        compilation_contexts = [interface, ctx.attr._runtime[CcInfo].compilation_context],
        user_compile_flags = _MODEL_FLAGS,
        **common
    )
    linking_context, linked = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        compilation_outputs = objects,
        # Two models in one namespace must fail to link. Among shared libraries, the loader would pick one.
        disallow_dynamic_library = True,
        **common
    )
    archives = [linked.library_to_link.static_library, linked.library_to_link.pic_static_library]
    return [
        DefaultInfo(files = depset([archive for archive in archives if archive])),
        CcInfo(compilation_context = interface, linking_context = linking_context),
    ]

def _sofie_model_impl(ctx):
    header = ctx.actions.declare_file(ctx.label.name + ".hxx")
    source = ctx.actions.declare_file(ctx.label.name + ".cxx")
    _generate(ctx, header, source)
    return _compile(ctx, header, source)

sofie_model = rule(
    implementation = _sofie_model_impl,
    doc = "Compiles a trained model into a C++ library, whose header `<name>.hxx` declares `sofie::<name>::Session`.",
    attrs = {
        "data": attr.label_list(
            doc = "The model's ONNX external data. It is compiled in, so it is not among the runfiles.",
            allow_files = True,
        ),
        "namespace": attr.string(
            doc = "The C++ namespace. By default `sofie::<name>`, with the name made an identifier.",
        ),
        "src": attr.label(
            doc = "The model, in any format that sofiegen reads.",
            allow_single_file = True,
            mandatory = True,
        ),
        "_generator": attr.label(default = ":sofiegen", cfg = "exec", providers = [GeneratorInfo]),
        "_runtime": attr.label(default = "//runtime", providers = [CcInfo]),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(mandatory = True),
)
