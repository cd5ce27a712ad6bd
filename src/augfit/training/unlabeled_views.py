"""The two views of an unlabeled item: a weak one for its pseudo-label, and a strong one to train on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from augfit.core.editing import exclude_transforms
from augfit.core.policy import Policy
from augfit.core.provenance import Provenance
from augfit.core.transform import Transform
from augfit.data.prepared import PreparedDataset
from augfit.image.transforms.color import Brightness, Contrast
from augfit.image.transforms.geometry import Rotate, Shear, Zoom
from augfit.training.augmentation import Augmenter, PolicyAugmenter, create_policy_augmenter
from augfit.utils.errors import AugfitError

_DISTORTION_STEP_COUNT = 2


@dataclass(frozen=True)
class UnlabeledViews:
    weak: Augmenter
    strong: Augmenter
    has_consistency_signal: bool
    """Whether the views differ enough to regularize. If not, a model mostly reinforces its own predictions."""


def create_unlabeled_views(
    augmenter: Augmenter, strong_augmenter: Augmenter | None, template: PreparedDataset
) -> UnlabeledViews:
    """Return the modality's basic augmentation as the weak view, and by default a stronger form of `augmenter`.

    An augmenter without a policy is the user's own pipeline, which runs as written.
    """
    basic = Policy.basic(template.modality.name)
    if strong_augmenter is None and isinstance(augmenter, PolicyAugmenter):
        strong_augmenter = create_policy_augmenter(strengthen_policy(augmenter.policy or basic, template), template)
    strong = strong_augmenter or augmenter
    is_identity = isinstance(strong, PolicyAugmenter) and not (strong.policy and strong.policy.transforms)
    # Text edits keep most tokens, and have shown no gain as augmentation.
    has_consistency_signal = not is_identity and template.modality.name != "text"
    return UnlabeledViews(create_policy_augmenter(basic, template), strong, has_consistency_signal)


def strengthen_policy(policy: Policy, template: PreparedDataset) -> Policy:
    """Return `policy` followed by mild distortions for images that have classes, and otherwise by itself.

    A model is already invariant to its policy, so a second draw of shifts and mirrors teaches it little. There is no
    erased square as in FixMatch: in short trainings it cost more than it gained, since it can hide the object.
    Transforms that the user excluded from the policy stay excluded.
    """
    if template.modality.name != "image" or template.task is None or template.task.classes is None:
        return policy.then(policy)
    distortions: list[Transform] = [Rotate(15), Rotate(-15), Zoom(0.85), Zoom(1.15), Shear(0.2), Shear(-0.2)]
    distortions += [Brightness(0.75), Brightness(1.3), Contrast(0.7), Contrast(1.4)]
    for pattern in _iterate_excluded_patterns(policy.provenance):
        with suppress(AugfitError):  # Raised if the pattern matches none of them.
            distortions = exclude_transforms(distortions, [pattern])
    return policy.then(Policy.uniform(distortions, _DISTORTION_STEP_COUNT) if distortions else policy)


def _iterate_excluded_patterns(provenance: Provenance) -> Iterator[str]:
    searched_without = provenance.search_keywords.get("exclude") or ()
    yield from [searched_without] if isinstance(searched_without, str) else searched_without
    for edit in provenance.edits:
        yield from edit.patterns
    for part in provenance.parts:
        yield from _iterate_excluded_patterns(part.provenance)
