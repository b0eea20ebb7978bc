"""The C++ standard of a model's source: the user's, unless that is too old."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@sofie_toolchains//:table.bzl", "TABLE")
load(":cc.bzl", "cc_arguments")

visibility("//bazel/...")

def _usable_standard(ctx):
    """The `20` of a last -std=c++20 from the C++ toolchain or the command line. None if there is none, or an older one."""
    cc = cc_arguments(ctx)
    features = cc["feature_configuration"]
    words = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            cc_toolchain = cc["cc_toolchain"],
            feature_configuration = features,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts,
        ),
    )
    named = [word.partition("++")[2] for word in words if word.lstrip("-").startswith(("std=c++", "std=gnu++"))]
    return named[-1] if named and named[-1] not in TABLE["older_standards"] else None

def host_standard(ctx):
    """The flags to put after the user's: one or none."""
    return [] if _usable_standard(ctx) else TABLE["standard"]

def device_standard(ctx):
    """The flag for a device's compiler, which sees none of the user's."""
    return TABLE["standard" if _usable_standard(ctx) in (None, "17", "1z") else "later_device_standard"]

def _standard_variable_impl(ctx):
    return [platform_common.TemplateVariableInfo({"SOFIE_STANDARD": " ".join(host_standard(ctx))})]

standard_variable = rule(
    implementation = _standard_variable_impl,
    doc = "Defines `$(SOFIE_STANDARD)`, for macros, which cannot see the configuration.",
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(mandatory = True),
)
