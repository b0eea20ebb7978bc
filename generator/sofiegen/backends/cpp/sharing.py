"""Prints a step that a model repeats, on other tensors, as one function. Then it is compiled once."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sofiegen.backends.cpp.text import MODEL_NAME, Names

_STRING_OR_NAME = re.compile(rf'"(?:\\.|[^"\\])*"|{MODEL_NAME}|\b(?:size\d+|step\d+|seed_address)\b')
_PLACEHOLDER = re.compile(r"( *)@(\d+)")


@dataclass(frozen=True)
class _Form:
    """A step with its tensors and sizes as the parameters p0, p1, ..."""

    lines: tuple[str, ...]
    types: tuple[str, ...]


@dataclass
class SharedSteps:
    names: Names
    _steps: list[tuple[_Form, list[str], list[str], str]] = field(default_factory=list)

    def add(self, lines: list[str], pointer_types: dict[str, str], hint: str) -> str:
        """A line that stands for the step, until `resolve` knows whether it has a twin."""
        arguments: dict[str, str] = {}

        def as_parameter(match: re.Match[str]) -> str:
            return match[0] if match[0][0] == '"' else arguments.setdefault(match[0], f"p{len(arguments)}")

        general = tuple(_STRING_OR_NAME.sub(as_parameter, line) for line in lines)
        form = _Form(general, tuple(pointer_types.get(name, "std::size_t") for name in arguments))
        self._steps.append((form, list(arguments), lines, hint))
        return f"@{len(self._steps) - 1}"

    def resolve(
        self,
        text: list[str],
        function: Callable[[str, Sequence[str], list[str]], list[str]],
        call: Callable[[str, Sequence[str]], str],
    ) -> tuple[list[str], list[str]]:
        """The shared functions, and the text with a call or the step itself for each placeholder."""
        counts = Counter(form for form, *_ in self._steps)
        function_of: dict[_Form, str] = {}
        definitions: list[str] = []
        resolved: list[str] = []
        for line in text:
            if not (match := _PLACEHOLDER.fullmatch(line)):
                resolved.append(line)
                continue
            form, arguments, lines, hint = self._steps[int(match[2])]
            if counts[form] > 1:
                if form not in function_of:
                    function_of[form] = self.names.new("like", hint)
                    parameters = [f"{kind} p{number}" for number, kind in enumerate(form.types)]
                    definitions += [*function(function_of[form], parameters, list(form.lines)), ""]
                lines = [f"{call(function_of[form], arguments)};"]
            resolved += [match[1] + each for each in lines]
        return definitions[:-1], resolved
