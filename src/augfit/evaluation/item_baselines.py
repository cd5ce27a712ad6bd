"""What users would do without augfit, for items that are augmented anew in every epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from augfit.core.modality import BaselineAugmenter
from augfit.core.policy import Policy
from augfit.core.samplers import CategoricalSampler
from augfit.core.transform import Transform
from augfit.data.prepared import PreparedDataset
from augfit.evaluation.config import NO_AUGMENTATION
from augfit.image import FlipHorizontal, ResizedCrop

BASIC, BASIC_WITH_FLIP, UNIFORM, USUAL_RECIPE = "basic", "basic with flip", "uniform", "usual recipe"
USUAL_MIN_CROP_AREA = 0.08
"""The default of RandomResizedCrop in torchvision and timm."""


@dataclass(frozen=True)
class Baseline:
    policy: Policy | None = None
    library_transform: BaselineAugmenter | None = None
    """Another library's augmentation, which follows `policy`."""
    follows_flip_decision: bool = False
    """Whether `policy` becomes BASIC_WITH_FLIP if that beat BASIC."""


def create_item_baselines(
    dataset: PreparedDataset, policies: Sequence[Policy], is_pretrained: bool
) -> dict[str, Baseline]:
    """Return the baselines that can run on `dataset`. None of them takes a keyword from `policies`."""
    modality = dataset.modality
    basic_transforms = modality.catalog.get_basic_transforms()
    basic = Policy.basic(modality.name) if basic_transforms else None
    baselines = {NO_AUGMENTATION: Baseline()}
    if basic is not None:
        baselines[BASIC] = Baseline(basic)
    if len(basic_transforms) > 1:
        baselines[BASIC_WITH_FLIP] = Baseline(Policy.basic(modality.name, flip=True))
    if policies and policies[0].transforms:
        uniform = Policy.uniform(_select_uniform_transforms(policies[0], basic))
        baselines[UNIFORM] = Baseline(uniform if basic is None else basic.then(uniform))

    has_annotated_targets = dataset.get_supervision()[0].annotation_field is not None
    if modality.baselines is None or has_annotated_targets:  # TrivialAugment and RandAugment move no masks or boxes.
        return baselines
    library_transforms = modality.baselines.create_baselines(dataset.X)
    for name, library_transform in library_transforms.items():
        baselines[name] = Baseline(basic, library_transform, follows_flip_decision=True)
    if is_pretrained and "TrivialAugment" in library_transforms:
        baselines[USUAL_RECIPE] = Baseline(_create_resized_crop_with_flip(), library_transforms["TrivialAugment"])
    return baselines


def _select_uniform_transforms(policy: Policy, basic: Policy | None) -> list[Transform]:
    """Return the transforms that the policy's search was given, or else all but the basic crop."""
    given_names = policy.provenance.given_transform_names or ()
    given_transforms = [transform for transform in policy.transforms if transform.name in given_names]
    basic_names = () if basic is None else basic.names
    other_transforms = [transform for transform in policy.transforms if transform.name not in basic_names]
    return given_transforms or other_transforms or list(policy.transforms)


def _create_resized_crop_with_flip() -> Policy:
    flip = Policy([FlipHorizontal()], CategoricalSampler(np.array([0.5]), 1))
    return Policy.uniform([ResizedCrop(USUAL_MIN_CROP_AREA)], length=1).then(flip)
