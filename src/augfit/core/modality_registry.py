"""Finds modalities by name, by transforms or by data, and imports each on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from augfit.core.modality import Modality
from augfit.core.transform import Transform
from augfit.core.types import Items, Keywords
from augfit.utils.errors import AugfitError

OBJECT_MODALITY = "object"


class ModalityModule(Protocol):
    def create_modality(self, keywords: Keywords) -> Modality:
        """Parse `keywords`, and raise AugfitError for an unknown or invalid one."""

    def matches_input(self, X: Items) -> bool:
        """Return whether the non-empty batch `X` belongs to this modality."""


@dataclass(frozen=True)
class _Registration:
    import_module: Callable[[], ModalityModule]
    required_attribute: str | None
    implying_keyword: str | None


_registrations: dict[str, _Registration] = {}


def register_modality(
    name: str,
    import_module: Callable[[], ModalityModule],
    required_attribute: str | None = None,
    implying_keyword: str | None = None,
) -> None:
    """Register a modality. Inference imports it only for batches that have `required_attribute`."""
    _registrations[name] = _Registration(import_module, required_attribute, implying_keyword)


def create_modality(name: str, keywords: Keywords | None = None) -> Modality:
    if name not in _registrations:
        raise AugfitError(f"Unknown modality {name!r}.")
    return _registrations[name].import_module().create_modality(keywords or {})


def get_modality_name(transforms: Sequence[Transform]) -> str | None:
    """Return the modality of the built-ins among `transforms`, or None if there are none."""
    names = sorted({transform.modality for transform in transforms if transform.modality})
    if len(names) > 1:
        raise AugfitError(f"Transforms of different modalities cannot be mixed: {' and '.join(names)}.")
    return names[0] if names else None


def infer_modality_name(X: Items, keywords: Keywords | None = None) -> str:
    """Return the first registered modality that one of `keywords` implies, or that matches the batch `X`."""
    for name, registration in _registrations.items():
        if keywords and keywords.get(registration.implying_keyword or "") is not None:
            return name
        attribute = registration.required_attribute
        is_plausible = attribute is None or hasattr(X, attribute)
        if is_plausible and len(X) and registration.import_module().matches_input(X):
            return name
    return OBJECT_MODALITY


def check_keywords(keywords: Keywords, known_names: Sequence[str], modality_name: str) -> None:
    unknown_names = sorted(set(keywords) - set(known_names))
    if unknown_names:
        raise AugfitError(
            f"Unknown keyword {unknown_names[0]!r}. "
            f"Keywords that describe {modality_name} data: {', '.join(known_names) or 'none'}."
        )
