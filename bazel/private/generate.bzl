"""The actions that run the generator."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":backends.bzl", "DEVICE_BACKENDS")
load(":providers.bzl", "LibraryInfo")
load(":toolchain.bzl", "TOOLCHAIN_TYPE", "find_toolchain")

visibility("//bazel/...")

def qualified_name(label):
    """A name for files that share a folder with those of other packages.

    Args:
      label: A target, such as `//jets/btag:tagger`.

    Returns:
      A name such as `jets.btag.tagger`.
    """
    path = "/".join([part for part in (label.workspace_name, label.package, label.name) if part])
    return path.replace(".", "..").replace("/", ".")

def run_generator(ctx, command, recipe, args, *, inputs, **kwargs):
    """Runs `sofiegen COMMAND MODEL FLAGS ARGS`.

    Args:
      ctx: The context of a rule that has the toolchain.
      command: The generator's command.
      recipe: The model's RecipeInfo.
      args: An Args with what follows the model's flags.
      inputs: A depset of what the command reads besides the model.
      **kwargs: For `ctx.actions.run`.
    """
    generator = find_toolchain(ctx).generator
    start = ctx.actions.args().add_all(generator.arguments).add(command).add(recipe.src).add_all(recipe.flags)
    ctx.actions.run(
        executable = generator.executable,
        arguments = [start, args],
        env = generator.env or {},
        use_default_shell_env = not generator.env,
        inputs = depset(transitive = [recipe.files, inputs]),
        tools = generator.files,
        toolchain = TOOLCHAIN_TYPE,
        **kwargs
    )

def generate(ctx, recipe, backend):
    """Writes a model's C++ and weights, named after the target.

    Args:
      ctx: The context of a rule that has LIBRARY_ATTRS.
      recipe: The model's RecipeInfo.
      backend: The back end's name.

    Returns:
      A struct of `info`, a LibraryInfo, and the lists of files `headers`, `sources`, `beside` and `weights`.
    """
    name = ctx.label.name
    naming = ["--name=" + name] + (["--namespace=" + ctx.attr.namespace] if ctx.attr.namespace else [])
    args = ctx.actions.args().add_all(naming).add(backend, format = "--backend=%s")
    args.add(qualified_name(ctx.label), format = "--label=%s")

    def output(flag, file_name):
        file = ctx.actions.declare_file(file_name)
        args.add(flag, file)
        return [file]

    headers = output("--header", name + ".hxx")
    headers += output("--device-header", name + "_device.hxx") if backend in DEVICE_BACKENDS else []
    sources = [] if recipe.header_only else output("--source", name + ".cxx")

    # The assembler reads large weights from here. Whether they are large is not known yet, so it may be empty.
    beside = [ctx.actions.declare_file(name + ".cxx.weights")] if sources and not recipe.weights_in_file else []
    args.add_all(["--always-beside"] if beside else [])

    # Session() opens this name in the working folder, which under Bazel all packages share.
    weights = output("--weights-out", qualified_name(ctx.label) + ".safetensors") if recipe.weights_in_file else []
    run_generator(
        ctx,
        "generate",
        recipe,
        args,
        inputs = ctx.attr._runtime[CcInfo].compilation_context.headers if recipe.header_only else depset(),
        outputs = headers + sources + beside + weights,
        mnemonic = "SofieGenerate",
        progress_message = "Generating C++ for %{label}",
    )
    return struct(
        beside = beside,
        headers = headers,
        info = LibraryInfo(flags = naming, header = headers[0]),
        sources = sources,
        weights = weights,
    )
