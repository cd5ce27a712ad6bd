"""Loads transformers models and tokenizers from a directory, without running any code or pickle from it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR
from pathlib import Path
from typing import Any

from augfit.utils.errors import AugfitError

# Through these keys, a config names code or compiled kernels for transformers to download and run.
_CODE_KEY_SUFFIXES = ("auto_map", "custom_pipelines", "implementation", "implementation_internal")


def load_config(directory: Path) -> Any:
    from transformers import CONFIG_MAPPING, CONFIG_NAME

    values = json.loads((directory / CONFIG_NAME).read_bytes(), object_hook=_drop_code_keys)
    if (model_type := values.get("model_type")) not in CONFIG_MAPPING:
        raise AugfitError(f"transformers has no model type {model_type!r}, and remote code is never run.")
    return CONFIG_MAPPING[model_type].from_dict(values)


def load_network(auto_class: Any, directory: Path, config: Any) -> Any:
    """Return the float32 network. Weights that the checkpoint lacks are initialized from torch's global generator."""
    with _silence_transformers():
        return auto_class.from_pretrained(
            directory, config=config, dtype="float32", use_safetensors=True, trust_remote_code=False
        )


def load_tokenizer(directory: Path, config: Any) -> Any:
    from transformers import AutoTokenizer

    with _silence_transformers():
        return AutoTokenizer.from_pretrained(directory, config=config, trust_remote_code=False)


def _drop_code_keys(values: dict[str, object]) -> dict[str, object]:
    if values.get("quantization_config"):
        raise AugfitError("The model's config has a quantization_config. Use its unquantized weights instead.")
    return {key: value for key, value in values.items() if not key.endswith(_CODE_KEY_SUFFIXES)}


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Hide the progress bar, and the report about the checkpoint's own head, which may go unused."""
    from transformers.utils import logging

    verbosity, shows_progress = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_progress:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
