"""How a policy was produced: the items and the call that it was learned with, and the edits made since."""

import base64
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import JsonObject

Fingerprints = NDArray[np.uint32]
type Renames = Mapping[str, str | None]
"""From a transform's name to its new name, or to None if it was removed. Other names are unchanged."""

_FINGERPRINT_DTYPE = "<u4"
_MEASUREMENT_KEYS = frozenset({"evidence", "trials", "chosen", "selection"})
_EDITED_SUMMARY = "The policy was edited after it was learned, and the edited policy has not been measured."
_COMBINED_SUMMARY = "Policies were combined with then(), and the combination has not been measured."


@dataclass(frozen=True)
class PolicyEdit:
    """An edit after learning. A "manual" edit was made in the file, and cannot be repeated on another policy."""

    operation: Literal["exclude", "scale_magnitude", "set_mixing", "manual"]
    patterns: tuple[str, ...] = ()
    factor: float = 1.0


@dataclass(frozen=True)
class ProvenancePart:
    """One of the two policies that `then` combined."""

    provenance: Provenance
    transform_names: tuple[str, ...]
    has_mixing: bool


@dataclass(frozen=True, eq=False)
class Provenance:
    training_fingerprints: Fingerprints = field(default_factory=lambda: np.zeros(0, np.uint32))
    """32-bit checksums of the items that took part in learning."""
    search_keywords: JsonObject = field(default_factory=dict)
    """The keywords of `af.learn` that JSON can hold."""
    function_keywords: tuple[str, ...] = ()
    """The names of its other keywords, without which the search cannot be repeated."""
    given_transform_names: tuple[str, ...] | None = None
    """The transforms that were passed to the search, or None for the defaults."""
    class_names: tuple[Hashable, ...] = ()
    details: JsonObject = field(default_factory=dict)
    """What the search reports: summary, reasons, trials, evidence, history."""
    edits: tuple[PolicyEdit, ...] = ()
    parts: tuple[ProvenancePart, ...] = ()

    @property
    def is_learned(self) -> bool:
        return bool(self.search_keywords) or len(self.training_fingerprints) > 0

    def was_trained_on(self, fingerprints: Fingerprints) -> NDArray[np.bool_]:
        """Return, for each fingerprint, whether its item took part in learning."""
        return np.isin(fingerprints, self.training_fingerprints)

    def with_fingerprints(self, fingerprints: Fingerprints) -> Provenance:
        """Return the provenance after a further choice that was made on more items."""
        merged = np.union1d(self.training_fingerprints, fingerprints).astype(np.uint32)
        return replace(self, training_fingerprints=merged)

    def rename_transforms(self, renames: Renames) -> Provenance:
        def rename_all(names: Iterable[str]) -> tuple[str, ...]:
            return tuple(new_name for name in names if (new_name := renames.get(name, name)))

        details = dict(self.details)
        if "reasons" in details:
            entries = details["reasons"].items()
            details["reasons"] = {new_name: entry for name, entry in entries if (new_name := renames.get(name, name))}
        if details.get("invariances"):
            details["invariances"] = list(rename_all(details["invariances"]))
        parts = tuple(
            ProvenancePart(
                part.provenance.rename_transforms(renames), rename_all(part.transform_names), part.has_mixing
            )
            for part in self.parts
        )
        given_names = None if self.given_transform_names is None else rename_all(self.given_transform_names)
        return replace(self, details=details, given_transform_names=given_names, parts=parts)

    def with_edit(self, edit: PolicyEdit) -> Provenance:
        """Record `edit`, and remove the measurements, which describe the policy before it."""
        if not self.is_learned and not self.details:
            return self
        details = {key: value for key, value in self.details.items() if key not in _MEASUREMENT_KEYS}
        details |= {"summary": _EDITED_SUMMARY, "evidence": None, "trials": []}
        parts = tuple(replace(part, provenance=part.provenance.with_edit(edit)) for part in self.parts)
        return replace(self, details=details, edits=(*self.edits, edit), parts=parts)

    def to_notes(self) -> JsonObject:
        """Return the details, with the other fields under the keys of version 1 policy files."""
        if not self.is_learned:
            return dict(self.details)
        return self.details | {
            "chosen_on": _encode_fingerprints(self.training_fingerprints),
            "call": self.search_keywords,
            "functions": list(self.function_keywords),
            "given": None if self.given_transform_names is None else list(self.given_transform_names),
        }

    def to_json(self) -> JsonObject:
        """Return all fields but `details`, which a policy file holds under "notes"."""
        parts = [
            {
                "transform_names": part.transform_names,
                "has_mixing": part.has_mixing,
                "notes": part.provenance.details,
                "provenance": part.provenance.to_json(),
            }
            for part in self.parts
        ]
        return {
            "search_keywords": self.search_keywords,
            "function_keywords": self.function_keywords,
            "given_transform_names": self.given_transform_names,
            "class_names": self.class_names,
            "edits": [asdict(edit) for edit in self.edits],
            "parts": parts,
            "training_fingerprints": _encode_fingerprints(self.training_fingerprints),
        }

    @classmethod
    def from_json(cls, data: JsonObject, details: JsonObject) -> Provenance:
        given_names = data.get("given_transform_names")
        fingerprint_bytes = base64.b64decode(data.get("training_fingerprints", ""), validate=True)
        return cls(
            training_fingerprints=np.frombuffer(fingerprint_bytes, _FINGERPRINT_DTYPE).astype(np.uint32),
            search_keywords=data.get("search_keywords", {}),
            function_keywords=tuple(data.get("function_keywords", ())),
            given_transform_names=None if given_names is None else tuple(given_names),
            class_names=tuple(data.get("class_names", ())),
            details=details,
            edits=tuple(
                PolicyEdit(edit["operation"], tuple(edit["patterns"]), edit["factor"]) for edit in data.get("edits", ())
            ),
            parts=tuple(
                ProvenancePart(
                    cls.from_json(part["provenance"], part["notes"]), tuple(part["transform_names"]), part["has_mixing"]
                )
                for part in data.get("parts", ())
            ),
        )


