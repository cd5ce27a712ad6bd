"""Encodes texts for the built-in networks, as arrays of shape (items, tokens, features).

A token's features are a hash that selects a trained vector; whether it is in the first and in the second entity; its
distance from each; and its pretrained vector, if `vectors` is set. Padding is all zeros.
"""

import functools
import re
import zlib
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Items
from augfit.text.sentence import Text, get_spans, get_text
from augfit.text.word_vectors import VECTOR_SIZE, get_word_vector

BUCKET_COUNT = 2**14
MAX_TOKEN_COUNT = 128
HASH_FEATURE = 0
ENTITY_FEATURES = slice(1, 5)
VECTOR_FEATURES = slice(5, None)

_TOKEN = re.compile(r"[\u3040-\u9fff]|\w[\w\u0300-\u036f]*|[^\w\s]")  # Each kana or CJK character is a token.
_ENTITY_COUNT = 2
_DISTANCE_SCALE = 12  # Distances from an entity saturate beyond this many tokens.
_MIN_TOKEN_COUNT = 4
_LENGTH_QUANTILE = 0.9
_FIT_SAMPLE_SIZE = 256


@dataclass(frozen=True)
class TextEncoder:
    token_count: int
    vectors: str | None

    @classmethod
    def fit(cls, texts: list[Text], vectors: str | None, max_token_count: int | None) -> Self:
        stride = max(1, len(texts) // _FIT_SAMPLE_SIZE)
        lengths = [len(_TOKEN.findall(get_text(item))) for item in texts[::stride]]
        limit = min(max_token_count or MAX_TOKEN_COUNT, MAX_TOKEN_COUNT)
        return cls(int(np.clip(np.quantile(lengths, _LENGTH_QUANTILE), _MIN_TOKEN_COUNT, limit)), vectors)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        feature_count = ENTITY_FEATURES.stop + (VECTOR_SIZE if self.vectors else 0)
        encoded = np.zeros((len(batch), self.token_count, feature_count), np.float32)
        for row, item in zip(encoded, batch, strict=True):
            tokens, entity_ranges = self._select_tokens(item)
            features = row[: len(tokens)]
            features[:, HASH_FEATURE] = list(map(_hash_token, tokens))
            for entity_index, (first, last) in enumerate(entity_ranges):
                indices = np.arange(len(tokens))
                distances = indices - indices.clip(first, last)
                column = ENTITY_FEATURES.start + entity_index
                features[distances == 0, column] = 1
                features[:, column + _ENTITY_COUNT] = np.tanh(distances / _DISTANCE_SCALE)
            if self.vectors and tokens:
                features[:, VECTOR_FEATURES] = [get_word_vector(self.vectors, token) for token in tokens]
        return encoded

    def _select_tokens(self, item: Text) -> tuple[list[str], list[tuple[int, int]]]:
        """Return the tokens, centered on the entities of a long text, and each entity's first and last token."""
        text = get_text(item)
        tokens = _TOKEN.findall(text)
        ranges = [
            (len(_TOKEN.findall(text, 0, span[0])), len(_TOKEN.findall(text, 0, span[1])) - 1)
            for span in get_spans(item)[:_ENTITY_COUNT]
        ]
        center = (min(map(min, ranges)) + max(map(max, ranges))) // 2 if ranges else 0
        start = max(0, min(center - self.token_count // 2, len(tokens) - self.token_count))
        return tokens[start : start + self.token_count], [(first - start, last - start) for first, last in ranges]


@functools.lru_cache(2**17)
def _hash_token(token: str) -> float:
    """Return a bucket as a value in (0, 1], so that it weighs no more in a distance than the other features."""
    return (1 + zlib.crc32(token.lower().encode(errors="replace")) % BUCKET_COUNT) / BUCKET_COUNT
