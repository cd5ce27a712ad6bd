"""Text for messages and reports."""

from collections.abc import Iterable

_MAX_NAME_COUNT = 10


def format_names(names: Iterable[object]) -> str:
    """Join the first few names, quoted where control characters or outer spaces would not show."""
    texts = [text if text.isprintable() and text == text.strip() else repr(text) for text in map(str, names)]
    remainder = f" and {len(texts) - _MAX_NAME_COUNT:,} more" if len(texts) > _MAX_NAME_COUNT else ""
    return ", ".join(texts[:_MAX_NAME_COUNT]) + remainder
