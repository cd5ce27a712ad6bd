"""Parses the keywords of the public functions that train a model, and configures their data loader."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from augfit.core.policy import Policy
from augfit.core.types import Items, Keywords
from augfit.data.function_encoder import FeatureFunction
from augfit.data.loader import FULL_SIZE, DatasetLoader

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from augfit.models import ModelSpec


def split_keywords(keywords: Keywords, config_type: type[DataclassInstance]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keywords that are fields of `config_type`, and the others."""
    field_names = {field.name for field in dataclasses.fields(config_type)}
    fields = {name: value for name, value in keywords.items() if name in field_names}
    return fields, {name: value for name, value in keywords.items() if name not in field_names}


def parse_keywords[C: DataclassInstance](keywords: Keywords, config_type: type[C]) -> tuple[C, dict[str, Any]]:
    """Return a `config_type` from the keywords that are its fields, and the other keywords."""
    fields, other_keywords = split_keywords(keywords, config_type)
    return config_type(**fields), other_keywords


def create_loader(
    X: Items,
    policies: Sequence[Policy],
    options: Keywords,
    *,
    model: ModelSpec | None = None,
    features: FeatureFunction | None = None,
    size: int | None = None,
    reduce: bool = True,
) -> DatasetLoader:
    """Return a loader of items for `model`, in the data format that `options` and `policies` describe.

    A user's own network, or their own training code (`model=None`), receives items at full size unless a size is set.
    """
    for policy in policies:
        options = {**policy.options, **options}
    transforms = [transform for policy in policies for transform in policy.transforms]
    is_user_defined = model is None or model.is_user_defined
    size = select_input_size(size, model, is_user_defined)
    return DatasetLoader(X, transforms, options, size=size, features=features, reduce=reduce and not is_user_defined)


def select_input_size(size: int | None, model: ModelSpec | None, keeps_items: bool) -> int | None:
    """Return `size`, else the model's, else the full size if `keeps_items`. None leaves it to the modality."""
    return size or (model.input_size if model else None) or (FULL_SIZE if keeps_items else None)
