"""TANDA's model selection (appendix D.4) and its calibration of sequence length (figure 5b)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from augfit.api.inputs import parse_keywords, split_keywords
from augfit.api.integers import parse_integer
from augfit.api.learn import learn
from augfit.core.policy import Policy
from augfit.core.transform import Transform, to_transforms
from augfit.core.types import Items, Keywords
from augfit.data.function_encoder import FeatureFunction
from augfit.data.loader import DatasetLoader
from augfit.data.prepared import PreparedDataset
from augfit.data.splits import create_cross_validation_splits
from augfit.models import ModelArgument, ModelSpec, create_model
from augfit.search.tanda.config import TandaConfig
from augfit.tasks.base import UserTargets
from augfit.training.augmentation import create_policy_augmenter
from augfit.training.config import TrainingConfig
from augfit.training.loop import train_model
from augfit.utils.errors import AugfitError

DEFAULT_GRID = {"generator_rate": [0.03, 0.1], "discriminator_rate": [5e-4, 2e-3], "diversity": [1e-4, 1e-2]}
_FOLD_COUNT = 4


def select(
    X: Items,
    y: UserTargets,
    *,
    transforms: Iterable[Callable[..., Any]],
    method: str = "lstm",
    grid: Mapping[str, Sequence[object]] = DEFAULT_GRID,
    **keywords: Any,
) -> Policy:
    """Learn a generator for each point of `grid`, and return the one that trains the best model.

    Generators whose loss is no lower than that of random sequences are left out first. The others are scored by
    accuracy on a validation quarter, after the crop.

    Args:
        X: The items, as for `af.learn`.
        y: One class label for each item.
        transforms: The transforms to compose.
        method: "mean-field" or "lstm".
        grid: The values to try for each of the method's settings.
        **keywords: `unlabeled`, `groups`, `model`, `steps`, `seed`, `features`, the method's other settings, and the
            training keywords of `af.train`.

    Returns:
        The best policy. `policy.notes["selection"]` lists every candidate.

    Example:
        >>> policy = af.select(images, labels, transforms=af.image.preset("mnist"), grid={"length": [3, 10]})
    """
    evaluator = _create_evaluator(X, y, transforms, method, **keywords)
    policies, candidates = [], []
    for settings in ParameterGrid(dict(grid)):
        policies.append(evaluator.learn_policy(settings))
        losses = {name: policies[-1].notes["history"][-1][name] for name in ("loss", "random_loss")}
        accuracy = evaluator.measure_accuracy(policies[-1]) if losses["loss"] < losses["random_loss"] else None
        candidates.append({"settings": settings, **losses, "accuracy": accuracy})
    scored_indices = [index for index, candidate in enumerate(candidates) if candidate["accuracy"] is not None]
    if not scored_indices:
        raise AugfitError("No generator has a lower loss than random sequences. Give it more steps, or use them as is.")
    best_policy = policies[max(scored_indices, key=lambda index: candidates[index]["accuracy"])]
    # The validation items took part in the choice, and no single call of `learn` repeats it.
    provenance = best_policy.provenance.with_fingerprints(evaluator.validation.signatures.ravel())
    provenance = replace(provenance, function_keywords=("grid", *provenance.function_keywords))
    return best_policy.with_provenance(provenance).with_details(selection=candidates)


def calibrate_length(
    X: Items,
    y: UserTargets,
    *,
    transforms: Iterable[Callable[..., Any]],
    lengths: Sequence[int] = (1, 3, 5, 10, 15),
    method: str = "lstm",
    **keywords: Any,
) -> dict[str, dict[int, float]]:
    """Measure validation accuracy by sequence length, for a generator and for uniform sequences.

    Args:
        X: The items, as for `af.learn`.
        y: One class label for each item.
        transforms: The transforms to compose.
        lengths: The sequence lengths to try.
        method: "mean-field" or "lstm".
        **keywords: As for `af.select`.

    Returns:
        `{method: {length: accuracy}, "uniform": {length: accuracy}}`

    Example:
        >>> af.calibrate_length(images, labels, transforms=af.image.preset("mnist"), lengths=[1, 3])
    """
    evaluator = _create_evaluator(X, y, transforms, method, **keywords)
    return {
        method: {length: evaluator.measure_accuracy(evaluator.learn_policy({"length": length})) for length in lengths},
        "uniform": {
            length: evaluator.measure_accuracy(Policy.uniform(evaluator.transforms, length)) for length in lengths
        },
    }


@dataclass(frozen=True)
class _HoldoutEvaluator:
    """Learns generators and trains models on the training part of one split."""

    train: PreparedDataset
    validation: PreparedDataset
    unlabeled: PreparedDataset | None
    transforms: Sequence[Transform]
    model: ModelSpec
    training_config: TrainingConfig
    learn_keywords: Keywords
    seed: int

    def learn_policy(self, settings: Keywords) -> Policy:
        return learn(self.train.X, transforms=self.transforms, seed=self.seed, **{**self.learn_keywords, **settings})

    def measure_accuracy(self, policy: Policy) -> float:
        policy = Policy.basic(self.train.modality.name).then(policy).fitted_to(self.train.X, self.train.labels)
        augmenter = create_policy_augmenter(policy, self.train)
        model = train_model(
            self.train, augmenter, self.training_config, self.model, unlabeled=self.unlabeled, seed=self.seed
        )
        return float(np.mean(model.predict_outputs(self.validation.X).argmax(1) == self.validation.class_indices))


def _create_evaluator(
    X: Items,
    y: UserTargets,
    transforms: Iterable[Callable[..., Any]],
    method: str,
    *,
    unlabeled: Items | None = None,
    groups: object = None,
    model: ModelArgument = "small",
    steps: int | None = None,
    seed: int = 0,
    features: FeatureFunction | None = None,
    **keywords: object,
) -> _HoldoutEvaluator:
    if method == "auto":
        raise AugfitError('"auto" chooses its own settings. Use method="mean-field" or "lstm".')
    seed = parse_integer("seed", seed, 0)
    settings, other_keywords = split_keywords(keywords, TandaConfig)
    training_config, options = parse_keywords(other_keywords, TrainingConfig)
    transforms = to_transforms(transforms)
    model_spec = create_model(model)
    loader = DatasetLoader(X, transforms, options, size=model_spec.input_size, features=features, reduce=False)
    dataset = loader.load_dataset(X, y, task="classification", groups=groups)
    split = create_cross_validation_splits(dataset.strata, dataset.groups, None, _FOLD_COUNT, seed)[0]
    train, validation = dataset.apply_split(split)
    # The unlabeled items are for the generator, unless a loss on them was requested.
    has_unlabeled_loss = unlabeled is not None and (training_config.regularization or training_config.self_training)
    unlabeled_items = loader.load_dataset(unlabeled, name="unlabeled") if has_unlabeled_loss else None
    learn_keywords = {"unlabeled": unlabeled, "method": method, "steps": steps, "features": features}
    learn_keywords |= settings | options
    return _HoldoutEvaluator(
        train, validation, unlabeled_items, transforms, model_spec, training_config, learn_keywords, seed
    )
