"""What a model's target tells the rules that build on it."""

visibility("//bazel/...")

RecipeInfo = provider(
    doc = "The attributes of a `sofie_model`, from which any back end can be built.",
    fields = {
        "copts": "list[str]: more flags for the compiler.",
        "deps": "CcInfo: the C++ of its custom operators.",
        "files": "depset[File]: all that the generator reads.",
        "flags": "list[str]: the generator's flags, except for names, paths and the back end.",
        "header_only": "bool: whether there is no source.",
        "needs_cpu": "bool: whether only the cpu back end can build it.",
        "runfiles": "runfiles: those of its custom operators.",
        "src": "File: the model.",
        "weights_in_file": "bool: whether the weights are a file of their own.",
    },
)

LibraryInfo = provider(
    doc = "How C++ code names a built model.",
    fields = {
        "flags": "list[str]: the generator's flags that decide its namespace.",
        "header": "File: its header.",
    },
)
