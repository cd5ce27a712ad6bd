"""Samples paraphrases from an instruction-tuned model, and checks what they must keep."""

import re
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from augfit.text.hub_models import HubModel, create_length_batches, load_pretrained, to_valid_unicode
from augfit.text.negations import count_negations
from augfit.text.sentence import Sentence, Text, get_text
from augfit.text.tokenized_text import find_protected_spans
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import Tensor

MAX_PARAPHRASED_CHARACTERS = 1000  # Small models summarize or truncate longer texts.

_INSTRUCTION = "Paraphrase this sentence: "
# Without examples, a small chat model answers the text instead of rewriting it.
_CHAT_EXAMPLES = {
    "Where can I buy a ticket?": "Where are tickets sold?",
    "The trip took two hours.": "It was a two-hour journey.",
}
_TEMPERATURE = 0.8
_TOP_K = 20
# A paraphrase may have this many characters for each of the source's. Longer ones have added content.
_MIN_LENGTH_RATIO = 0.5
_MAX_LENGTH_RATIO = 2
_INVARIANT = re.compile(r"\d+|\?|[@#]\w+")  # Numbers, question marks, handles and hashtags.


class SeededSampler:
    """A logits processor that makes greedy decoding sample (the Gumbel-max trick), with one generator for each row.

    A text's paraphrase then does not depend on the rest of its batch, and torch's global generator is not used.
    """

    def __init__(self, seeds: list[int]) -> None:
        self._generators = [np.random.default_rng(seed) for seed in seeds]

    # transformers evaluates these annotations, and torch is imported for type checking only.
    def __call__(self, input_ids: "Tensor", scores: "Tensor") -> "Tensor":  # noqa: UP037
        top = scores.topk(min(_TOP_K, scores.shape[1]))
        noise = np.array([generator.gumbel(size=top.values.shape[1]) for generator in self._generators])
        perturbed = top.values / _TEMPERATURE + scores.new_tensor(noise)
        return scores.new_full(scores.shape, -np.inf).scatter(1, top.indices, perturbed)


def generate_paraphrases(
    model: HubModel, items: list[Text], seeds: list[int], protected_phrases: tuple[str, ...]
) -> list[Text]:
    """Return a paraphrase of each item, or the item itself where the sampled one is rejected."""
    texts = [get_text(item) for item in items]
    eligible = [index for index, text in enumerate(texts) if text.strip() and len(text) <= MAX_PARAPHRASED_CHARACTERS]
    results = list(items)
    for batch in create_length_batches([len(texts[index]) for index in eligible]):
        indices = [eligible[index] for index in batch]
        outputs = _sample_outputs(model, [texts[index] for index in indices], [seeds[index] for index in indices])
        for index, output in zip(indices, outputs, strict=True):
            results[index] = accept_paraphrase(items[index], output, protected_phrases)
    return results


def accept_paraphrase(item: Text, paraphrase: str, protected_phrases: tuple[str, ...]) -> Text:
    """Return `paraphrase` in the type of `item`, or `item` if it changes something that it must keep."""
    text = get_text(item)
    is_faithful = (
        _MIN_LENGTH_RATIO * len(text) <= len(paraphrase) <= _MAX_LENGTH_RATIO * len(text)
        and count_negations(paraphrase) == count_negations(text)
        and _count_invariants(paraphrase, protected_phrases) == _count_invariants(text, protected_phrases)
    )
    if not is_faithful:
        return item
    if not isinstance(item, Sentence):
        return paraphrase
    spans = []
    for start, end, *fields in item.spans:
        pattern = re.compile(rf"(?<!\w){re.escape(text[start:end])}(?!\w)")
        matches = list(pattern.finditer(paraphrase))
        if len(matches) != 1 or len(pattern.findall(text)) != 1:  # The entity is missing or ambiguous.
            return item
        spans.append((*matches[0].span(), *fields))
    return replace(item, text=paraphrase, spans=spans if isinstance(item.spans, list) else tuple(spans))


def _count_invariants(text: str, protected_phrases: tuple[str, ...]) -> Counter[str]:
    protected = [text[start:end] for start, end in find_protected_spans(text, protected_phrases)]
    return Counter(protected + _INVARIANT.findall(text))


def _sample_outputs(model: HubModel, texts: list[str], seeds: list[int]) -> list[str]:
    """Return the model's reply for each text, or the empty string where it does not finish."""
    tokenizer, network = load_pretrained(model, "generative")
    import transformers

    texts = list(map(to_valid_unicode, texts))
    is_chat = not network.config.is_encoder_decoder
    if is_chat and not tokenizer.chat_template:
        raise AugfitError(f"Paraphrase needs an encoder-decoder model or a chat template. {model.name!r} has neither.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    prompts = [_INSTRUCTION + text for text in texts]
    if is_chat:
        prompts = [
            str(tokenizer.apply_chat_template(_create_chat(prompt), add_generation_prompt=True, tokenize=False))
            for prompt in prompts
        ]
    padding_side = "left" if is_chat else "right"
    inputs = tokenizer(
        prompts, padding=True, padding_side=padding_side, add_special_tokens=not is_chat, return_tensors="pt"
    )
    token_limits = [_MAX_LENGTH_RATIO * len(tokenizer.tokenize(text)) + 1 for text in texts]
    # The checkpoint's own generation settings are replaced: some select decoding methods that run remote code.
    defaults = network.generation_config
    network.generation_config = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
        bos_token_id=defaults.bos_token_id,
        eos_token_id=defaults.eos_token_id,
        decoder_start_token_id=defaults.decoder_start_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    sequences = network.generate(  # type: ignore[operator]
        input_ids=inputs["input_ids"],
        attention_mask=inputs["attention_mask"],
        max_new_tokens=max(token_limits),
        logits_processor=transformers.LogitsProcessorList([SeededSampler(seeds)]),
    )
    prompt_length = inputs["input_ids"].shape[1] if is_chat else 1
    end_ids = set(np.ravel(defaults.eos_token_id).tolist())
    outputs = []
    for token_ids, token_limit in zip(sequences[:, prompt_length:].tolist(), token_limits, strict=True):
        is_finished = not end_ids.isdisjoint(token_ids[:token_limit])
        outputs.append(str(tokenizer.decode(token_ids, skip_special_tokens=True)).strip() if is_finished else "")
    return outputs


def _create_chat(prompt: str) -> list[dict[str, str]]:
    messages = []
    for text, paraphrase in _CHAT_EXAMPLES.items():
        messages.append({"role": "user", "content": _INSTRUCTION + text})
        messages.append({"role": "assistant", "content": paraphrase})
    return [*messages, {"role": "user", "content": prompt}]
