"""The kinds of candidate that `af.compare` accepts, and the relearning of a policy that has seen the test items."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from augfit.core.policy import Policy
from augfit.core.types import Items, Keywords
from augfit.tasks.base import UserTargets
from augfit.utils.errors import AugfitError

_TARGET_PARAMETER_NAMES = ("y", "Y", "labels", "targets", "y_train")
_TRANSFORM_PARAMETER_NAMES = ("rng", "key", "seed", "mask", "sample_rate")


class Resampler(Protocol):
    """An imbalanced-learn sampler."""

    def fit_resample(self, X: Items, y: UserTargets) -> tuple[Items, UserTargets]: ...


@dataclass(frozen=True)
class TrainingFold:
    """A fold's training data in the format that the user passed."""

    X: Items
    y: UserTargets | None
    groups: UserTargets | None
    task_name: str


@dataclass(frozen=True)
class PolicyLearner:
    """A user's function from `(X, y)` to a policy."""

    function: Callable[[Items, UserTargets], object]

    def learn_policy(self, fold: TrainingFold) -> Policy:
        policy = self.function(fold.X, fold.y)
        if not isinstance(policy, Policy):
            raise AugfitError(
                f"A function of (X, y) in policies must return a Policy, not {type(policy).__name__}. "
                "A pipeline takes one item."
            )
        return policy


@dataclass(frozen=True)
class PolicyRelearner:
    """Repeats the searches that produced `policy`, keeping its other parts and its edits."""

    policy: Policy
    learn: Callable[..., Policy]
    """`af.learn`."""
    keywords: Keywords
    """The arguments of the comparison that a search needs too: data format keywords, and `features`."""

    def check_repeatable(self, name: str) -> None:
        if any(edit.operation == "manual" for edit in self.policy.provenance.edits):
            cause = "because its file was edited by hand"
        elif missing_names := [name for name in self.policy.provenance.function_keywords if name not in self.keywords]:
            cause = f"without its {missing_names[0]}="
        else:
            return
        raise AugfitError(
            f"The policy {name!r} was chosen on these items, so they cannot be test items, and it cannot be learned "
            f"again {cause}. Compare on other items, or pass a function: "
            f"policies={{{name!r}: lambda X, y: af.learn(X, y, ...)}}."
        )

    def learn_policy(self, fold: TrainingFold) -> Policy:
        return self.policy.relearn(functools.partial(self._repeat_search, fold))

    def _repeat_search(self, fold: TrainingFold, part: Policy) -> Policy:
        provenance = part.provenance
        keywords: dict[str, Any] = {**provenance.search_keywords, **self.keywords, "progress": False}
        if "features" not in provenance.function_keywords:
            keywords.pop("features", None)
        if provenance.given_transform_names is not None:
            keywords["transforms"] = [
                transform.reset_state()
                for transform in part.transforms
                if transform.name in provenance.given_transform_names
            ]
        keywords["task"] = fold.task_name
        if fold.groups is not None:
            keywords["groups"] = fold.groups
        return self.learn(fold.X, fold.y, **keywords)


@dataclass(frozen=True)
class Pipeline:
    """Another library's augmentation, or a function of one item."""

    function: Callable[..., object]


type Candidate = Policy | PolicyLearner | PolicyRelearner | Pipeline | Resampler


def parse_candidate(name: str, value: Any) -> Candidate:
    if isinstance(value, Policy) or hasattr(value, "fit_resample"):
        return value  # type: ignore[no-any-return]
    if not callable(value) or isinstance(value, type):
        raise AugfitError(
            f"policies[{name!r}] must be a Policy, a pipeline, an imbalanced-learn sampler or a function from (X, y) "
            f"to a Policy, not {type(value).__name__}."
        )
    if hasattr(value, "reset_state"):  # One of augfit's own transforms.
        return Policy.uniform([value], length=1)
    return PolicyLearner(value) if _takes_targets(value) else Pipeline(value)


def get_policies(candidates: Mapping[str, Candidate]) -> dict[str, Policy]:
    return {name: candidate for name, candidate in candidates.items() if isinstance(candidate, Policy)}


def refit_policy(policy: Policy, training_items: Items, labels: NDArray[Any] | None) -> Policy:
    """Return `policy` with all state that comes from data (tissue, word counts, column values) fitted again."""
    return policy.reset_state().fitted_to(training_items, labels)


def _takes_targets(function: Callable[..., object]) -> bool:
    """Return whether the second parameter of `function` is the targets, which makes it a learner."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # A built-in function without a signature.
        return False
    if len(parameters) < 2 or parameters[1].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return False
    second = parameters[1]
    is_required = second.default is inspect.Parameter.empty and second.name not in _TRANSFORM_PARAMETER_NAMES
    return is_required or second.name in _TARGET_PARAMETER_NAMES
