"""Splits a text into editable words and the gaps between them, so that an edit changes nothing else."""

import functools
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

from augfit.text.negations import NEGATIONS, find_contraction_spans, is_negation
from augfit.text.sentence import Sentence, Text, get_spans, get_text

type Region = Literal["anywhere", "left", "between", "right"]
"""A part of a sentence, relative to its entities."""

TOKENIZER_VERSION = 2
"""Version 1, which version 1 policy files use, edits negations and knows fewer letters."""
SPACES = frozenset(" \u00a0\u2009\u202f")  # Text copied from web pages and documents has no-break and thin spaces.
COMBINING_MARKS = "\u0300-\u036f"

_VERSION_1_LETTERS = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f"
# IPA Extensions (African alphabets), and Latin Extended Additional (Vietnamese), C and D.
_LETTERS = _VERSION_1_LETTERS + "\u0250-\u02af\u1e00-\u1eff\u2c60-\u2c7f\ua722-\ua7ff"
_IDENTIFIER_CHARACTERS = rf"\w{COMBINING_MARKS}/\\@#$%=&~"  # Letters next to one of these are not a word.
_MAX_COMPOUND_LENGTH = 32  # Without a bound, a long hyphenated run is rescanned from each of its components.

# Placeholders, markup, code, links, email addresses and file names. No alternative scans past the start of another
# match of its own kind, so the search is linear.
_LITERAL = re.compile(
    r"""
    (?:(?<![\w.+'-])|(?=[{<\[`%]))
    (?: \{\{(?:(?!\{\{).)*?\}\} | \{[^{}\n]*\} | <[^<>\n]*> | \[[^\[\]\s]*\] | `[^`\n]*` | %\([^()\s]*\)\w
      | -[lLrR][rRsScC][bB]- | (?:[A-Za-z][\w+]*+://|www\.|mailto:)\S+ | [\w.+'-]++@\S+ | [\w-]++\.[\w-]{2}\S*
    )""",
    re.VERBOSE,
)
_LITERAL_HINT = re.compile(r"[{<\[`%@]|\.\w|:\S|-\w\w\w-")  # A cheaper test that every literal passes.


def _compile_word_pattern(letter_run: str) -> re.Pattern[str]:
    compound = rf"{letter_run}(?:['\u2019-]{letter_run}){{0,{_MAX_COMPOUND_LENGTH}}}+(?!['\u2019-]{letter_run})"
    return re.compile(rf"(?<![{_IDENTIFIER_CHARACTERS}])({compound})(?![{_IDENTIFIER_CHARACTERS}])")


WORD_PATTERNS = {
    1: _compile_word_pattern(f"[{_VERSION_1_LETTERS}]++"),
    TOKENIZER_VERSION: _compile_word_pattern(f"[{_LETTERS}][{_LETTERS}{COMBINING_MARKS}]*+"),
}


@dataclass(frozen=True)
class TokenizerConfig:
    protected_phrases: tuple[str, ...] = ()
    version: int = TOKENIZER_VERSION

    @property
    def protects_negations(self) -> bool:
        return self.version > 1


def find_protected_spans(text: str, protected_phrases: tuple[str, ...]) -> list[tuple[int, int]]:
    """Return the character spans of links, placeholders, other literals and `protected_phrases`."""
    patterns = [_LITERAL] if _LITERAL_HINT.search(text) else []
    if protected_phrases:
        patterns.append(_compile_phrase_pattern(protected_phrases))
    return [match.span() for pattern in patterns for match in pattern.finditer(text)]


