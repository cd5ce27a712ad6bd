"""Held-out scores of LightGBM and logistic regression after each strategy for class imbalance."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import augfit as af
from benchmarks.accuracy.table_data import NUMERIC_TABLES, TABLE_NAMES, TUNING_TABLES, load_split

REGIMES = ["scarce", "4000"]
SEEDS = [0, 1, 2]
BASELINES = ["none", "SMOTE", "tuned threshold", "regularized"]
# Classes of the PyPI package smote-variants, for numeric tables.
SMOTE_VARIANTS = {"polynom-fit-SMOTE": "polynom_fit_SMOTE_star", "ProWSyn": "ProWSyn"}
OVERSAMPLERS = {"default": {}, "score roc_auc": {"goal": "score", "metric": "roc_auc"}}
METHODS = [*BASELINES, *SMOTE_VARIANTS, *OVERSAMPLERS]
MODEL_NAMES = ["LightGBM", "logistic"]
METRICS = ["roc_auc", "average_precision", "balanced_accuracy"]


def list_cells():
    return [
        {"regime": regime, "dataset": dataset, "method": method, "seed": seed}
        for regime, seed, dataset, method in product(REGIMES, SEEDS, TABLE_NAMES, METHODS)
        if method not in SMOTE_VARIANTS or (regime == "scarce" and dataset in NUMERIC_TABLES)
    ]


def run_cell(cell, context):
    split = load_split(context.data_directory, cell["dataset"], cell["regime"], cell["seed"])
    return measure_method(split, cell["method"], cell["seed"])


def measure_method(split, method, seed):
    preprocessor = create_preprocessor(split.X).fit(split.X)
    X, y = split.X, split.y
    if method in OVERSAMPLERS:
        X, y = af.table.Oversampler(random_state=seed, **OVERSAMPLERS[method]).fit_resample(X, y)
    X, X_test = preprocessor.transform(X), preprocessor.transform(split.X_test)
    numeric_count = split.X.select_dtypes("number").shape[1]
    if method == "SMOTE":
        X, y = create_smote(numeric_count, X.shape[1], y, seed).fit_resample(X, y)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    encoder = make_column_transformer(("passthrough", slice(numeric_count)), remainder=one_hot).fit(X)
    X, X_test = encoder.transform(X), encoder.transform(X_test)
    if method in SMOTE_VARIANTS:
        import smote_variants

        X, y = getattr(smote_variants, SMOTE_VARIANTS[method])(random_state=seed).sample(X, y)

    scores = {}
    for name, model in create_models(seed, is_regularized=method == "regularized").items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            class_factors = tune_class_factors(model, X, y, seed) if method == "tuned threshold" else 1
            probabilities = model.fit(X, y).predict_proba(X_test)
        values = score_probabilities(split.y_test, probabilities, class_factors)
        scores |= {f"{name} {metric}": round(value, 4) for metric, value in zip(METRICS, values, strict=True)}
    return scores


def create_preprocessor(frame):
    """Standardized numeric columns first, then the others as integer codes."""
    numeric = frame.select_dtypes("number").columns
    scaler = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2)
    return make_column_transformer((scaler, numeric), (ordinal, frame.columns.drop(numeric)))


def create_smote(numeric_count, column_count, y, seed):
    options = {"k_neighbors": min(5, np.bincount(y).min() - 1), "random_state": seed}
    if numeric_count == column_count:
        return SMOTE(**options)
    return SMOTENC(list(range(numeric_count, column_count)), **options) if numeric_count else SMOTEN(**options)


def create_models(seed, is_regularized):
    common = {"random_state": seed, "verbose": -1, "n_jobs": 1}
    if not is_regularized:
        return {"LightGBM": LGBMClassifier(n_estimators=60, **common), "logistic": LogisticRegression(max_iter=300)}
    regularization = {"num_leaves": 4, "learning_rate": 0.03, "colsample_bytree": 0.5, "extra_trees": True}
    return {
        "LightGBM": LGBMClassifier(n_estimators=200, class_weight="balanced", **regularization, **common),
        "logistic": LogisticRegression(C=0.01, class_weight="balanced", max_iter=300),
    }


def tune_class_factors(model, X, y, seed):
    """Return the power of the inverse class counts that gives the best out-of-fold balanced accuracy."""
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    probabilities = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    candidates = [np.bincount(y) ** -power for power in np.linspace(0, 3, 25)]
    return max(candidates, key=lambda factors: balanced_accuracy_score(y, (probabilities * factors).argmax(1)))


def score_probabilities(y, probabilities, class_factors=1):
    """Return `METRICS`. Ranking metrics are of the rarer of two classes, or the one-vs-rest mean over more."""
    counts = np.bincount(y)
    labels = [counts.argmin()] if len(counts) == 2 else range(len(counts))
    return [
        np.mean([roc_auc_score(y == label, probabilities[:, label]) for label in labels]),
        np.mean([average_precision_score(y == label, probabilities[:, label]) for label in labels]),
        balanced_accuracy_score(y, (probabilities * class_factors).argmax(1)),
    ]


def summarize(records):
    sections = []
    for regime, regime_records in records.groupby("regime", sort=False):
        part = select_complete_runs(regime_records)
        if part.empty:
            continue
        sections.append(f"## {regime}, seeds {sorted(part['seed'].unique().tolist())}")
        general = part[~part["method"].isin(SMOTE_VARIANTS)]
        sections.append(f"### {regime}: means\n\n{format_table(summarize_means(general))}")
        if len(general) < len(part):
            numeric = summarize_means(part[part["dataset"].isin(NUMERIC_TABLES)])
            sections.append(f"### {regime}: means over the numeric tables\n\n{format_table(numeric)}")
        for model in MODEL_NAMES:
            table = summarize_tables(general[general["method"] != "tuned threshold"], f"{model} roc_auc")
            sections.append(f"### {regime}: ROC AUC of {model}\n\n{format_table(table)}")
    return "\n\n".join(sections)


def select_complete_runs(records):
    """Keep the methods that have finished every table for some seed, and the seeds that all of those have finished."""
    expected_counts = np.where(records["method"].isin(SMOTE_VARIANTS), len(NUMERIC_TABLES), len(TABLE_NAMES))
    records = records[records.groupby(["method", "seed"])["dataset"].transform("nunique") == expected_counts]
    return records[records.groupby("seed")["method"].transform("nunique") == records["method"].nunique()]


def summarize_means(records):
    """The mean over tables, with its standard deviation over seeds."""
    columns = [f"{model} {metric}" for model in MODEL_NAMES for metric in METRICS]
    by_seed = records.groupby(["method", "seed"])[columns].mean().groupby("method")
    text = by_seed.mean().map("{:.3f}".format) + by_seed.std().map(" ± {:.3f}".format, na_action="ignore").fillna("")
    return text.reindex([method for method in METHODS if method in text.index])


def summarize_tables(records, column):
    scores = records.pivot_table(column, "dataset", "method").reindex(TABLE_NAMES).dropna(how="all")
    scores = scores[[method for method in METHODS if method in scores]]
    is_tuning = scores.index.isin(TUNING_TABLES)
    means = {"mean, tuning tables (*)": scores[is_tuning].mean(), "mean, other tables": scores[~is_tuning].mean()}
    scores.index = scores.index + np.where(is_tuning, " *", "")
    return pd.concat([scores, pd.DataFrame(means).T]).map("{:.3f}".format)


def format_table(table):
    rows = [["", *table.columns], ["---"] * (1 + table.shape[1]), *table.reset_index().to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
