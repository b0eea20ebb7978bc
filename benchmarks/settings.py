"""What the command line decides for every suite."""

from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Settings:
    out: Path
    """An absolute path. It keeps models and builds for later runs."""
    models: Path | None = None
    against: Path | None = None
    """Another checkout."""
    seconds: float = 1.0
    """The least time that each contender gets for each figure."""
    turns: int = 7
    """The fewest turns that it gets."""
    bazel: str = "bazel"

    @property
    def checkouts(self) -> dict[str, Path]:
        return {"cpu": CHECKOUT} | ({"other": self.against} if self.against else {})
