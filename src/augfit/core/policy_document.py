"""Converts a policy to its JSON document and back. The document names its transforms and holds no code."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib import resources
from typing import Any

from augfit.core.mixing import MixingConfig
from augfit.core.modality_registry import create_modality
from augfit.core.policy_record import PolicyRecord
from augfit.core.provenance import PolicyEdit, Provenance
from augfit.core.samplers import Sampler
from augfit.core.transform import Transform, to_transforms
from augfit.core.types import JsonObject
from augfit.utils.errors import AugfitError

FORMAT = "augfit-policy"
VERSION = 2
_BEHAVIOR_KEYS = ("transforms", "sampler", "mixing", "options")
_CHECKSUM_LENGTH = 16
_MAX_MESSAGE_LENGTH = 200  # A schema error quotes the offending value, which may be most of the file.


class MissingTransformsError(AugfitError):
    """The document names transforms of the user's that were not passed. The message lists them."""


def create_document(policy: PolicyRecord) -> JsonObject:
    """Return the document, with JSON types only. Raises ValueError or TypeError for a value that JSON cannot hold."""
    states = list({id(member.state): member.state for member in policy.transforms if member.state is not None}.values())
    document = {
        "format": FORMAT,
        "version": VERSION,
        "transforms": [_describe_transform(transform, states) for transform in policy.transforms],
        "sampler": policy.sampler.to_json(policy.names),
        "mixing": None if policy.mixing is None else asdict(policy.mixing),
        "options": dict(policy.options),
        "label_names": policy.label_names,
        "notes": policy.provenance.details,
        "provenance": policy.provenance.to_json(),
        "checksum": "",
        "states": [state.to_json() for state in states],
    }
    converted: JsonObject = json.loads(json.dumps(document, allow_nan=False, default=_to_json_value))
    return converted | {"checksum": _compute_checksum(converted)}


def validate_document(document: JsonObject) -> None:
    """Raise AugfitError, naming the first value that violates the schema."""
    import jsonschema

    errors = jsonschema.Draft202012Validator(_load_schema()).iter_errors(document)
    if error := jsonschema.exceptions.best_match(errors):
        message = error.message
        if len(message) > _MAX_MESSAGE_LENGTH:
            message = f"... {message[-_MAX_MESSAGE_LENGTH:]}"
        raise AugfitError(f"at {error.json_path}: {message}")


def parse_document(document: JsonObject, user_transforms: Mapping[str, Transform]) -> PolicyRecord:
    """Return the policy of a validated document."""
    entries = document["transforms"]
    saved_names = [entry["name"] for entry in entries]
    if len(set(saved_names)) < len(saved_names):
        raise AugfitError("two transforms have the same name")
    missing_names = [
        entry["name"] for entry in entries if "modality" not in entry and entry["name"] not in user_transforms
    ]
    if missing_names:
        raise MissingTransformsError(", ".join(map(repr, missing_names)))

    @functools.cache
    def load_state(modality_name: str, index: int) -> object:
        saved_state = document["states"][index]
        return None if saved_state is None else create_modality(modality_name).catalog.load_state(saved_state)

    def create_transform(entry: JsonObject) -> Transform:
        if "modality" not in entry:
            return user_transforms[entry["name"]]
        transform = create_modality(entry["modality"]).catalog.create_transform(entry["parameters"])
        if "state" not in entry:
            return transform
        transform.state = load_state(entry["modality"], entry["state"])
        if transform.state is None:  # The user's images were left out of the file, and may have been passed again.
            return user_transforms.get(transform.name, transform)
        return transform.with_state(transform.state) if entry.get("refit") else transform

    # A built-in is named for its parameters, so one whose magnitude was edited gets a new name.
    transforms = to_transforms([create_transform(entry) for entry in entries], on_duplicate="number")
    renames = {name: transform.name for name, transform in zip(saved_names, transforms, strict=True)}
    provenance = Provenance.from_json(document.get("provenance", {}), document.get("notes", {}))
    provenance = provenance.rename_transforms(renames)
    if "checksum" in document and document["checksum"] != _compute_checksum(document):
        provenance = replace(provenance.with_edit(PolicyEdit("manual")), parts=())
    mixing = document.get("mixing")
    label_names = document.get("label_names")
    return PolicyRecord(
        transforms,
        Sampler.from_json(document["sampler"], saved_names),
        provenance,
        None if mixing is None else MixingConfig(**mixing),
        document.get("options", {}),
        None if label_names is None else tuple(label_names),
    )


def _describe_transform(transform: Transform, states: list[object]) -> JsonObject:
    parameters = transform.parameters()
    if not parameters:
        return {"name": transform.name}
    entry: JsonObject = {"name": transform.name, "modality": transform.modality, "parameters": parameters}
    if transform.state is None:
        return entry
    state_index = next(index for index, state in enumerate(states) if state is transform.state)
    return entry | {"state": state_index, "refit": transform.reset_state() is not transform}


def _to_json_value(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON cannot hold {value!r}")


def _compute_checksum(document: JsonObject) -> str:
    """Return a checksum of what the policy does. Formatting and key order do not affect it, nor does 5 against 5.0."""
    behavior = json.loads(json.dumps([document.get(key) for key in _BEHAVIOR_KEYS]), parse_int=float)
    return hashlib.sha256(json.dumps(behavior, sort_keys=True).encode()).hexdigest()[:_CHECKSUM_LENGTH]


@functools.cache
def _load_schema() -> JsonObject:
    schema: JsonObject = json.loads(resources.files("augfit.core").joinpath("policy.schema.json").read_bytes())
    return schema
