"""Loads the pretrained models that text transforms use, without running any code or pickle that they contain."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from augfit.utils.errors import AugfitError, format_missing_dependency
from augfit.utils.hub import find_model_directory
from augfit.utils.transformers_loading import load_config, load_network, load_tokenizer

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

DEFAULT_MASKED_MODEL = "distilbert/distilbert-base-uncased"
DEFAULT_PARAPHRASE_MODEL = "google/flan-t5-small"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
INFERENCE_BATCH_SIZE = 32
_MAX_EMBEDDED_TOKENS = 256  # The length that the embedding model was trained on.


@dataclass(frozen=True)
class HubModel:
    """A Hugging Face model name or a local directory."""

    name: str
    allows_download: bool = True

    @classmethod
    def from_policy_file(cls, name: object) -> HubModel:
        """Return a model that is downloaded only if it is a default, because a policy file is untrusted input."""
        if not isinstance(name, str):
            raise AugfitError(f"model must be a name or a directory, not {name!r}.")
        return cls(name, allows_download=name in (DEFAULT_MASKED_MODEL, DEFAULT_PARAPHRASE_MODEL))


@functools.lru_cache(4)
def load_pretrained(
    model: HubModel, head: Literal["embedding", "masked", "generative"]
) -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    """Return a model's tokenizer, and its network in evaluation mode on the CPU."""
    try:
        import torch
        import transformers
    except ModuleNotFoundError as error:
        raise AugfitError(format_missing_dependency(f"The model {model.name!r}", error, "hub")) from error
    try:
        directory = find_model_directory(model.name, with_weights=True, allows_download=model.allows_download)
        config = load_config(directory)
        network_class = {
            "embedding": transformers.AutoModel,
            "masked": transformers.AutoModelForMaskedLM,
            "generative": transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM,
        }[head]
        # Weights that the checkpoint lacks are initialized at random, which must not advance the user's generator.
        with torch.random.fork_rng([]):
            network = load_network(network_class, directory, config)
        tokenizer = load_tokenizer(directory, config)
    except (OSError, ValueError) as error:
        hint = "" if model.allows_download else " A model that a policy file names must be downloaded first."
        cause = str(error).partition("\n")[0]
        raise AugfitError(f"Cannot load the model {model.name!r}: {cause}{hint}") from error
    return tokenizer, network.eval()


def embed_texts(texts: list[str]) -> NDArray[np.float32]:
    """Return a sentence embedding of unit length for each text."""
    tokenizer, network = load_pretrained(HubModel(EMBEDDING_MODEL), "embedding")
    import torch

    embeddings = np.empty((len(texts), network.config.hidden_size), np.float32)
    for indices in create_length_batches([len(text) for text in texts]):
        batch = [to_valid_unicode(texts[index]) for index in indices]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=_MAX_EMBEDDED_TOKENS, return_tensors="pt")
        with torch.no_grad():
            states = network(**inputs).last_hidden_state
        pooled = (states * inputs["attention_mask"][:, :, None]).sum(1)
        embeddings[indices] = torch.nn.functional.normalize(pooled.float()).numpy()
    return embeddings


def create_length_batches(lengths: list[int]) -> list[list[int]]:
    """Return batches of indices of similar length, which need little padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[start : start + INFERENCE_BATCH_SIZE] for start in range(0, len(order), INFERENCE_BATCH_SIZE)]


def to_valid_unicode(text: str) -> str:
    """Return `text` without lone surrogates, which tokenizers reject."""
    return text.encode(errors="replace").decode()
