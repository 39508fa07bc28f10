"""How far a training run is."""

from dataclasses import dataclass, field


@dataclass
class Progress:
    """A run ends at whichever budget it reaches first. Only one with no clock can be repeated."""

    budget_seconds: float | None
    budget_steps: int | None = None
    seconds: float = 0.0
    steps: int = 0
    #: The part of `seconds` that went on waiting for batches.
    loading_seconds: float = 0.0
    #: Mean losses over equal spans of the run: `seconds`, `steps`, `joint` and each of its parts.
    curve: list[dict[str, float]] = field(default_factory=list)

    @property
    def share(self) -> float:
        """From 0 to 1."""
        of_time = self.seconds / self.budget_seconds if self.budget_seconds else 0.0
        of_steps = self.steps / self.budget_steps if self.budget_steps else 0.0
        return min(max(of_time, of_steps), 1.0)

    @property
    def finished(self) -> bool:
        """Also when one more step would overrun the time."""
        if self.budget_seconds and self.steps:
            return self.share >= 1 or self.seconds * (1 + 1 / self.steps) > self.budget_seconds
        return self.share >= 1
