"""Imports run one way, as docs/internals/architecture.md says."""

import ast
from pathlib import Path

import sofiegen

PACKAGE = Path(sofiegen.__file__).parent
# Each may import only those before it.
ORDER = """errors limits isolated naming runtime options training ir readers weights ops lowering passes backends pipeline
files jit checking onnx_backend root commands cli __main__""".split()  # noqa: SIM905
# A reader knows no primitive, and neither a pass nor a back end knows a format or an operator.
NEVER = {"ir": {"onnx", "options"}, "readers": {"ir"}}
NEVER |= {part: {"onnx", "readers", "weights", "ops"} for part in ("passes", "backends")}


def parts_imported_by(path):
    """Those of the package by their own names, and other packages by theirs."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                first, *rest = ".".join(filter(None, [getattr(node, "module", None), alias.name])).split(".")
                yield rest[0] if first == "sofiegen" and rest else first


def test_no_part_imports_a_later_one():
    wrong = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        barred = {"sofiegen", *ORDER[ORDER.index(part) + 1 :], *NEVER.get(part, ())}
        wrong += [
            f"{path.relative_to(PACKAGE)} imports {other}" for other in parts_imported_by(path) if other in barred
        ]
    assert wrong == []
