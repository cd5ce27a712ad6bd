"""Applies step sequences to texts."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from augfit.core import keyed_rng
from augfit.core.executor import Executor
from augfit.core.modality import ItemHandler
from augfit.core.step_batch import SKIP, StepBatch
from augfit.core.transform import Transform
from augfit.core.types import Items
from augfit.text.contextual import VariantTransform
from augfit.text.sentence import Text
from augfit.text.tokenized_text import TOKENIZER_VERSION, TokenizedText, TokenizerConfig
from augfit.text.transforms import RANDOM_VALUES_PER_STEP, TextStep, TextTransform

_TEXT_CHUNK_SIZE = 1024


class TextExecutor(Executor):
    """Tokenizes each text once, runs each step on all the texts that drew it, and joins each text once."""

    def __init__(self, transforms: Sequence[Transform], items: ItemHandler, protected_phrases: tuple[str, ...]) -> None:
        super().__init__(transforms)
        self._items = items
        self._edits: dict[int, TextTransform] = {}
        self._generators: dict[int, VariantTransform] = {}
        versions = []
        for index, transform in enumerate(transforms):
            if isinstance(transform, TextTransform):
                versions.append(transform.tokenizer_version)
                if isinstance(transform, VariantTransform):
                    self._generators[index] = transform
                else:
                    self._edits[index] = transform
        self._config = TokenizerConfig(protected_phrases, max(versions, default=TOKENIZER_VERSION))

    def apply(self, X: Items, draw: StepBatch) -> Items:
        items: list[Text] = list(X)
        for start in range(0, len(items), _TEXT_CHUNK_SIZE):
            chunk = slice(start, start + _TEXT_CHUNK_SIZE)
            if self._generators:
                items[chunk] = self._select_variants(items[chunk], draw[chunk])
            items[chunk] = self._edit_texts(items[chunk], draw[chunk])
        return self._items.join_items(items, X)

    def _select_variants(self, items: list[Text], draw: StepBatch) -> list[Text]:
        """Apply each item's first generating step, before any edit, so that the model sees only original items."""
        is_generating = np.isin(draw.steps, list(self._generators))
        is_first = is_generating & (is_generating.cumsum(1) == 1)
        for transform_index, transform in self._generators.items():
            rows, columns = np.nonzero(is_first & (draw.steps == transform_index))
            if len(rows):
                random_values = keyed_rng.uniform(draw.keys[rows, columns], 1)[:, 0].tolist()
                variants = transform.select_variants([items[row] for row in rows], random_values, self._config)
                for row, variant in zip(rows, variants, strict=True):
                    items[row] = variant
        return items

    def _edit_texts(self, items: list[Text], draw: StepBatch) -> list[Text]:
        is_edited = (draw.steps != SKIP).any(1).tolist()
        texts = {row: TokenizedText(item, self._config) for row, item in enumerate(items) if is_edited[row]}
        random_values = keyed_rng.uniform(draw.keys.T, RANDOM_VALUES_PER_STEP).tolist()
        for column, transform_indices in enumerate(draw.steps.T.tolist()):
            rows_by_transform = defaultdict(list)
            for row, transform_index in enumerate(transform_indices):
                if transform_index in self._edits:
                    rows_by_transform[transform_index].append(row)
            for transform_index, rows in rows_by_transform.items():
                transform = self._edits[transform_index]
                magnitudes = [transform.magnitude] * len(rows)
                if transform.has_random_magnitude:
                    magnitudes = transform.sample_magnitudes(draw.keys[rows, column]).tolist()
                steps = [
                    TextStep(texts[row], magnitude, random_values[column][row])
                    for row, magnitude in zip(rows, magnitudes, strict=True)
                ]
                transform.edit_texts(steps)
        return [texts[row].detokenize_text() if row in texts else item for row, item in enumerate(items)]
