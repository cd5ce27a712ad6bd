"""Finds the files of a pretrained model, in a local directory or on the Hugging Face Hub."""

import sys
from contextlib import nullcontext
from pathlib import Path

from augfit.utils.errors import AugfitError

# No pickle and no Python file is ever downloaded.
_CONFIG_PATTERNS = ["*.json", "vocab.txt", "merges.txt", "*.model", "chat_template.jinja"]
_WEIGHT_PATTERNS = ["model.safetensors", "model-*-of-*.safetensors"]


class ModelNotFoundError(AugfitError):
    """A name is neither a directory nor a repository that can be reached."""


def find_model_directory(name: str, *, with_weights: bool, allows_download: bool = True) -> Path:
    """Return the directory `name`, or else a cached download of the repository `name`."""
    if name and Path(name).is_dir():
        return Path(name).resolve()
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    try:
        with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            patterns = _CONFIG_PATTERNS + (_WEIGHT_PATTERNS if with_weights else [])
            return Path(
                snapshot_download(
                    name, allow_patterns=patterns, ignore_patterns=["*/*"], local_files_only=not allows_download
                )
            )
    except (OSError, HFValidationError) as error:
        cause = "cannot be downloaded from the Hugging Face Hub" if allows_download else "is not in the cache"
        raise ModelNotFoundError(f"{name!r} is no directory, and {cause} ({type(error).__name__}).") from error
