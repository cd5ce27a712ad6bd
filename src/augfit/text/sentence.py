"""The two types of text items: strings, and sentences with entity spans."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from augfit.utils.errors import AugfitError

MAX_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Sentence:
    """A text with entities. Transforms never edit an entity, and they return its span at the new offset.

    Args:
        text: The whole text.
        spans: `(start, end)` character offsets, `end` excluded. Further fields, such as an entity type, are kept.

    Example:
        >>> str(af.text.Sentence("Ann joined Acme", [(0, 3), (11, 15, "company")]))
        '[Ann] joined [Acme]'
    """

    text: str
    spans: Sequence[Sequence[Any]] = ()

    def __str__(self) -> str:
        characters = list(self.text)
        for start, end, *_ in self.spans:
            characters[start] = "[" + characters[start]
            characters[end - 1] += "]"
        return "".join(characters)


type Text = str | Sentence


def get_text(item: Text) -> str:
    return item.text if isinstance(item, Sentence) else item


def get_spans(item: Text) -> Sequence[Sequence[Any]]:
    return item.spans if isinstance(item, Sentence) else ()


def check_text(item: object, name: str) -> None:
    """Raise AugfitError, which refers to `item` as `name`, if it is not a valid string or Sentence."""
    text = item.text if isinstance(item, Sentence) else item
    if not isinstance(text, str):
        raise AugfitError(f"{name} is {text!r:.40}, not a string or an af.text.Sentence.")
    if len(text) > MAX_CHARACTERS:
        raise AugfitError(f"{name} is past the limit of {MAX_CHARACTERS:,} characters. Split it.")
    for span in item.spans if isinstance(item, Sentence) else ():
        if not _is_valid_span(span, len(text)):
            raise AugfitError(
                f"{name} has the span {span!r}, which is not a (start, end) within its {len(text)} characters."
            )


def _is_valid_span(span: object, text_length: int) -> bool:
    if not isinstance(span, Sequence) or len(span) < 2:
        return False
    if not all(isinstance(offset, numbers.Integral) for offset in span[:2]):
        return False
    return bool(0 <= span[0] < span[1] <= text_length)
