"""Transforms that run a pretrained language model, in batches, and cache its output."""

import hashlib
import os
import random
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import JsonObject
from augfit.core.variant_cache import VariantCache
from augfit.text.hub_models import DEFAULT_MASKED_MODEL, DEFAULT_PARAPHRASE_MODEL, HubModel, embed_texts
from augfit.text.label_filter import LabelFilter
from augfit.text.masked_words import MaskedText, predict_words, sample_word
from augfit.text.paraphrasing import generate_paraphrases
from augfit.text.sentence import Text, get_text
from augfit.text.tokenized_text import SPACES, TokenizedText, TokenizerConfig
from augfit.text.transforms import TextStep, TextTransform, select_element
from augfit.utils.errors import AugfitError

MAX_VARIANTS = 64

# The context on each side of a mask. The characters fit in 512 tokens in any script.
_CONTEXT_TOKEN_COUNT = 60
_CONTEXT_CHARACTER_COUNT = 240
_EDITED_FRACTION = 0.15  # The fraction that BERT-like models are trained to predict at once.
_WORDS_PER_SEGMENT = 64  # A longer text is predicted in segments, which fit the model's length.
_MIN_SIMILARITY = 0.6  # Cosine similarity below which a variant is rejected as being about something else.

# Results depend on the key alone, so all transforms, folds and trials of a process share one cache.
_CACHE = VariantCache()


