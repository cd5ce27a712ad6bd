import copy
import json
import random
import subprocess
import sys

import numpy as np
import pytest

import augfit as af
from augfit.core import serialization
from augfit.core.mixing import MixingConfig
from augfit.report.policy_summary import format_policy_summary
from tests.compatibility.replay_inputs import halve_values, replay_policy
from tests.compatibility.test_version_1_policies import FIXTURE_DIRECTORY, load_fixture
from tests.core.helpers import mark_as_learned

MUTATION_VALUES = [None, True, -1, 0, 0.5, 7, 1e308, 10**30, "", "x", [], [[]], [None], {}, {"x": 1}]
MUTATION_COUNT = 25


@pytest.fixture
def policy_path(tmp_path):
    path = tmp_path / "policy.json"
    mark_as_learned(af.Policy.uniform([af.image.Rotate(5), af.image.FlipVertical()], 4)).save(path)
    return path


def test_a_recurrent_policy_loads_and_applies_without_torch(photos, tmp_path):
    policy = load_fixture("image_lstm")
    policy.save(tmp_path / "policy.json")
    np.save(tmp_path / "input.npy", photos)
    script = (
        "import sys; sys.modules['torch'] = None; import numpy as np, augfit as af;"
        "np.save('output.npy', af.load('policy.json').apply_batch(np.load('input.npy'), seed=1))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "output.npy"), policy.apply_batch(photos, seed=1))


def test_a_custom_transform_must_be_passed_to_load():
    with pytest.raises(af.PolicyFileError, match="not passed: 'halve_values'"):
        af.load(FIXTURE_DIRECTORY / "image_function.json")


def test_an_assigned_note_is_saved(policy_path):
    policy = af.load(policy_path)
    policy.notes["author"] = "Åse"
    policy.save(policy_path)
    assert af.load(policy_path).notes["author"] == "Åse"


def test_reformatting_the_file_keeps_the_evidence(policy_path):
    policy_path.write_text(json.dumps(json.loads(policy_path.read_text().replace("5.0", "5")), sort_keys=True))
    assert af.load(policy_path).notes["evidence"]["gain"] == 0.031


def test_a_manual_edit_takes_effect_and_removes_the_evidence(policy_path):
    policy_path.write_text(policy_path.read_text().replace('"magnitude": 5.0', '"magnitude": [-9, 9]'))
    policy = af.load(policy_path)
    assert policy.frequencies() == {"rotate-9..+9": 0.5, "flip-vertical": 0.5}
    assert policy.notes["evidence"] is None
    with pytest.raises(af.AugfitError, match="edited by hand"):
        policy.relearn(lambda part: part)


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ('"states"', "", "damaged"),
        ("augfit-policy", "other", "not an augfit policy"),
        ('"version": 2', '"version": 99', "newer augfit"),
        ('"kind": "rotate"', '"kind": "os.system"', "os.system"),
        ('"length": 4', '"length": 4000000000', "length must be"),
        ('"length": 4', '"length": "4"', r"\$.sampler.length"),
        ('"length": 4', '"lenght": 4', "'lenght' was unexpected"),
        ('"rotate+5": 0.5', '"rotate+5": 0.9', "sum is 1.4"),
        ('"rotate+5": 0.5', '"rotate+5": NaN', "not a finite number"),
        ('"rotate+5": 0.5', '"rotate+6": 0.5', "not among the transforms"),
        ('"options": {}', '"options": {"sise": 3}', "sise"),
    ],
)
def test_an_invalid_file_is_refused_with_its_cause(policy_path, old_text, new_text, message):
    policy_path.write_text(policy_path.read_text().replace(old_text, new_text))
    with pytest.raises(af.PolicyFileError, match=message):
        af.load(policy_path)


def test_the_size_limit_holds_for_reading_and_writing(policy_path, monkeypatch):
    policy = af.load(policy_path)
    monkeypatch.setattr(serialization, "MAX_FILE_BYTES", 100)
    for operation in (af.load, policy.save):
        with pytest.raises(af.PolicyFileError, match="larger than the limit"):
            operation(policy_path)


def mutate_document(document, rng):
    """Replace or delete one value, at a random depth."""
    mutated = node = copy.deepcopy(document)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.15:
            break
        node = node[key]
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = rng.choice(MUTATION_VALUES)
    return mutated


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "stem", ["image_chain_resized", "image_class_names", "image_gru", "signal", "table", "text_language_model"]
)
def test_a_mutated_file_works_or_raises_an_error_of_one_line(stem, tmp_path):
    path = tmp_path / "policy.json"
    policy = mark_as_learned(load_fixture(stem)).with_mixing(MixingConfig())
    policy.then(policy).save(path)
    documents = [json.loads(source.read_text()) for source in (path, FIXTURE_DIRECTORY / f"{stem}.json")]
    rng = random.Random(stem)
    messages = []
    for _ in range(MUTATION_COUNT):
        path.write_text(json.dumps(mutate_document(rng.choice(documents), rng)))
        try:
            loaded = af.load(path, [halve_values])
            format_policy_summary(loaded)
            replay_policy(loaded, stem)
            loaded.save(path)
        except af.AugfitError as error:
            messages.append(str(error))
    assert messages
    assert not any("\n" in message for message in messages)
