"""The parsed arguments of `af.compare`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from augfit.data.splits import FoldSpec
from augfit.tasks.metric import MetricSpec
from augfit.utils.errors import AugfitError

NO_AUGMENTATION = "none"
"""The baseline that every gain is measured from."""

type TrainAndScore = Callable[..., float]


@dataclass(frozen=True, kw_only=True)
class ComparisonConfig:
    """The settings that apply to every kind of data."""

    metric: MetricSpec | None = None
    folds: FoldSpec = 3
    baseline_names: Sequence[str] | None = None
    """None selects the default baselines, of which hopeless ones may stop after one fold."""
    train_and_score: TrainAndScore | None = None
    seed: int = 0
    progress: bool | None = None
    checkpoint: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.train_and_score is not None and not callable(self.train_and_score):
            raise AugfitError(f"train_and_score must be a function, not {type(self.train_and_score).__name__}.")
        if self.metric is not None and not isinstance(self.metric, str) and not callable(self.metric):
            raise AugfitError(f"metric must be a name or a scikit-learn scorer, not {self.metric!r}.")

    def select_baseline_names(self, available_names: Sequence[str]) -> list[str]:
        """Return the requested names among `available_names`. NO_AUGMENTATION is always one of them."""
        if self.baseline_names is None:
            return list(available_names)
        for name in self.baseline_names:
            if name not in available_names:
                raise AugfitError(
                    f"baselines holds {name!r}. The baselines for this data, model and metric are: "
                    f"{', '.join(map(repr, available_names))}."
                )
        return [name for name in available_names if name == NO_AUGMENTATION or name in self.baseline_names]
