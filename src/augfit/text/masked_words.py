"""Predicts whole words in context with a masked language model."""

import functools
from collections.abc import Sequence
from itertools import accumulate

from augfit.text.hub_models import HubModel, create_length_batches, load_pretrained, to_valid_unicode
from augfit.text.tokenized_text import WORD_PATTERNS
from augfit.utils.errors import AugfitError

type MaskedText = tuple[str, ...]
"""The fragments of a text before, between and after its masks."""
type Predictions = list[tuple[str, float]]
"""Lower-case words with their probabilities, most probable first."""

_CANDIDATE_COUNT = 10
_SPARE_CANDIDATE_COUNT = 2  # The masked word is excluded, and a cased model has it under two tokens.
_MAX_TOKEN_COUNT = 512


def predict_words(model: HubModel, texts: Sequence[MaskedText], tokenizer_version: int) -> list[list[Predictions]]:
    """Return, for each text, the predictions at each of its masks. Masks beyond the model's length get none."""
    tokenizer, network = load_pretrained(model, "masked")
    import torch

    mask = tokenizer.mask_token
    if not isinstance(mask, str):
        raise AugfitError(f"The tokenizer of the model {model.name!r} has no mask token.")
    token_ids, words = _find_whole_words(model, tokenizer_version)
    prompts = [to_valid_unicode(mask.join(fragment.replace(mask, " ") for fragment in text)) for text in texts]
    results: list[list[Predictions]] = [[[] for _ in text[1:]] for text in texts]
    for indices in create_length_batches([len(prompt) for prompt in prompts]):
        batch = [prompts[index] for index in indices]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=_MAX_TOKEN_COUNT, return_tensors="pt")
        is_mask = inputs["input_ids"] == tokenizer.mask_token_id
        with torch.no_grad():
            logits = network(**inputs).logits[is_mask][:, token_ids]
        top = logits.softmax(1).topk(min(_CANDIDATE_COUNT + _SPARE_CANDIDATE_COUNT, len(words)))
        rows = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        for index, mask_count in zip(indices, is_mask.sum(1).tolist(), strict=True):
            for mask_index in range(mask_count):
                word_indices, probabilities = next(rows)
                results[index][mask_index] = list(zip(map(words.__getitem__, word_indices), probabilities, strict=True))
    return results


def sample_word(predictions: Predictions, excluded_word: str, random_value: float) -> str | None:
    """Draw one of the ten most probable words other than `excluded_word`, in proportion to its probability."""
    candidates = [prediction for prediction in predictions if prediction[0] != excluded_word][:_CANDIDATE_COUNT]
    totals = list(accumulate(probability for _, probability in candidates))
    for (word, _), total in zip(candidates, totals, strict=True):
        if total >= random_value * totals[-1]:
            return word
    return None


@functools.lru_cache(4)
def _find_whole_words(model: HubModel, tokenizer_version: int) -> tuple[list[int], list[str]]:
    """Return the ids and lower-case spellings of the tokens that decode with a space before them."""
    tokenizer, _ = load_pretrained(model, "masked")
    prefix_ids = tokenizer.encode("a", add_special_tokens=False)
    decoded = tokenizer.batch_decode([[*prefix_ids, token_id] for token_id in range(len(tokenizer))])
    words = {}
    for token_id, text in enumerate(decoded):
        match text.lower().split():
            case [_, word] if word.isalpha() and WORD_PATTERNS[tokenizer_version].fullmatch(word):
                if word.isascii() or tokenizer_version > 1:
                    words[token_id] = word
    return list(words), list(words.values())
