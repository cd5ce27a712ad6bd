"""Small policies whose effect can be read from their output."""

import numpy as np

import augfit as af
from augfit.core.provenance import Provenance
from augfit.core.samplers import StagewiseSampler

EVIDENCE = {"baseline": "crop", "gain": 0.031, "low": 0.012, "high": 0.05, "metric": "accuracy", "item_count": 90}


def create_appenders(letters):
    return [af.transform(lambda text, letter=letter: text + letter, name=letter) for letter in letters]


def create_class_policy(classes):
    """The first class gets "a", the second "b" and so on. Every item then gets "!"."""
    class_count = len(classes)
    probabilities = np.zeros((class_count + 1, class_count + 1))
    probabilities[1:, :-1] = np.eye(class_count)
    probabilities[:, -1] = 1
    sampler = StagewiseSampler([list(range(class_count)), [class_count]], probabilities, list(classes))
    return af.Policy(create_appenders("abcdefghijkl"[:class_count] + "!"), sampler)


def mark_as_learned(policy, fingerprints=(1, 2), given_transform_names=None):
    details = {
        "summary": "It scored +3.1 points.",
        "evidence": EVIDENCE,
        "chosen": "learned",
        "trials": [{"candidate": "learned", "score": 0.9, "error": 0.01, "is_baseline": False, "stage": "final"}],
        "reasons": {name: {"verdict": "kept", "reason": "labels survive"} for name in policy.names},
        "invariances": policy.names[:1],
    }
    fingerprint_array = np.array(fingerprints, np.uint32)
    return policy.with_provenance(
        Provenance(fingerprint_array, {"method": "auto"}, given_transform_names=given_transform_names, details=details)
    )