class ModelTransform(TextTransform):
    """The base class of the transforms that have a pretrained model."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        super().__init__()
        self.model = os.fspath(model)
        self.hub_model = HubModel(self.model)

    def parameters(self) -> JsonObject:
        return super().parameters() | {"model": self.model}

    @classmethod
    def from_arguments(cls, arguments: JsonObject) -> Self:
        transform = super().from_arguments(arguments)
        transform.hub_model = HubModel.from_policy_file(transform.model)
        return transform


class MaskedWord(ModelTransform):
    """Replace one word with one of the ten that a masked language model finds most probable there.

    It does not validate the label. `ContextualSubstitute` does.

    Args:
        model: A Hugging Face name or a directory, with safetensors weights.

    Example:
        >>> edited = af.text.MaskedWord()("He poured the tea.")
    """

    kind = "masked-word"

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MASKED_MODEL) -> None:
        super().__init__(model)

    def edit_texts(self, steps: Sequence[TextStep]) -> None:
        steps = [step for step in steps if step.text.word_indices]
        word_indices = [select_element(step.text.word_indices, step.random_values[0]) for step in steps]
        masked_texts = [_mask_word(step.text.tokens, index) for step, index in zip(steps, word_indices, strict=True)]
        predictions = _CACHE.get_or_compute_many(
            [(self.model, self.tokenizer_version, masked_text) for masked_text in masked_texts],
            lambda misses: predict_words(
                self.hub_model, [masked_texts[miss] for miss in misses], self.tokenizer_version
            ),
        )
        for step, index, [candidates] in zip(steps, word_indices, predictions, strict=True):
            if word := sample_word(candidates, step.text.tokens[index].lower(), step.random_values[1]):
                step.text.replace_word(index, word)


def _mask_word(tokens: list[str], index: int) -> MaskedText:
    before = "".join(tokens[max(0, index - _CONTEXT_TOKEN_COUNT) : index])
    after = "".join(tokens[index + 1 : index + 1 + _CONTEXT_TOKEN_COUNT])
    return before[-_CONTEXT_CHARACTER_COUNT:], after[:_CONTEXT_CHARACTER_COUNT]


class Variants(NamedTuple):
    """An item followed by its variants, with an embedding for each."""

    items: list[Text]
    embeddings: NDArray[np.float32]


class VariantTransform(ModelTransform):
    """The base class of the transforms that generate a few variants of each item once, and then draw among them.

    A variant is kept if its sentence embedding is close to the item's, and if the label filter, which `af.learn` and
    `Policy.fitted_to` fit on the training labels, assigns both to the same class.
    """

    state: LabelFilter | None

    def __init__(self, model: str | os.PathLike[str], variants: int) -> None:
        if type(variants) is not int or not 1 <= variants <= MAX_VARIANTS:
            raise AugfitError(f"variants must be an integer from 1 to {MAX_VARIANTS}, not {variants!r}.")
        super().__init__(model)
        self.variants = variants

    def parameters(self) -> JsonObject:
        return super().parameters() | {"variants": self.variants}

    def generate_variants(self, items: list[Text], seeds: list[int], config: TokenizerConfig) -> list[Text]:
        """Return one variant of each item, which depends only on the item and its seed."""
        raise NotImplementedError

    def select_variants(self, items: list[Text], random_values: list[float], config: TokenizerConfig) -> list[Text]:
        """Return an accepted variant of each item, or the item itself if it has none."""
        keys = [(self.kind, self.model, self.variants, config, repr(item)) for item in items]
        all_variants = _CACHE.get_or_compute_many(
            keys, lambda misses: self._compute_variants([items[miss] for miss in misses], config)
        )
        embeddings = np.concatenate([variants.embeddings for variants in all_variants])
        if isinstance(self.state, LabelFilter):
            classes = self.state.predict_classes(embeddings)
        else:
            classes = np.zeros(len(embeddings), np.intp)
        selected = []
        start = 0
        for variants, random_value in zip(all_variants, random_values, strict=True):
            item_classes = classes[start : start + len(variants.items)]
            start += len(variants.items)
            is_similar = variants.embeddings @ variants.embeddings[0] >= _MIN_SIMILARITY
            accepted_indices = np.flatnonzero(is_similar & (item_classes == item_classes[0]))[1:].tolist()
            selected.append(variants.items[select_element(accepted_indices or [0], random_value)])
        return selected

    def _compute_variants(self, items: list[Text], config: TokenizerConfig) -> list[Variants]:
        sources = [item for item in items for _ in range(self.variants)]
        seeds = [_derive_seed(item, index) for item in items for index in range(self.variants)]
        generated = self.generate_variants(sources, seeds, config)
        distinct_items = []
        for item_index, item in enumerate(items):
            variants = generated[item_index * self.variants : (item_index + 1) * self.variants]
            by_text = {get_text(variant): variant for variant in (item, *variants)}
            distinct_items.append(list(by_text.values()))
        embeddings = embed_texts([get_text(item) for group in distinct_items for item in group])
        split_indices = np.cumsum([len(group) for group in distinct_items[:-1]], dtype=np.intp)
        return list(map(Variants, distinct_items, np.split(embeddings, split_indices), strict=True))


def _derive_seed(item: Text, variant_index: int) -> int:
    content = f"{variant_index} {get_text(item)}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())


class ContextualSubstitute(VariantTransform):
    """Replace about 15% of the words with predictions of a masked language model.

    Args:
        model: A Hugging Face name or a directory, with safetensors weights.
        variants: The number of variants that are generated for each item.

    Example:
        >>> policy = af.learn(texts, labels, transforms=[af.text.ContextualSubstitute()])
    """

    kind = "contextual-substitute"

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MASKED_MODEL, variants: int = 4) -> None:
        super().__init__(model, variants)

    def generate_variants(self, items: list[Text], seeds: list[int], config: TokenizerConfig) -> list[Text]:
        texts = [TokenizedText(item, config) for item in items]
        segments: list[tuple[TokenizedText, list[int], random.Random]] = []
        masked_texts: list[MaskedText] = []
        for text, rng in zip(texts, map(random.Random, seeds), strict=True):
            for start in range(0, len(text.word_indices), _WORDS_PER_SEGMENT):
                word_indices = text.word_indices[start : start + _WORDS_PER_SEGMENT]
                eligible = [index for index in word_indices if self._is_eligible(text, index)]
                mask_count = min(len(eligible), max(1, round(_EDITED_FRACTION * len(word_indices))))
                if mask_count:
                    masked_indices = sorted(rng.sample(eligible, mask_count))
                    segments.append((text, masked_indices, rng))
                    masked_texts.append(self._mask_segment(text, word_indices, masked_indices))
        predictions = predict_words(self.hub_model, masked_texts, config.version)
        for (text, masked_indices, rng), segment_predictions in zip(segments, predictions, strict=True):
            for index, candidates in zip(masked_indices, segment_predictions, strict=True):
                if word := sample_word(candidates, text.tokens[index].lower(), rng.random()):
                    self._fill_mask(text, index, word)
        return [text.detokenize_text() for text in texts]

    def _mask_segment(self, text: TokenizedText, word_indices: list[int], masked_indices: list[int]) -> MaskedText:
        fragments = [text.tokens[word_indices[0] - 1][-_CONTEXT_CHARACTER_COUNT:]]
        for index in word_indices:
            if index in masked_indices:
                fragments.append(self._get_text_after_mask(text.tokens[index]))
            else:
                fragments[-1] += text.tokens[index]
            fragments[-1] += text.tokens[index + 1][:_CONTEXT_CHARACTER_COUNT]
        return tuple(fragments)

    def _is_eligible(self, text: TokenizedText, index: int) -> bool:
        return True

    def _get_text_after_mask(self, word: str) -> str:
        return ""

    def _fill_mask(self, text: TokenizedText, index: int, word: str) -> None:
        text.replace_word(index, word)


class ContextualInsert(ContextualSubstitute):
    """Insert predictions of a masked language model before about 15% of the words.

    Args:
        model: A Hugging Face name or a directory, with safetensors weights.
        variants: The number of variants that are generated for each item.

    Example:
        >>> policy = af.learn(texts, labels, transforms=[af.text.ContextualInsert()])
    """

    kind = "contextual-insert"

    def _is_eligible(self, text: TokenizedText, index: int) -> bool:
        return text.tokens[index - 1] in SPACES

    def _get_text_after_mask(self, word: str) -> str:
        return f" {word}"

    def _fill_mask(self, text: TokenizedText, index: int, word: str) -> None:
        if text.is_allowed(word):
            text.tokens[index] = f"{word} {text.tokens[index]}"


class Paraphrase(VariantTransform):
    """Rewrite the whole text with a local instruction-tuned model.

    A paraphrase is kept only if it has the item's entities, numbers, links, placeholders and protected words, as many
    negations, and as many question marks. A text of over 1,000 characters is left unchanged.

    Args:
        model: An encoder-decoder or chat model: a Hugging Face name or a directory, with safetensors weights.
        variants: The number of paraphrases that are generated for each item.

    Example:
        >>> transform = af.text.Paraphrase("HuggingFaceTB/SmolLM2-135M-Instruct", variants=2)
    """

    kind = "paraphrase"

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_PARAPHRASE_MODEL, variants: int = 4) -> None:
        super().__init__(model, variants)

    def generate_variants(self, items: list[Text], seeds: list[int], config: TokenizerConfig) -> list[Text]:
        return generate_paraphrases(self.hub_model, items, seeds, config.protected_phrases)
