"""A policy as a step of an Albumentations Compose."""

from typing import TYPE_CHECKING, Any

from augfit.core.policy import Policy
from augfit.integrations.sample_augmenter import SampleAugmenter

if TYPE_CHECKING:
    from augfit.integrations.albumentations_step import PolicyStep


def for_albumentations(policy: Policy, *, p: float = 1.0, **options: Any) -> PolicyStep:
    """Return an Albumentations transform that applies `policy`. Masks, boxes and keypoints follow the image.

    It takes its seed from its Compose, and the class from the `label` argument of the call.

    Args:
        policy: An image policy.
        p: The probability of applying the policy.
        **options: The policy's keywords, such as `size`, and `mirror_pairs`.

    Returns:
        An `albumentations.DualTransform`.

    Example:
        `A.Compose([af.integrations.for_albumentations(policy), A.Normalize()], seed=0)(image=image, mask=mask)`
    """
    from augfit.integrations.albumentations_step import PolicyStep

    return PolicyStep(SampleAugmenter(policy, options), p)
