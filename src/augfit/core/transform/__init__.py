"""Transforms: built-ins that describe themselves to their modality, and wrappers of arbitrary functions."""

from augfit.core.transform.base import SINGLE_STEP_POLICY_HOOK, Transform, fit_missing_state, with_unique_name
from augfit.core.transform.conversion import (
    FOREIGN_ADAPTER_HOOK,
    ForeignAdapter,
    get_library_name,
    to_transforms,
    transform,
)
from augfit.core.transform.function import FunctionTransform, Seed
from augfit.core.transform.item_copies import create_private_copy, is_tensor

__all__ = [
    "FOREIGN_ADAPTER_HOOK",
    "SINGLE_STEP_POLICY_HOOK",
    "ForeignAdapter",
    "FunctionTransform",
    "Seed",
    "Transform",
    "create_private_copy",
    "fit_missing_state",
    "get_library_name",
    "is_tensor",
    "to_transforms",
    "transform",
    "with_unique_name",
]
