import pickle
import types

import pytest

import augfit as af
from augfit.utils import budget as budget_module
from augfit.utils.budget import Budget, show_progress


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0, wall_time=1e9)
    monkeypatch.setattr(
        budget_module, "time", types.SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.wall_time)
    )
    return clock


@pytest.mark.parametrize(("step_seconds", "expected_steps"), [(1, 10), (4, 2), (6, 1), (30, 1)])
def test_no_step_but_the_first_ends_after_the_deadline(clock, step_seconds, expected_steps):
    budget = Budget(seconds=10, started=0)
    for _ in budget:
        clock.now += step_seconds
    assert budget.completed_steps == expected_steps


def test_a_sub_budget_takes_a_fraction_of_the_remaining_time(clock):
    clock.now = 6
    assert Budget(seconds=10, started=0).create_sub_budget(100, 0.5).seconds == 2


def test_a_budget_with_a_progress_bar_keeps_its_deadline_on_another_host(clock):
    clock.now = 2
    with show_progress("Learning", True) as report:
        pickled_budget = pickle.dumps(Budget(seconds=10, report=report, started=0))
    clock.now = 5000
    clock.wall_time += 3
    assert pickle.loads(pickled_budget).get_remaining_seconds() == 5


def test_steps_resume_from_an_earlier_run():
    assert list(Budget(4, resumed=(2, 0.5))) == [0.5, 0.75]


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "5"])
def test_an_invalid_limit_is_refused(seconds):
    with pytest.raises(af.AugfitError, match="seconds must be a positive number"):
        Budget(seconds=seconds)