class TokenizedText:
    """A text while it is edited.

    Attributes:
        tokens: Alternating gaps and words, starting and ending with a gap. Entities, literals and negations are part
            of the gaps. A deleted word is the empty string.
        word_indices: The indices in `tokens` of the words that have not been deleted.
    """

    def __init__(self, item: Text, config: TokenizerConfig) -> None:
        self._item = item
        self._config = config
        text = get_text(item)
        entity_spans = [(span[0], span[1]) for span in get_spans(item)]
        protected_spans = entity_spans + find_protected_spans(text, config.protected_phrases)
        tokens = WORD_PATTERNS[config.version].split(text)
        protected_indices: set[int] = set()
        if config.protects_negations:
            protected_spans += find_contraction_spans(text)
            protected_indices = _find_negation_indices(tokens)
        if protected_spans:
            protected_indices |= _find_overlapping_indices(tokens, protected_spans)
        self.tokens = _merge_into_gaps(tokens, protected_indices) if protected_indices else tokens
        self.word_indices = list(range(1, len(self.tokens), 2))
        # An entity lies within one gap, so that gap's index and an offset in it locate the entity after any edit.
        self._entity_gap_indices: list[int] = []
        self._entity_offsets: list[int] = []
        if entity_spans:
            starts = self._compute_token_starts()
            for start, _ in entity_spans:
                gap_index = bisect_right(starts, start) - 1
                self._entity_gap_indices.append(gap_index)
                self._entity_offsets.append(start - starts[gap_index])

    def get_word_indices(self, region: Region) -> list[int]:
        if region == "anywhere":
            return self.word_indices
        if not self._entity_gap_indices:
            return []
        first_gap, last_gap = min(self._entity_gap_indices), max(self._entity_gap_indices)
        bounds = {"left": (0, first_gap), "between": (first_gap, last_gap), "right": (last_gap, len(self.tokens))}
        low, high = bounds[region]
        return [index for index in self.word_indices if low < index < high]

    def get_context(self, index: int, word_count: int) -> tuple[str, ...]:
        """Return up to `word_count` preceding words in lower case. "" marks a gap that is not just whitespace."""
        context: tuple[str, ...] = ()
        while len(context) < word_count:
            if index < 2 or self.tokens[index - 1].strip():
                return ("", *context)
            index -= 2
            if self.tokens[index]:
                context = (self.tokens[index].lower(), *context)
        return context

    def is_allowed(self, word: str) -> bool:
        """Return whether an edit may introduce `word`."""
        return not (self._config.protects_negations and is_negation(word))

    def replace_word(self, index: int, word: str) -> None:
        """Replace the word at `index` with the lower-case `word`, in the letter case of the old one."""
        if not self.is_allowed(word):
            return
        old_word = self.tokens[index]
        if old_word.isupper() and len(old_word) > 1:
            word = word.upper()
        elif old_word[0].isupper():
            word = word.capitalize()
        self.tokens[index] = word

    def can_delete_word(self, index: int) -> bool:
        """Return whether the word follows a single space that is not part of an entity."""
        return self.tokens[index - 1] in SPACES and index - 1 not in self._entity_gap_indices

    def delete_words(self, indices: set[int]) -> None:
        """Delete each word together with the space before it."""
        for index in indices:
            self.tokens[index - 1] = ""
            self.tokens[index] = ""
        self.word_indices = [index for index in self.word_indices if index not in indices]

    def detokenize_text(self) -> Text:
        """Return the edited item, with its entity spans at their new offsets."""
        text = "".join(self.tokens)
        if not isinstance(self._item, Sentence):
            return text
        starts = self._compute_token_starts()
        spans = []
        for span, gap_index, offset in zip(
            self._item.spans, self._entity_gap_indices, self._entity_offsets, strict=True
        ):
            start = starts[gap_index] + offset
            spans.append((start, start + span[1] - span[0], *span[2:]))
        return replace(self._item, text=text, spans=spans if isinstance(self._item.spans, list) else tuple(spans))

    def _compute_token_starts(self) -> list[int]:
        return list(accumulate(map(len, self.tokens), initial=0))


def _find_negation_indices(tokens: list[str]) -> set[int]:
    words = tokens[1::2]
    letters = "".join(words)
    is_plain = letters.isascii() and letters.isalpha()
    if is_plain and NEGATIONS.isdisjoint(map(str.lower, words)):  # The usual case, without a Python-level loop.
        return set()
    return {index for index in range(1, len(tokens), 2) if is_negation(tokens[index])}


def _find_overlapping_indices(tokens: list[str], spans: list[tuple[int, int]]) -> set[int]:
    token_ends = list(accumulate(map(len, tokens)))
    indices: set[int] = set()
    for start, end in spans:
        indices.update(range(bisect_right(token_ends, start), bisect_right(token_ends, end - 1) + 1))
    return indices


def _merge_into_gaps(tokens: list[str], protected_indices: set[int]) -> list[str]:
    """Return `tokens` with each word at one of `protected_indices` joined to the gaps around it."""
    merged: list[str] = []
    gap_start = 0
    for index in range(1, len(tokens), 2):
        if index not in protected_indices:
            merged += "".join(tokens[gap_start:index]), tokens[index]
            gap_start = index + 1
    return [*merged, "".join(tokens[gap_start:])]


@functools.lru_cache(16)
def _compile_phrase_pattern(phrases: tuple[str, ...]) -> re.Pattern[str]:
    alternatives = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?:{alternatives})(?!\w)", re.IGNORECASE)
