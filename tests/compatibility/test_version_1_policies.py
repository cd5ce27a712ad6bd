"""Policy files that commit 78c960e wrote load and give the outputs that it gave. Never regenerate these files."""

import json
from pathlib import Path

import numpy as np
import pytest

import augfit as af
from tests.compatibility.replay_inputs import REPLAY_CASES, halve_values, replay_policy

FIXTURE_DIRECTORY = Path(__file__).parent / "policies_v1"


def load_fixture(stem):
    return af.load(FIXTURE_DIRECTORY / f"{stem}.json", transforms=[halve_values])


def assert_replays(policy, stem):
    with np.load(FIXTURE_DIRECTORY / "outputs.npz") as archive:
        expected = archive[stem]
    actual = replay_policy(policy, stem)
    if expected.dtype.kind == "U":
        assert actual.tolist() == expected.tolist()
    else:
        # OpenCV's vector code may round a pixel differently on another processor.
        tolerance = 1 if expected.dtype == np.uint8 else 1e-6
        np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("stem", REPLAY_CASES)
def test_stored_policy_replays(stem):
    assert_replays(load_fixture(stem), stem)


@pytest.mark.parametrize("stem", REPLAY_CASES)
def test_stored_policy_replays_after_saving_in_the_current_format(stem, tmp_path):
    load_fixture(stem).save(tmp_path / "policy.json")
    assert_replays(af.load(tmp_path / "policy.json", transforms=[halve_values]), stem)


@pytest.mark.parametrize("stem", ["image_learned", "image_lstm"])
def test_stored_notes_survive(stem):
    stored_notes = json.loads((FIXTURE_DIRECTORY / f"{stem}.json").read_text())["notes"]
    notes = load_fixture(stem).notes
    for key in stored_notes.keys() & {"summary", "reasons", "trials", "history"}:
        assert notes[key] == stored_notes[key]
