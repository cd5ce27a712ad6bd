"""Resolves the `model=` argument to a `ModelSpec`."""

import json
import os
import sys
from numbers import Integral
from pathlib import Path

from torch import nn

import augfit.models.sources  # noqa: F401  (registers the backbone types)
from augfit.models.backbone import BACKBONE_TYPES, CONFIG_FILE_NAME, Backbone
from augfit.models.builtin import BUILTIN_NAMES, BuiltinModel
from augfit.models.pretrained import create_pretrained_model
from augfit.models.runtime import seed_torch
from augfit.models.spec import ModelSpec
from augfit.models.user import ModuleFactory, UserModel
from augfit.utils.errors import AugfitError, format_missing_dependency
from augfit.utils.hub import ModelNotFoundError, find_model_directory

type ModelArgument = str | os.PathLike[str] | nn.Module | ModuleFactory | ModelSpec

MAX_INPUT_SIZE = 2**14


def create_model(model: ModelArgument = "small", size: int | None = None) -> ModelSpec:
    """Resolve a model, downloading its weights if they are not cached.

    Args:
        model: a built-in name, a timm or Hugging Face name, a directory with `config.json` and safetensors weights,
            a torch module, or a function from the number of outputs to a new module.
        size: overrides the model's input size: the shorter side of images, or the number of tokens.

    Returns:
        The model's description. A timm or transformers module brings its preprocessing, as its name would.

    Example:
        >>> create_model("small").is_pretrained
        False
    """
    if size is not None and not (isinstance(size, Integral) and 1 <= size <= MAX_INPUT_SIZE):
        raise AugfitError(f"size must be an integer from 1 to {MAX_INPUT_SIZE}, not {size!r}.")
    if isinstance(model, ModelSpec):
        spec = model
    elif isinstance(model, str) and model in BUILTIN_NAMES:
        spec = BuiltinModel(name=model)
    elif isinstance(model, str | os.PathLike):
        spec = _resolve_name(os.fspath(model))
    elif callable(model):
        spec = _resolve_module(model)
    else:
        raise AugfitError(
            f"model must be a name, a directory, a torch module or a function that creates one, "
            f"not {type(model).__name__}."
        )
    return spec if size is None else spec.with_input_size(int(size))


def _resolve_name(name: str) -> ModelSpec:
    unknown_message = f"Unknown model {name!r}. The built-in models are {', '.join(BUILTIN_NAMES[:-1])}."
    try:
        # Layers that a checkpoint lacks are initialized at random.
        with seed_torch(0):
            return create_pretrained_model(name, _load_backbone(name))
    except ModuleNotFoundError as error:
        raise AugfitError(f"{unknown_message} {format_missing_dependency('Any other', error, 'hub')}") from error
    except ModelNotFoundError as error:
        raise AugfitError(f"{unknown_message} {error}") from error
    except AugfitError:
        raise
    except Exception as error:  # The libraries raise many types, and plain Exception, for damaged files.
        raise AugfitError(f"Cannot load the model {name!r}: {type(error).__name__}: {error}") from error


def _load_backbone(name: str) -> Backbone:
    location = name.removeprefix("hf-hub:")
    if "/" not in location and not Path(location).is_dir():
        repositories = (backbone_type.find_repository(location) for backbone_type in BACKBONE_TYPES.values())
        location = next(filter(None, repositories), location)
    directory = find_model_directory(location, with_weights=True)
    if not (directory / CONFIG_FILE_NAME).is_file() or not any(directory.glob("model*.safetensors")):
        raise AugfitError(f"{name} must hold {CONFIG_FILE_NAME} and model.safetensors. Pickled weights are not read.")
    config = json.loads((directory / CONFIG_FILE_NAME).read_bytes())
    for backbone_type in BACKBONE_TYPES.values():
        if backbone_type.matches_config(config):
            return backbone_type.from_directory(directory, load_weights=True)
    raise AugfitError(f"The {CONFIG_FILE_NAME} of {name} describes no model of {' or '.join(BACKBONE_TYPES)}.")


def _resolve_module(model: nn.Module | ModuleFactory) -> ModelSpec:
    module = model if isinstance(model, nn.Module) else _try_factory(model)
    if module is not None:
        for backbone_type in BACKBONE_TYPES.values():
            if (backbone := backbone_type.from_module(module)) is not None:
                return create_pretrained_model(type(module).__name__, backbone)
    return UserModel(name=getattr(model, "__name__", type(model).__name__), source=model)


def _try_factory(factory: ModuleFactory) -> nn.Module | None:
    """Return a module of `factory` if it may be another library's, whose preprocessing decides how data is loaded."""
    if not BACKBONE_TYPES.keys() & sys.modules.keys():
        return None
    try:
        with seed_torch(0):
            return factory(2)
    except Exception:  # The training calls it again with the true number of outputs, and shows any error.
        return None
