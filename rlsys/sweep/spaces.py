"""The values that a search may give a setting, and how it chooses among them."""

import math
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, StrictInt, ValidationError, field_validator, model_validator

from rlsys.learners.settings import Settings
from rlsys.settings import in_one_line
from rlsys.sweep.trials import SweepError

_Bounds = tuple[StrictInt, StrictInt] | tuple[float, float]
# ASHA would stop every trial at its own limit, and ours end by their settings.
_NO_LIMIT = 10**6


class SearchSpace(Settings):
    """Exactly one of these is given."""

    grid: tuple[Any, ...] | None = Field(default=None, min_length=1)
    """Every value is tried."""
    choice: tuple[Any, ...] | None = Field(default=None, min_length=1)
    """Each sample draws one."""
    range: _Bounds | None = None
    """Each sample draws from between these, which are included. Whole bounds give whole numbers."""
    log_range: _Bounds | None = None
    """Likewise, on a logarithmic scale."""

    @field_validator("range", "log_range", mode="wrap")
    @classmethod
    def _one_message(cls, bounds: Any, validate: Any) -> Any:
        """Pydantic would give one for each bound, as a whole number and as a fraction."""
        try:
            return validate(bounds)
        except ValidationError:
            raise ValueError("give two numbers, the least and the greatest") from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give one of grid, choice, range and log_range")
        if (bounds := self.range or self.log_range) and bounds[0] >= bounds[1]:
            raise ValueError("a range goes from its least value to its greatest")
        if self.log_range and self.log_range[0] <= 0:
            raise ValueError("a log_range must lie above 0")
        return self

    @property
    def extremes(self) -> tuple[Any, ...]:
        """All the values of a list, or both ends of a range."""
        return self.grid or self.choice or self.range or self.log_range or ()

    @property
    def probes(self) -> tuple[Any, ...]:
        """The values to check before any work. Bounds such as 1.0 and 4.0 pass for whole."""
        low, high = self.range or self.log_range or (0, 0)
        return (
            (*self.extremes, low + (high - low) / math.pi)
            if isinstance(low, float)
            else self.extremes
        )

    def for_tune(self) -> Any:
        from ray import tune

        if self.grid or self.choice:
            return (tune.grid_search if self.grid else tune.choice)(list(self.extremes))
        low, high = self.extremes
        if isinstance(low, int):
            return (tune.randint if self.range else tune.lograndint)(low, high + 1)
        return (tune.uniform if self.range else tune.loguniform)(low, high)


def leaves(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted name in a table of settings, with its value or its `SearchSpace`."""
    for key, value in settings.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif value.keys() & SearchSpace.model_fields:
            try:
                space = SearchSpace(**value)
            except ValidationError as fault:
                raise ValueError(f"settings.{prefix}{key}: {in_one_line(fault)}") from fault
            yield prefix + key, space
        else:
            yield from leaves(value, f"{prefix}{key}.")


class SearchOptions(Settings):
    samples: int = Field(default=1, ge=1, le=100_000)
    """How often the choices and ranges are drawn. Each draw is tried all over the grids."""
    searcher: Literal["random", "optuna"] = "random"
    scheduler: Literal["none", "asha"] = "none"
    min_epochs: int = Field(default=1, ge=1)
    """ASHA first compares trials after so many epochs."""
    reduction_factor: float = Field(default=3, gt=1)
    """At each comparison one trial in this many goes on, for this many times as long."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Of the draws."""

    def for_tune(self, metric: str, earlier: list[dict[str, Any]]) -> dict[str, Any]:
        """The arguments of a `TuneConfig`.

        Args:
            earlier: The points that this search tried before it was stopped.
        """
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search import BasicVariantGenerator

        scheduler = None
        if self.scheduler == "asha":
            scheduler = ASHAScheduler(
                time_attr="epoch",
                max_t=_NO_LIMIT,
                grace_period=self.min_epochs,
                reduction_factor=self.reduction_factor,
            )
        searcher = BasicVariantGenerator(constant_grid_search=True, random_state=self.seed)
        if self.searcher == "optuna":
            from ray.tune.search.optuna import OptunaSearch

            # Its draws depend on the order in which trials ended, so a seed does not repeat them.
            searcher = OptunaSearch(points_to_evaluate=earlier, seed=self.seed + len(earlier))
        return {
            "metric": metric,
            "mode": "max",
            "num_samples": self.samples,
            "search_alg": searcher,
            "scheduler": scheduler,
        }

    def check_installed(self) -> None:
        if self.searcher == "optuna":
            try:
                import optuna
            except ImportError as fault:
                raise SweepError("this search needs Optuna: pip install 'rlsys[optuna]'") from fault
            optuna.logging.set_verbosity(optuna.logging.WARNING)
