"""What every call of `cc_common` needs."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

visibility("//bazel/...")

def cc_arguments(ctx, without = []):
    """The keyword arguments that name the C++ toolchain and its features.

    Args:
      ctx: The context of a rule that has that toolchain and the `cpp` fragment.
      without: Features to turn off.

    Returns:
      A dict of `actions`, `cc_toolchain` and `feature_configuration`.
    """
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
