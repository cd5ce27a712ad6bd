"""Converts a version 1 policy document to version 2."""

from augfit.core.types import JsonObject

_SAMPLER_KINDS = {"independent": "categorical", "chain": "sequential", "staged": "stagewise"}
_PROVENANCE_KEYS = {
    "chosen_on": "training_fingerprints",
    "call": "search_keywords",
    "functions": "function_keywords",
    "given": "given_transform_names",
}


def migrate_version_1(document: JsonObject) -> JsonObject:
    details, provenance = _split_notes(document["notes"])
    return document | {
        "version": 2,
        "transforms": [_migrate_transform(entry) for entry in document["transforms"]],
        "sampler": _migrate_sampler(document["sampler"]),
        "notes": details,
        "provenance": provenance,
    }


def _split_notes(notes: JsonObject) -> tuple[JsonObject, JsonObject]:
    """Return the version 2 "notes" and "provenance" objects."""
    details = {key: value for key, value in notes.items() if key not in _PROVENANCE_KEYS}
    provenance = {new_key: notes[old_key] for old_key, new_key in _PROVENANCE_KEYS.items() if old_key in notes}
    return details, provenance


def _migrate_transform(entry: JsonObject) -> JsonObject:
    if "modality" not in entry:
        return entry
    parameters = _rename_key(entry["parameters"], "strength", "magnitude")
    if entry["modality"] == "text":
        parameters["tokenizer_version"] = 1
    return entry | {"parameters": parameters}


def _migrate_sampler(sampler: JsonObject) -> JsonObject:
    migrated = _rename_key(_rename_key(sampler, "chances", "probabilities"), "centres", "centroids")
    migrated["kind"] = _SAMPLER_KINDS.get(sampler["kind"], sampler["kind"])
    if "parts" in sampler:
        migrated["parts"] = [_migrate_sampler(part) for part in sampler["parts"]]
    if "groups" in sampler:
        migrated["groups"] = [_rename_key(group, "chances", "probabilities") for group in sampler["groups"]]
    return migrated


def _rename_key(data: JsonObject, old_key: str, new_key: str) -> JsonObject:
    """Version 2 omits the key where version 1 has null."""
    renamed = {key: value for key, value in data.items() if key != old_key}
    if data.get(old_key) is not None:
        renamed[new_key] = data[old_key]
    return renamed
