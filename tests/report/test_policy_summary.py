import pytest

import augfit as af
from augfit.cli.show import show
from augfit.report.policy_summary import format_evidence, format_policy_summary
from tests.compatibility.replay_inputs import REPLAY_CASES
from tests.compatibility.test_version_1_policies import FIXTURE_DIRECTORY, load_fixture
from tests.core.helpers import mark_as_learned


def find_row(lines, name):
    return next(" ".join(line.split()) for line in lines if line.startswith(name))


def test_a_row_has_the_probability_for_one_item_and_the_magnitude():
    lines = format_policy_summary(af.Policy.uniform([af.image.Rotate((-15, 15)), af.image.FlipVertical()], 2))
    assert lines[0].startswith("Nothing was measured")
    assert find_row(lines, "rotate") == "rotate-15..+15 75% -15 to +15 degrees"


def test_class_rules_are_listed():
    row = find_row(format_policy_summary(load_fixture("image_class_names")), "flip-horizontal")
    assert row == "flip-horizontal 37% 90% for cat; 20% for owl"


def test_the_gain_is_stated_until_the_policy_is_edited():
    policy = mark_as_learned(af.Policy.basic(flip=True))
    assert "(crop): +3.1 points, 95% interval +1.2 to +5.0" in format_evidence(policy)
    text = "\n".join(format_policy_summary(policy.exclude("flip-horizontal")))
    assert "edited after learning (excluded flip-horizontal)" in text
    assert "3.1" not in text


@pytest.mark.parametrize("stem", REPLAY_CASES)
def test_show_reads_version_1_files_without_the_users_functions(stem, capsys):
    show(FIXTURE_DIRECTORY / f"{stem}.json")
    printed = capsys.readouterr().out
    assert all(name in printed for name, frequency in load_fixture(stem).frequencies().items() if frequency)
