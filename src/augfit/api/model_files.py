"""The directory that holds a trained model: JSON and safetensors files, with no code and no pickle."""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from augfit.core.modality import Encoder, Modality
from augfit.core.modality_registry import create_modality
from augfit.core.policy import Policy, load
from augfit.core.transform import FunctionTransform
from augfit.core.types import JsonObject, Keywords, TransformLike
from augfit.data.function_encoder import FeatureFunction, FunctionEncoder
from augfit.integrations.preprocessing import load_preprocessing
from augfit.models.architecture import USER_SOURCE, rebuild_module
from augfit.models.backbone import CONFIG_FILE_NAME
from augfit.models.pretrained_network import PretrainedNetwork
from augfit.models.runtime import seed_torch
from augfit.models.token_encoder import TokenEncoder
from augfit.models.user import ModuleFactory, create_user_module
from augfit.tasks import Task, load_task
from augfit.training.pipelines import PipelineEncoder
from augfit.training.trained_model import UnlabeledCheck
from augfit.utils.atomic import PARTIAL_PREFIX
from augfit.utils.errors import AugfitError, format_missing_dependency

FORMAT = "augfit-model"
VERSION = 1

MANIFEST_NAME = "model.json"
_WEIGHTS_NAME = "weights.safetensors"
_ENCODER_NAME = "encoder.json"
_POLICY_NAME = "policy.json"
_INVARIANCES_NAME = "invariances.json"
_FILE_NAMES = (_WEIGHTS_NAME, _ENCODER_NAME, _POLICY_NAME, _INVARIANCES_NAME, CONFIG_FILE_NAME)


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    """Everything that a trained model needs to predict."""

    module: nn.Module
    device: torch.device
    architecture: JsonObject
    task: Task
    modality_name: str
    keywords: Keywords
    """The format of the training data."""
    encode: Encoder
    """From items in that format to the module's input."""
    input_shape: tuple[int, ...]
    policy: Policy | None
    invariances: Policy | None
    unlabeled_check: UnlabeledCheck | None
    columns: JsonObject = field(default_factory=dict)
    """The columns of the table that the model was trained on, for reading another."""

    @property
    def is_image_network(self) -> bool:
        return self.modality_name == "image" and len(self.input_shape) == 3

    def without_keywords(self, names: Collection[str]) -> ModelRecord:
        """Return the record for items that have the modality's default in place of the keywords `names`."""
        keywords = {name: value for name, value in self.keywords.items() if name not in names}
        encoder_state = None if len(keywords) == len(self.keywords) else _describe_encoder(self.encode)
        if encoder_state is None or "function" in _get_encoder_types(encoder_state):
            return self
        encode = _load_encoder(encoder_state, create_modality(self.modality_name, keywords), None)
        return replace(self, keywords=keywords, encode=encode)


class ModelFileError(AugfitError):
    """A model directory cannot be loaded."""


def check_model_destination(path: str | os.PathLike[str]) -> None:
    """Raise AugfitError if saving a model to `path` would overwrite a file that is no part of an earlier model."""
    directory = Path(path)
    if directory.exists() and not directory.is_dir():
        raise AugfitError(f"{directory} is a file, but a model is saved as a directory. Choose another name.")
    own_names = _list_model_files(directory)
    for name in (MANIFEST_NAME, *_FILE_NAMES):
        if name not in own_names and os.path.lexists(directory / name):
            raise AugfitError(f"{directory / name} is no part of an augfit model. Save to another directory.")


def write_model_directory(record: ModelRecord, path: str | os.PathLike[str]) -> None:
    check_model_destination(path)
    directory = Path(path)
    old_names = _list_model_files(directory)
    directory.mkdir(parents=True, exist_ok=True)
    # An earlier model stays whole until every new file is written.
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=directory) as temporary_name:
        staging = Path(temporary_name)
        _write_parts(record, staging)
        checksums = {file.name: _compute_checksum(file) for file in sorted(staging.iterdir())}
        _write_json(staging / MANIFEST_NAME, _create_manifest(record, checksums), indent=2)
        for name in (MANIFEST_NAME, *checksums):
            (staging / name).replace(directory / name)
    for name in old_names - {MANIFEST_NAME, *checksums}:
        (directory / name).unlink(missing_ok=True)


def read_model_directory(
    path: str | os.PathLike[str],
    model: nn.Module | ModuleFactory | None,
    features: FeatureFunction | None,
    transforms: Iterable[TransformLike] | None,
) -> ModelRecord:
    """Return the model on the CPU. Any fault of its files raises a ModelFileError of one line."""
    directory = Path(path)
    try:
        manifest = _read_manifest(directory)
        for name in _FILE_NAMES:
            is_listed = name in manifest["files"]
            if is_listed and _compute_checksum(directory / name) != manifest["files"][name]:
                raise ModelFileError(
                    f"{directory / name} is damaged or edited: its checksum differs from the saved one."
                )
        return _parse_model(directory, manifest, model, features, transforms)
    except ModelFileError:
        raise
    except ModuleNotFoundError as error:
        raise ModelFileError(format_missing_dependency(f"The model {directory}", error, "hub")) from error
    except Exception as error:  # The file's values reach torch, timm and transformers, which raise many types.
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise ModelFileError(f"Cannot load the model {directory}: {cause}") from error


def _write_parts(record: ModelRecord, directory: Path) -> None:
    _write_json(directory / _ENCODER_NAME, _describe_encoder(record.encode), indent=None)
    # Copies, since safetensors stores neither tied nor channels-last tensors.
    weights = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in record.module.state_dict().items()}
    (directory / _WEIGHTS_NAME).write_bytes(safetensors.torch.save(weights))
    if isinstance(record.module, PretrainedNetwork):
        record.module.backbone.save_config(directory)
    for name, policy in ((_POLICY_NAME, record.policy), (_INVARIANCES_NAME, record.invariances)):
        if policy is not None:
            policy.save(directory / name)


