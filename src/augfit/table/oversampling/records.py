"""The account of a resampling: by row, by class, and in words."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.table.encoded_table import SOURCE
from augfit.table.oversampling.row_generator import GeneratedRows, RowGenerator
from augfit.table.oversampling.training_set import LabeledTable
from augfit.validators.validation_result import DISCARDED, KEPT, RELABELED

COPIED, UNVALIDATED = "copied", "unvalidated"
VERDICTS = [KEPT, RELABELED, COPIED, UNVALIDATED]


def create_records(generator: RowGenerator, generated: GeneratedRows, first_index: int) -> pd.DataFrame:
    rows, classes = generated.rows, pd.Index(generator.separability.classes)
    sources = rows.donors[:, SOURCE].astype(np.int64)
    source_labels = generator.data.class_indices[sources]
    conditions = {
        COPIED: generated.is_copy,
        UNVALIDATED: ~generator.separability.has_signal[rows.labels],
        RELABELED: source_labels != rows.labels,
    }
    verdict_codes = np.select(list(conditions.values()), list(map(VERDICTS.index, conditions)), VERDICTS.index(KEPT))
    columns = {
        "source": sources,
        "source_label": classes[source_labels],
        "label": classes[rows.labels],
        "verdict": pd.Categorical.from_codes(verdict_codes, pd.Index(VERDICTS)),
        "score": rows.scores,
    }
    return pd.DataFrame(columns, pd.RangeIndex(first_index, first_index + len(sources), name="row"))


def count_verdicts(generated: GeneratedRows, records: pd.DataFrame) -> IndexArray:
    """Return an array of shape (classes, verdicts + 1), whose last column counts the discarded proposals."""
    counts = np.zeros((len(generated.discarded_counts), len(VERDICTS)), dtype=np.intp)
    np.add.at(counts, (generated.rows.labels, records["verdict"].cat.codes.to_numpy()), 1)
    return np.column_stack([counts, generated.discarded_counts])


def create_summary(classes: NDArray[Any], class_counts: IndexArray, verdict_counts: IndexArray) -> pd.DataFrame:
    summary = pd.DataFrame(verdict_counts, pd.Index(classes, name="class"), [*VERDICTS, DISCARDED])
    summary.insert(0, "before", class_counts)
    summary.insert(1, "after", class_counts + summary[VERDICTS].sum(axis=1))
    return summary


def compute_output_weights(data: LabeledTable, generated: GeneratedRows) -> tuple[FloatArray, FloatArray]:
    """Return the user's weights for the real and the new rows, and those weights scaled to the real class totals."""
    sources, new_labels = generated.rows.donors[:, SOURCE], generated.rows.labels
    real_totals = np.bincount(data.class_indices, data.weights)
    class_means = real_totals / np.bincount(data.class_indices[data.usable_indices])
    # Weights often depend on the class, so a relabeled row does not inherit the weight of its source.
    is_relabeled = data.class_indices[sources] != new_labels
    weights = np.concatenate([data.weights, np.where(is_relabeled, class_means[new_labels], data.weights[sources])])
    labels = np.concatenate([data.class_indices, new_labels])
    return weights, weights * (real_totals / np.bincount(labels, weights))[labels]


def describe_resampling(generator: RowGenerator, summary: pd.DataFrame | None) -> str:
    sentences = [] if summary is None else _describe_summary(summary)
    if generator.config.goal == "score":
        sentences.append(
            f"The goal is {generator.config.metric}, not true labels: many of the new labels may be wrong. "
            "Use these rows only to train a model."
        )
    if generator.ranking_check:
        sentences.append(generator.ranking_check.describe())
    sentences.append(generator.separability.describe())
    if rule_count := len(generator.data.table.rules):
        sentences.append(f"New rows keep the {rule_count} rule(s) between columns that hold in every real row.")
    return " ".join(sentences)


def _describe_summary(summary: pd.DataFrame) -> list[str]:
    counts = summary[VERDICTS].sum()
    if not counts.any():
        return ["Added no rows: every class already has the requested number."]
    sentences = [
        f"Added {counts.sum():,} rows: {counts.sum() - counts[COPIED]:,} synthetic ({counts[RELABELED]:,} of them "
        f"relabelled) and {counts[COPIED]:,} copies of real rows."
    ]
    if counts[UNVALIDATED]:
        sentences.append(f"The labels of {counts[UNVALIDATED]:,} synthetic rows are not validated.")
    return sentences
