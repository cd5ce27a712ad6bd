"""Type aliases that every package shares."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Item = Any
"""One example in the user's own type (array, tensor, PIL image, string, row). Only its modality inspects it."""
type Items = Any
"""Several items in the user's own container (array, tensor, list, frame). Only its modality inspects it."""
type Keywords = Mapping[str, Any]
"""Unparsed keywords from a public call or a policy file."""
type IndexArray = NDArray[np.intp]
type FloatArray = NDArray[np.floating]
type LabelArray = NDArray[Any]
"""One class label for each item: integers, strings or other scalars."""
type JsonObject = dict[str, Any]
type TransformLike = Callable[..., object]
"""A Transform, a plain function, or another library's transform."""
