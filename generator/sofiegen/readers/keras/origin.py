"""Which Keras saved a model. The same layer means different things in different releases."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from sofiegen.errors import ModelError

Release: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Origin:
    major: int
    minor: int | None
    """The JSON of Keras 3 does not say."""
    backend: str | None
    is_in_tensorflow: bool
    """Before 2.4, tf.keras and the separate Keras were two programs."""

    @classmethod
    def of(cls, version: str, backend: str | None) -> "Origin":
        match = re.match(r"([23])(?:\.(\d{1,4})|$)", version)
        if not match:
            raise ModelError(
                f"it is from Keras {version!r}, and 2 and 3 are supported. Save it again with one of those."
            )
        return cls(int(match[1]), int(match[2]) if match[2] else None, backend, version.endswith("-tf"))

    def since(self, release: Release) -> bool | None:
        """None if the file does not tell."""
        if self.major != release[0]:
            return self.major > release[0]
        return None if self.minor is None else self.minor >= release[1]

    def surely_since(self, release: Release, change: str) -> bool:
        answer = self.since(release)
        if answer is None:
            raise ModelError(
                f"Keras {release[0]}.{release[1]} changed {change}, and this file does not say which release wrote it. "
                "Save the whole model with model.save."
            )
        return answer