def _create_manifest(record: ModelRecord, checksums: dict[str, str]) -> JsonObject:
    transforms = () if record.policy is None else record.policy.transforms
    return {
        "format": FORMAT,
        "version": VERSION,
        "architecture": record.architecture,
        "task": record.task.to_json(),
        "modality": record.modality_name,
        "keywords": dict(record.keywords),
        "input_shape": record.input_shape,
        "columns": record.columns,
        "unlabeled_check": record.unlabeled_check and asdict(record.unlabeled_check),
        "policy_needs_functions": any(isinstance(step, FunctionTransform) and not step.modality for step in transforms),
        "files": checksums,
    }


def _parse_model(
    directory: Path,
    manifest: JsonObject,
    model: nn.Module | ModuleFactory | None,
    features: FeatureFunction | None,
    transforms: Iterable[TransformLike] | None,
) -> ModelRecord:
    task = load_task(manifest["task"])
    modality = create_modality(manifest["modality"], manifest["keywords"])
    architecture, input_shape = manifest["architecture"], tuple(manifest["input_shape"])
    encoder_state = json.loads((directory / _ENCODER_NAME).read_bytes())
    _check_code_argument(directory, "model", model, architecture["source"] == USER_SOURCE)
    _check_code_argument(directory, "features", features, "function" in _get_encoder_types(encoder_state))
    with seed_torch(0):  # Initializing the weights leaves the user's generators as they were.
        if model is None:
            module = rebuild_module(architecture, directory, None if features else modality.networks, input_shape, task)
        else:
            module = create_user_module(model, task.output_count)
    module.load_state_dict(safetensors.torch.load_file(directory / _WEIGHTS_NAME))
    can_load_policy = transforms is not None or not manifest["policy_needs_functions"]
    files, check = manifest["files"], manifest["unlabeled_check"]
    return ModelRecord(
        module=module,
        device=torch.device("cpu"),
        architecture=architecture,
        task=task,
        modality_name=modality.name,
        keywords=manifest["keywords"],
        encode=_load_encoder(encoder_state, modality, features),
        input_shape=input_shape,
        policy=load(directory / _POLICY_NAME, transforms) if _POLICY_NAME in files and can_load_policy else None,
        invariances=load(directory / _INVARIANCES_NAME) if _INVARIANCES_NAME in files else None,
        unlabeled_check=None if check is None else UnlabeledCheck(**check),
        columns=dict(manifest["columns"]),
    )


def _check_code_argument(directory: Path, name: str, value: object, is_needed: bool) -> None:
    if is_needed and value is None:
        raise ModelFileError(
            f"{directory} was trained with your own {name}=, and model files hold no code. "
            f"Pass it again: af.load_model(path, {name}=...)."
        )
    if value is not None and not is_needed:
        raise ModelFileError(f"{directory} was not trained with your own {name}=, so leave that argument out.")


def _describe_encoder(encode: Encoder) -> JsonObject:
    if isinstance(encode, FunctionEncoder):
        return {"type": "function"}
    if isinstance(encode, PipelineEncoder):
        inner_state = None if encode.encode is None else _describe_encoder(encode.encode)
        return {"type": "pipeline", "preprocessing": encode.preprocessing.to_json(), "encoder": inner_state}
    return {"type": "tokens" if isinstance(encode, TokenEncoder) else "modality", "state": encode.to_json()}


def _get_encoder_types(state: JsonObject) -> tuple[str, ...]:
    inner_state = state.get("encoder")
    return (state["type"],) if inner_state is None else (state["type"], inner_state["type"])


def _load_encoder(state: JsonObject, modality: Modality, features: FeatureFunction | None) -> Encoder:
    match state["type"]:
        case "function" if features is not None:
            return FunctionEncoder(features, modality.items)
        case "pipeline":
            inner = None if state["encoder"] is None else _load_encoder(state["encoder"], modality, features)
            if state["preprocessing"] is None and inner is not None:
                return inner
            preprocessing = load_preprocessing(state["preprocessing"], modality.keywords)
            return PipelineEncoder(preprocessing, modality.items, inner)
        case "tokens":
            return TokenEncoder.from_json(state["state"])
        case "modality":
            return modality.features.load_encoder(state["state"])
    raise AugfitError(f"The encoder type {state['type']!r} is unknown.")


def _read_manifest(directory: Path) -> JsonObject:
    if not (directory / MANIFEST_NAME).is_file():
        raise ModelFileError(f"{directory} is not a directory with an augfit model: it has no {MANIFEST_NAME}.")
    manifest = json.loads((directory / MANIFEST_NAME).read_bytes())
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelFileError(f"{directory / MANIFEST_NAME} does not describe an augfit model.")
    if manifest["version"] != VERSION:
        raise ModelFileError(
            f"{directory} has format version {manifest['version']!r}, but this augfit reads {VERSION}: upgrade augfit."
        )
    return manifest


def _list_model_files(directory: Path) -> set[str]:
    """Return the names of the files that belong to the model in `directory`, if it holds one."""
    try:
        return {MANIFEST_NAME, *(name for name in _FILE_NAMES if name in _read_manifest(directory)["files"])}
    except ValueError, KeyError, TypeError:
        return set()


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_json(path: Path, document: JsonObject, indent: int | None) -> None:
    try:
        text = json.dumps(document, indent=indent)
    except TypeError as error:
        raise AugfitError(f"The model cannot be saved, since its classes or keywords are not JSON: {error}.") from error
    path.write_text(text + "\n", "utf-8")
