import re
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from augfit.data.splits import Split
from augfit.evaluation.statistics import Outcome, ScoreTable
from augfit.evaluation.verdict import summarize_comparison
from augfit.tasks import create_task


def create_scores(y, summaries_by_name, metric_name="accuracy", groups=None, fold_count=3):
    task, targets = create_task("classification", y)
    indices = np.arange(len(y))
    splits = [Split(np.setdiff1d(indices, test), test, 0) for test in np.array_split(indices, fold_count)]
    scores = ScoreTable(splits, targets, indices if groups is None else groups, task.create_metric(metric_name), True)
    for name, summaries in summaries_by_name.items():
        scores.outcomes[name] = [Outcome(summaries[split.test_indices]) for split in splits]
    return scores, task


def create_predictions(y, accuracy, seed):
    return np.where(np.random.default_rng(seed).random(len(y)) < accuracy, y, 1 - y)


def test_intervals_cover_the_true_accuracy_about_95_percent_of_the_time():
    y = np.arange(300) % 2
    estimates = [
        create_scores(y, {"a": create_predictions(y, 0.8, seed)})[0].estimate_score("a") for seed in range(200)
    ]
    assert 0.93 <= np.mean([low <= 0.8 <= high for _, low, high in estimates]) <= 0.995
    binomial_margin = 1.96 * np.sqrt(0.8 * 0.2 / 300)
    assert np.mean([high - mean for mean, _, high in estimates]) == pytest.approx(binomial_margin, rel=0.25)


def test_copies_in_one_group_do_not_narrow_the_interval():
    y = np.arange(300) % 2
    predictions = create_predictions(y, 0.8, seed=0)
    single = create_scores(y, {"a": predictions})[0].estimate_score("a")
    copied = create_scores(y.repeat(9), {"a": predictions.repeat(9)}, groups=np.arange(300).repeat(9))[0]
    assert copied.estimate_score("a") == pytest.approx(single)


def test_a_perfect_score_has_an_interval_inside_the_range():
    y = np.arange(60) % 2
    assert create_scores(y, {"a": y})[0].estimate_score("a") == pytest.approx((1, 1 - 3 / 60, 1))


def test_folds_that_lack_a_class_are_pooled():
    y = (np.arange(90) < 10).astype(int)
    probabilities = np.random.default_rng(0).random(90) * 0.7 + 0.3 * y
    scores, _ = create_scores(y, {"a": np.column_stack([1 - probabilities, probabilities])}, "roc_auc")
    assert scores.estimate_score("a").mean == pytest.approx(roc_auc_score(y, probabilities))


def test_memory_is_linear_in_the_number_of_classes():
    y = np.arange(15_000) % 5000
    tracemalloc.start()
    estimate = create_scores(y, {"a": y}, "balanced_accuracy")[0].estimate_score("a")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert estimate.mean == 1
    assert peak_bytes < 20 * 2**20  # A confusion matrix would take 190 MiB.


@pytest.mark.parametrize(
    ("accuracies", "expected_verdict", "expected_helps"),
    [
        ((0.9, 0.7, 0.8), r"Use mine: it gains .* over the best baseline, crop\.", True),
        ((0.9, 0.8, 0.7), r"Use mine: it gains .*, and no baseline gains anything\.", True),
        ((0.8, 0.7, 0.9), r"Use crop instead: mine is -.*", True),
        ((0.7, 0.9, 0.8), r"Use no augmentation instead: .*", False),
        ((0.8, 0.7, 0.8), r"mine gains .* but is level with crop within noise: .*", True),
        ((0.5, 0.5, 0.5), r"No measurable gain: .* no better than chance\.", False),
    ],
)
def test_the_verdict_follows_the_true_accuracies(accuracies, expected_verdict, expected_helps):
    y = np.arange(3000) % 2
    names = ["mine", "none", "crop"]
    predictions = {name: create_predictions(y, accuracies[index], index) for index, name in enumerate(names)}
    scores, task = create_scores(y, predictions)
    comparison = summarize_comparison(scores, ["mine"], task, "accuracy", "")
    assert re.fullmatch(expected_verdict, comparison.verdict)
    assert comparison.helps == expected_helps


def test_an_undecided_result_names_a_sample_size_that_decides_it():
    def summarize(item_count):
        y, positions = np.arange(item_count) % 2, np.arange(item_count) % 50
        predictions = {"mine": np.where(positions < 9, 1 - y, y), "none": np.where(positions >= 39, 1 - y, y)}
        scores, task = create_scores(y, predictions)
        return summarize_comparison(scores, ["mine"], task, "accuracy", "")

    small = summarize(150)
    required_count = int(re.search(r"4\.0 points needs about ([\d,]+) test", small.verdict)[1].replace(",", ""))
    assert not small.helps
    assert not summarize(required_count // 3).helps
    assert summarize(required_count * 3).helps
