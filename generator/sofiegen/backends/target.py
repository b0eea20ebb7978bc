"""What a back end consists of. Each is one `Target`, in a folder of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sofiegen.backends.session.printer import TargetPrinter
    from sofiegen.passes import TargetPasses


@dataclass(frozen=True)
class Toolchain:
    """How `sofiegen.compile` builds a source into a shared library."""

    compiler_variable: str
    default_compiler: str
    flags: tuple[str, ...]
    """After the user's own flags in the variable, so that they undo -ffast-math. Nothing undoes nvcc's."""
    libraries_variable: str = ""
    default_libraries: str = ""
    rpath: tuple[str, ...] = ()
    """How to name the `lib` beside a device compiler's `bin`, which no loader would search."""

    @property
    def remedy(self) -> str:
        return f"Check {' and '.join(filter(None, [self.compiler_variable, self.libraries_variable]))}."


@dataclass(frozen=True)
class Lowering:
    passes: TargetPasses
    """They also name the target's own primitives."""
    printer: TargetPrinter


@dataclass(frozen=True)
class Target:
    name: str
    lowering: Callable[[], Lowering]
    """A function, so that a model which is built already can be loaded without importing the compiler."""
    toolchain: Toolchain
    can_be_header_only: bool = False
    can_be_reproducible: bool = False
    why_no_profile: str = ""
    """A note for `sofiegen bench`, if a call's time cannot be shared out among its steps."""
