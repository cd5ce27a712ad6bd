"""Frozen word vectors, from the embedding table of a safetensors checkpoint."""

import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from augfit.utils.errors import AugfitError, format_missing_dependency

if TYPE_CHECKING:
    from tokenizers import Tokenizer

VECTOR_SIZE = 128
# The suffixes of the input embeddings of BERT, GPT-2, T5, Llama, ModernBERT, GPT-NeoX, XLNet, XLM and Mamba.
_TABLE_SUFFIXES = (
    "word_embeddings.weight",
    "wte.weight",
    "shared.weight",
    "embed_tokens.weight",
    "tok_embeddings.weight",
    "embed_in.weight",
    "word_embedding.weight",
    "transformer.embeddings.weight",
    "backbone.embeddings.weight",
)


@functools.lru_cache(2**17)
def get_word_vector(model: str, word: str) -> NDArray[np.float32]:
    """Return the mean vector of the subwords of `word`."""
    tokenizer, table = _load_embeddings(model)
    token_ids = tokenizer.encode(word.encode(errors="replace").decode(), add_special_tokens=False).ids
    return np.asarray(table[token_ids or [0]].mean(0))


@functools.lru_cache(2)
def _load_embeddings(model: str) -> tuple[Tokenizer, NDArray[np.float32]]:
    """Return a model's tokenizer, and the principal components of its embedding table."""
    try:
        from safetensors import SafetensorError
        from tokenizers import Tokenizer

        tokenizer_path = _find_file(model, "tokenizer.json")
    except ModuleNotFoundError as error:
        raise AugfitError(format_missing_dependency("vectors=", error, "hub")) from error
    if tokenizer_path is None:
        raise AugfitError(f"vectors={model!r} is not a directory or a Hugging Face model with a tokenizer.json.")
    try:
        table = _read_table(model)
    except SafetensorError as error:
        raise AugfitError(f"vectors={model!r} has a damaged safetensors file: {error}") from error
    table = table - table.mean(0)
    _, eigenvectors = np.linalg.eigh(table.T @ table)
    table = table @ eigenvectors[:, -VECTOR_SIZE:]
    tokenizer = Tokenizer.from_file(str(tokenizer_path))
    tokenizer.no_padding()
    return tokenizer, np.pad(table / table.std(), ((0, 0), (0, VECTOR_SIZE - table.shape[1])))


def _read_table(model: str) -> NDArray[np.float32]:
    from safetensors import safe_open

    path = _find_file(model, "model.safetensors")
    if path is None and (index_path := _find_file(model, "model.safetensors.index.json")):
        shard_names = json.loads(index_path.read_bytes())["weight_map"]
        path = _find_file(model, Path(shard_names[_select_table_key(model, list(shard_names))]).name)
    if path is None:
        raise AugfitError(f"vectors={model!r} has no model.safetensors.")
    with safe_open(path, "pt") as weights:
        return np.asarray(weights.get_tensor(_select_table_key(model, weights.keys())).float())


def _select_table_key(model: str, keys: list[str]) -> str:
    for suffix in _TABLE_SUFFIXES:
        for key in keys:
            if key.endswith(suffix):
                return key
    raise AugfitError(f"vectors={model!r} has no embedding table: no key ends in one of {_TABLE_SUFFIXES}.")


def _find_file(model: str, file_name: str) -> Path | None:
    """Return the local path of a file of a directory or hub model, or None if it has no such file."""
    if Path(model).is_dir():
        path = Path(model, file_name)
        return path if path.is_file() else None
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, file_name))
    except errors.RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise AugfitError(f"vectors={model!r} is not a directory, and cannot be downloaded: {error}") from error
