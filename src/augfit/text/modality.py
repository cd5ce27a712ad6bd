"""Text as a modality."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.executor import Executor
from augfit.core.modality import Encoder, Modality
from augfit.core.modality_registry import check_keywords
from augfit.core.transform import Transform, fit_missing_state
from augfit.core.types import Item, Items, JsonObject, Keywords, LabelArray
from augfit.objects.catalog import EmptyCatalog
from augfit.objects.containers import SequenceItems
from augfit.objects.runtime import FunctionRuntime
from augfit.text.contextual import VariantTransform
from augfit.text.encoding import TextEncoder
from augfit.text.executor import TextExecutor
from augfit.text.label_filter import LabelFilter
from augfit.text.language_model import LanguageModel
from augfit.text.presets import preset
from augfit.text.sentence import Sentence, check_text, get_spans, get_text
from augfit.text.tokenized_text import TokenizerConfig
from augfit.text.transforms import CommonWords, Delete, DeleteRare, Reorder, Replace, Slip, TextTransform
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import nn

_CLUSTER_FEATURE_COUNT = 64
_PREVIEW_CHARACTER_COUNT = 400


@dataclass(frozen=True)
class TextFormat:
    """The keywords that describe texts."""

    protect: tuple[str, ...] = ()
    vectors: str | None = None

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> Self:
        check_keywords(keywords, ("protect", "vectors"), "text")
        protect = keywords.get("protect", ())
        if not isinstance(protect, list | tuple) or not all(isinstance(phrase, str) and phrase for phrase in protect):
            raise AugfitError(f"protect must be a list of words or phrases, not {protect!r}.")
        vectors = keywords.get("vectors")
        if not isinstance(vectors, str | os.PathLike | None):
            raise AugfitError(f"vectors must be a Hugging Face name or a directory, not {vectors!r}.")
        return cls(tuple(protect), None if vectors is None else os.fspath(vectors))


class TextItems(SequenceItems):
    def check_batch(self, X: Items) -> None:
        if isinstance(X, str):
            raise AugfitError("X is one string, not a batch of texts.")
        for index, item in enumerate(X):
            check_text(item, f"Item {index}")

    def check_item(self, item: Item) -> None:
        check_text(item, "The text")


@dataclass(frozen=True)
class TextRuntime(FunctionRuntime):
    text_format: TextFormat

    def create_executor(self, transforms: Sequence[Transform]) -> Executor:
        return TextExecutor(transforms, TextItems(), self.text_format.protect)

    def validate_output(self, output: Item, item: Item) -> Item:
        expected_type = Sentence if isinstance(item, Sentence) else str
        if not isinstance(output, expected_type):
            raise AugfitError(f"{type(output).__name__} in place of {expected_type.__name__}")
        check_text(output, "a text that")
        return output


@dataclass(frozen=True)
class TextCatalog(EmptyCatalog):
    text_format: TextFormat

    def create_transform(self, parameters: JsonObject) -> Transform:
        return TextTransform.from_config(parameters)

    def load_state(self, state: JsonObject) -> object:
        if "common_words" in state:
            return CommonWords(**state)
        return LabelFilter(**state) if "projection" in state else LanguageModel(**state)

    def get_default_transforms(self, X: Items, y: LabelArray | None) -> list[Transform]:
        if any(map(get_spans, X)):
            return [*preset("relations"), Delete(), Reorder(), Slip()]
        return preset("sentences")

    def fit_state(
        self, transforms: Sequence[Transform], X: Items, labels: LabelArray | None = None
    ) -> Sequence[Transform]:
        items = list(X)
        protect = self.text_format.protect
        fitted = fit_missing_state(transforms, Replace, lambda: LanguageModel.fit(items, protect=protect))
        fitted = fit_missing_state(fitted, DeleteRare, lambda: CommonWords.fit(items, TokenizerConfig(protect)))
        if labels is None:
            return fitted
        return fit_missing_state(fitted, VariantTransform, lambda: LabelFilter.fit(list(map(get_text, items)), labels))


@dataclass(frozen=True)
class TextFeatures:
    text_format: TextFormat

    def create_encoder(self, X: Items, size: int | None = None) -> Encoder:
        return TextEncoder.fit(list(X), self.text_format.vectors, size)

    def load_encoder(self, state: JsonObject) -> Encoder:
        return TextEncoder(**state)

    def compute_fingerprint(self, item: Item) -> int:
        # The spans are left out, so that all entity pairs of one sentence stay on one side of a split.
        return _compute_checksum(get_text(item))

    def extract_cluster_features(self, X: Items) -> NDArray[np.float64]:
        """Return the fraction of each text's words in each hash bucket."""
        features = np.empty((len(X), _CLUSTER_FEATURE_COUNT))
        for row, item in zip(features, X, strict=True):
            buckets = [_compute_checksum(word) % len(row) for word in str(item).lower().split()] or [0]
            row[:] = np.bincount(buckets, minlength=len(row)) / len(buckets)
        return features


def _compute_checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


class TextNetworks:
    def create_network(self, name: str, shape: tuple[int, ...], output_count: int) -> nn.Module:
        from augfit.text.networks import create_network

        return create_network(name, shape, output_count)


class TextPreviewer:
    def create_preview(self, item: Item) -> str:
        return str(item)[:_PREVIEW_CHARACTER_COUNT]

    def create_copy_preview(self, copy: Item, original: Item) -> str:
        return self.create_preview(copy)


def create_modality(keywords: Keywords) -> Modality:
    text_format = TextFormat.from_keywords(keywords)
    return Modality(
        name="text",
        keywords=dict(keywords),
        items=TextItems(),
        runtime=TextRuntime(text_format),
        catalog=TextCatalog(text_format),
        features=TextFeatures(text_format),
        networks=TextNetworks(),
        previewer=TextPreviewer(),
        is_distortion_tolerant=False,
    )


def matches_input(X: Items) -> bool:
    return not hasattr(X, "columns") and isinstance(next(iter(X)), str | Sentence)
