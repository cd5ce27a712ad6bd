"""Maps the labels that a policy is called with to the classes that it has rules for."""

import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from augfit.core.labels import is_missing_label
from augfit.core.types import LabelArray
from augfit.utils.errors import AugfitError

_PACKAGE_DIRECTORY = str(Path(__file__).parent.parent)
_MAX_LISTED_LABELS = 5


class _UnknownClass:
    """The match of a label that is none of the policy's classes. A sampler gives it the rules shared by all."""


UNKNOWN_CLASS = _UnknownClass()


class LabelMatcher:
    """`label_names[i]`, if given, is the name of the class that the integer label i stands for."""

    def __init__(self, classes: Sequence[Hashable], label_names: Sequence[Hashable] | None) -> None:
        self._classes = list(classes)
        has_integer_classes = any(_to_integer(label) is not None for label in classes)
        self._named_indices = range(0)
        self._matches: dict[Hashable, Hashable] = {}
        for label in classes:
            if (number := _to_integer(label)) is not None:
                self._matches[str(number)] = label
        self._matches |= {label: label for label in classes}
        if label_names is None:
            # The integer 1 could be the class "1", or the second of the sorted classes. Both must agree.
            sorted_names = sorted(label for label in classes if isinstance(label, str))
            index_matches = {index: name for index, name in enumerate(sorted_names) if name == str(index)}
            self._matches = index_matches | self._matches
        elif not has_integer_classes or any(name in self._matches for name in label_names):
            self._match_label_names(label_names)

    def _match_label_names(self, label_names: Sequence[Hashable]) -> None:
        by_index = {index: self._matches.get(name, UNKNOWN_CLASS) for index, name in enumerate(label_names)}
        if set(self._classes) == set(by_index) and UNKNOWN_CLASS in by_index.values():
            return  # The classes are the indices themselves, and some names only happen to be numerals.
        by_name = {label: match for label, match in self._matches.items() if _to_integer(label) is None}
        self._matches = by_name | by_index
        self._named_indices = range(len(label_names))

    def match_label(self, label: Hashable) -> Hashable:
        """Return the class that `label` stands for, or UNKNOWN_CLASS."""
        try:
            return self._matches.get(label, UNKNOWN_CLASS)
        except TypeError:
            raise AugfitError(f"y must be one class label for each item, not {label!r}.") from None

    def match_labels(self, labels: LabelArray) -> LabelArray:
        """Return an object array of each label's class, and warn about labels that match none."""
        values = labels.tolist()
        classes = np.fromiter(map(self.match_label, values), object, len(values))
        unmatched = (value for value, match in zip(values, classes, strict=True) if match is UNKNOWN_CLASS)
        unknown_labels = list(dict.fromkeys(filter(_is_class_label, unmatched)))
        if not unknown_labels:
            return classes
        consequence = "Those items get"
        if self._is_renumbered(unknown_labels, classes):
            classes[:] = UNKNOWN_CLASS
            consequence = "The classes may have been renumbered, so all items get"
        warnings.warn(
            f"The policy has rules for the classes {_format_labels(self._classes)}, but not for the labels "
            f"{_format_labels(sorted(unknown_labels, key=repr))}. {consequence} only the transforms that are safe "
            "for every class. If the labels are indices, use policy.with_class_names(names).",
            skip_file_prefixes=(_PACKAGE_DIRECTORY,),
        )
        return classes

    def _is_renumbered(self, unknown_labels: list[Hashable], matched_classes: LabelArray) -> bool:
        """A new integer beside all known ones is a new class. In place of a known one, it is another numbering."""
        unnamed_labels = [label for label in unknown_labels if label not in self._named_indices]
        has_unknown_integer = any(_to_integer(label) is not None for label in unnamed_labels)
        if not any(match is not UNKNOWN_CLASS for match in matched_classes):
            return False
        return has_unknown_integer and not set(self._classes) <= set(matched_classes.tolist())


def _to_integer(label: object) -> int | None:
    if isinstance(label, int | np.integer) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    return None


def _is_class_label(label: Hashable) -> bool:
    """Hugging Face datasets mark a missing label with -1, and torch's losses with -100."""
    return not is_missing_label(label) and label not in (-1, -100)


def _format_labels(labels: Sequence[Hashable]) -> str:
    text = ", ".join(map(repr, labels[:_MAX_LISTED_LABELS]))
    return text if len(labels) <= _MAX_LISTED_LABELS else f"{text}, ..."