def merge_provenances(first_part: ProvenancePart, second_part: ProvenancePart) -> Provenance:
    """Return the provenance of one policy followed by another. Where only one value fits, it is the first's."""
    first, second = first_part.provenance, second_part.provenance
    details = second.details | first.details
    if "reasons" in details:
        details["reasons"] = second.details.get("reasons", {}) | first.details.get("reasons", {})
    if "invariances" in details:
        names = [*(first.details.get("invariances") or ()), *(second.details.get("invariances") or ())]
        details["invariances"] = list(dict.fromkeys(names))
    if "evidence" in details:
        details |= {"summary": _COMBINED_SUMMARY, "evidence": None}
    main = second if second.is_learned and not first.is_learned else first
    return replace(
        main.with_fingerprints(np.append(first.training_fingerprints, second.training_fingerprints)),
        function_keywords=tuple(dict.fromkeys((*first.function_keywords, *second.function_keywords))),
        class_names=tuple(dict.fromkeys((*first.class_names, *second.class_names))),
        details=details,
        edits=(*first.edits, *second.edits),
        parts=(first_part, second_part) if main.is_learned else (),
    )


class NotesView(dict[str, Any]):
    """`Provenance.to_notes()`. An assigned key is also stored in the details, so that it is saved."""

    def __init__(self, provenance: Provenance) -> None:
        super().__init__(provenance.to_notes())
        self._details = provenance.details

    def __setitem__(self, key: str, value: object) -> None:
        super().__setitem__(key, value)
        self._details[key] = value

    def __reduce__(self) -> tuple[type, tuple[JsonObject]]:
        return dict, (dict(self),)


def _encode_fingerprints(fingerprints: Fingerprints) -> str:
    return base64.b64encode(np.unique(fingerprints).astype(_FINGERPRINT_DTYPE).tobytes()).decode()
