"""`af.compare`: parses the arguments, and hands them to the comparison for tables or for items."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import augfit
from augfit.api.inputs import create_loader, parse_keywords
from augfit.api.integers import parse_integer
from augfit.core.policy import Policy
from augfit.core.types import Items, Keywords
from augfit.data.function_encoder import FeatureFunction
from augfit.data.sources import DataSource, open_source
from augfit.data.splits import FoldSpec
from augfit.evaluation.candidates import Candidate, PolicyLearner, get_policies, parse_candidate
from augfit.evaluation.comparison import Comparison
from augfit.evaluation.config import NO_AUGMENTATION, ComparisonConfig, TrainAndScore
from augfit.evaluation.estimators import is_estimator
from augfit.tasks.base import UserTargets
from augfit.tasks.metric import MetricSpec
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:  # Quoted where it is used, so that inspect.signature does not look the name up.
    from augfit.report.page import Page

_RESERVED_NAMES = (NO_AUGMENTATION, "basic", "basic with flip")


class ComparisonResult(Comparison):
    """A comparison that can render itself as a page, also in a notebook."""

    def report(self) -> "Page":  # noqa: UP037
        """Return the HTML report. `result.report().save("comparison.html")` writes it."""
        from augfit.report.comparison import create_comparison_page

        return create_comparison_page(self)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def compare(
    X: Items,
    y: UserTargets | None = None,
    policies: Mapping[str, object] | None = None,
    *,
    model: Any = None,
    train_and_score: TrainAndScore | None = None,
    task: str | None = None,
    groups: object = None,
    metric: MetricSpec | None = None,
    folds: FoldSpec = 3,
    baselines: Iterable[str] | None = None,
    unlabeled: Items | None = None,
    seed: int = 0,
    features: FeatureFunction | None = None,
    size: int | None = None,
    device: Any = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> ComparisonResult:
    """Cross-validate `policies` beside the baselines, with the same model, steps, folds and seeds for all.

    Args:
        X: n items, as an array, tensor, list, Series, frame or Dataset.
        y: class labels of shape (n,), indicators of shape (n, labels), numbers of shape (n,) or (n, targets), or n
            masks. By default a Dataset's labels, or the masks or boxes inside `Annotated` items.
        policies: the candidates by name. Each is a Policy, a pipeline (any function of one item, such as a
            torchvision or Albumentations Compose), an imbalanced-learn sampler, or a function from `(X, y)` to a
            Policy. A policy that was learned on these items is learned again inside each fold. On a table, None
            asks whether to resample at all.
        model: as for `af.train`, or a scikit-learn estimator or Pipeline. The default is "small", and LightGBM on
            tables.
        train_and_score: in place of a model, a function `(augment, X_train, y_train, X_test, y_test) -> score`.
            `augment(X, y, seed)` returns a new batch, and a higher score is better.
        task: "classification", "multilabel", "regression", "segmentation" or "detection"; inferred by default.
        groups: one value for each item, such as a patient. No split has a group on both sides.
        metric: a scikit-learn scorer or its name; for segmentation "dice", "iou" or "dice_per_image". The default for
            classification is accuracy, or balanced accuracy if one class is 1.5 times another.
        folds: a number of stratified folds, a scikit-learn splitter, or (train, test) index pairs.
        baselines: the names of the baselines to run in full. "none" always runs. By default all run, and one that
            is clearly behind another after the first fold stops there.
        unlabeled: more items, which every network trains on as in `af.train`.
        seed: seeds the folds, the weights and the augmentation.
        features: a function from an item to a vector, for objects that networks cannot read.
        size: the resolution that the model sees.
        device: by default CUDA when present.
        progress: whether to show a bar; by default, in a terminal or notebook.
        checkpoint: a directory for finished trainings. The same call, made again, resumes from it.
        **keywords: the training keywords of `af.train`, such as `epochs`, and keywords that describe the data.

    Returns:
        The result, with `verdict`, `helps`, `best_baseline` and `rows`. Each row has `score`, `gain` over no
        augmentation and `lead` over the best baseline, as (mean, low, high) with a 95% interval.

    Raises:
        AugfitError: An argument is invalid, or would have no effect with this model or data.

    Example:
        >>> result = af.compare(X, y, {"learned": policy, "mine": my_compose}, groups=patients)
        >>> print(result)
        >>> result.rows["learned"].lead.low > 0
    """
    source = open_source(X, y, groups=groups, task=task)
    candidates = _parse_candidates(policies)
    config = ComparisonConfig(
        metric=metric,
        folds=folds if not isinstance(folds, Iterable) or isinstance(folds, str) else list(folds),
        baseline_names=None if baselines is None else [baselines] if isinstance(baselines, str) else list(baselines),
        train_and_score=train_and_score,
        seed=parse_integer("seed", seed, 0),
        progress=progress,
        checkpoint=checkpoint,
    )
    if train_and_score is not None:
        _refuse_unused("with train_and_score=, which trains and scores", {"model": model, "metric": metric})
    has_resampler = any(hasattr(candidate, "fit_resample") for candidate in (candidates or {}).values())
    if hasattr(source.X, "columns") or has_resampler:
        unused = {"unlabeled": unlabeled, "features": features, "size": size, "device": device, **keywords}
        _refuse_unused("on a table, where an estimator is fitted on the columns", unused)
        comparison = _compare_on_table(source, getattr(X, "real_row_count", None), candidates, config, model)
    elif candidates is None:
        raise AugfitError('policies must name at least one policy, as in policies={"learned": policy}.')
    else:
        comparison = _compare_on_items(source, candidates, config, model, unlabeled, features, size, device, keywords)
    return ComparisonResult(**vars(comparison))


def _parse_candidates(policies: Mapping[str, object] | None) -> dict[str, Candidate] | None:
    if policies is None:
        return None
    if not isinstance(policies, Mapping) or not policies or not all(isinstance(name, str) for name in policies):
        raise AugfitError('policies must name at least one policy, as in policies={"learned": policy}.')
    for name in _RESERVED_NAMES:
        if name in policies:
            raise AugfitError(f"The name {name!r} belongs to a baseline. Give the policy another.")
    return {name: parse_candidate(name, value) for name, value in policies.items()}


def _refuse_unused(situation: str, arguments: Keywords) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise AugfitError(f"{name}= has no effect {situation}. Leave it out.")


def _learn_policy(X: Items, y: UserTargets | None, **keywords: Any) -> Policy:
    """Call `af.learn`, which is imported only if a policy is learned again, since it needs torch."""
    return augfit.learn(X, y, **keywords)


def _compare_on_table(
    source: DataSource,
    real_row_count: int | None,
    candidates: dict[str, Candidate] | None,
    config: ComparisonConfig,
    model: object,
) -> Comparison:
    augfit.table  # noqa: B018  Raises an error that names the extra, if it is not installed.
    from augfit.evaluation.table_comparison import compare_on_table

    if model is not None and not is_estimator(model):
        raise AugfitError(f"On a table, model must be a scikit-learn estimator, not {model!r}.")
    note = ""
    if real_row_count is not None and real_row_count < len(source):
        # Added rows combine cells of many real rows, and were validated by a model that saw all of them.
        note = f"The {len(source) - real_row_count:,} rows that `augfit balance` added were left out."
        source = source.truncate(real_row_count)
    return compare_on_table(source, candidates, config, model, _learn_policy, note)


def _compare_on_items(
    source: DataSource,
    candidates: dict[str, Candidate],
    config: ComparisonConfig,
    model: Any,
    unlabeled: Items | None,
    features: FeatureFunction | None,
    size: int | None,
    device: Any,
    keywords: Keywords,
) -> Comparison:
    augfit.train  # noqa: B018  Raises an error that names the extra, if it is not installed.
    from augfit.evaluation.item_comparison import ItemComparisonConfig, compare_on_items
    from augfit.integrations.pipelines import create_pipeline_runner
    from augfit.models import create_model
    from augfit.training.config import TrainingConfig

    training, options = parse_keywords(keywords, TrainingConfig)
    policies = list(get_policies(candidates).values())
    network_arguments = {"unlabeled": unlabeled, "device": device}
    network_arguments |= {name: value for name, value in keywords.items() if name not in options}
    if config.train_and_score is not None:
        is_features_used = any("features" in policy.provenance.function_keywords for policy in policies)
        unused = network_arguments | {"size": size, "features": None if is_features_used else features}
        _refuse_unused("with train_and_score=, which trains and scores", unused)
        spec = None
    elif is_estimator(model):
        _refuse_unused("with a scikit-learn estimator as the model", network_arguments)
        spec = create_model("small", size)  # Its resolution is the estimator's too.
    else:
        spec = model = create_model("small" if model is None else model, size)

    # A pipeline, or the policy that a user's function returns, may need the items as the user passed them.
    can_downsample = len(policies) == len(candidates)
    loader = create_loader(source.X, policies, options, model=spec, features=features, size=size, reduce=can_downsample)
    policy_keyword_names = loader.modality.policy_keywords
    policy_keywords = {name: value for name, value in options.items() if name in policy_keyword_names}
    if all(not isinstance(candidate, Policy | PolicyLearner) for candidate in candidates.values()):
        _refuse_unused("on pipelines, which run as written", policy_keywords)
    dataset = loader.load_source(source)
    item_config = ItemComparisonConfig(
        model=model,
        training=training,
        balances_imbalanced_classes="oversample" not in keywords,
        unlabeled=None if unlabeled is None else loader.load_dataset(unlabeled, name="unlabeled"),
        device=device,
        features=features,
        data_keywords={
            name: value for name, value in loader.modality.keywords.items() if name not in policy_keyword_names
        },
        policy_keywords=policy_keywords,
        learn=_learn_policy,
        create_pipeline_runner=create_pipeline_runner,
    )
    return compare_on_items(source, dataset, candidates, config, item_config)
