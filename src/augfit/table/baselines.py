"""The usual alternatives to validated synthetic rows, and the default model that they are compared on."""

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC, RandomOverSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from augfit.core.types import IndexArray
from augfit.tasks import MultiLabelTask, RegressionTask, Task

SMOTE_NEIGHBOR_COUNT = 5
"""The value of Chawla et al. (2002)."""
MAX_ONE_HOT_WIDTH = 100
"""A column's rarer categories share one indicator."""
DEFAULT_TREE_COUNT = 60

_REGULARIZED_PARAMETERS: dict[str, dict[str, object]] = {
    "num_leaves": {
        "num_leaves": 4,
        "n_estimators": 200,
        "learning_rate": 0.03,
        "colsample_bytree": 0.5,
        "extra_trees": True,
    },
    "max_leaf_nodes": {"max_leaf_nodes": 8},
    "C": {"C": 0.01},
}
"""Fixed, strong regularization for LightGBM, scikit-learn's trees and linear models, by a parameter that they have."""


def create_default_model(task: Task) -> BaseEstimator:
    # Threads wait for each other at every split, which is far slower if another program holds a core.
    parameters = {"n_estimators": DEFAULT_TREE_COUNT, "verbose": -1, "n_jobs": 1}
    if isinstance(task, RegressionTask):
        regressor = LGBMRegressor(**parameters)  # type: ignore[arg-type]
        return regressor if task.is_scalar else MultiOutputRegressor(regressor)
    classifier = LGBMClassifier(**parameters)  # type: ignore[arg-type]
    return MultiOutputClassifier(classifier) if isinstance(task, MultiLabelTask) else classifier


def create_regularized_model(model: BaseEstimator) -> BaseEstimator | None:
    """Return a strongly regularized copy of `model`, or None if it has no known regularization parameter."""
    regularized_model = clone(model)
    final_estimator = get_final_estimator(regularized_model)
    for name, parameters in _REGULARIZED_PARAMETERS.items():
        if name in final_estimator.get_params(deep=False):
            final_estimator.set_params(**parameters)
            return regularized_model
    return None


def get_final_estimator(model: BaseEstimator) -> BaseEstimator:
    return get_final_estimator(model[-1]) if isinstance(model, Pipeline) else model


def create_feature_encoder() -> ColumnTransformer:
    """Return a transformer from `FeatureConverter`'s frame to a standardized, one-hot array without missing values."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=MAX_ONE_HOT_WIDTH)
    return ColumnTransformer(
        [
            ("numbers", _create_number_scaler(), make_column_selector(dtype_include="number")),
            ("categories", one_hot, make_column_selector(dtype_exclude="number")),
        ]
    )


def resample_randomly(frame: pd.DataFrame, class_indices: IndexArray, seed: int) -> tuple[pd.DataFrame, IndexArray]:
    row_indices = np.arange(len(frame))[:, None]
    row_indices, new_indices = RandomOverSampler(random_state=seed).fit_resample(row_indices, class_indices)
    return frame.iloc[row_indices[:, 0]], new_indices


def resample_with_smote(frame: pd.DataFrame, class_indices: IndexArray, seed: int) -> tuple[pd.DataFrame, IndexArray]:
    """Append rows from SMOTE, SMOTEN or SMOTENC, whichever suits the dtypes, until the classes are balanced.

    A class of one row has no neighbor, and is not resampled.
    """
    class_sizes = np.bincount(class_indices)
    rare_classes = np.flatnonzero((class_sizes > 1) & (class_sizes < class_sizes.max()))
    if not len(rare_classes):
        return frame, class_indices
    numbered = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    numeric_columns = [index for index, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]
    categorical_columns = [index for index in range(frame.shape[1]) if index not in numeric_columns]
    encoded = np.empty(frame.shape)
    # Neighbors are found on standardized numbers, or the column with the widest range alone would choose them.
    scaler = _create_number_scaler()
    if numeric_columns:
        numbers = numbered[numeric_columns].to_numpy(float, na_value=np.nan)
        encoded[:, numeric_columns] = scaler.fit_transform(np.where(np.isfinite(numbers), numbers, np.nan))
    for column in categorical_columns:
        encoded[:, column] = pd.factorize(numbered[column].astype(str), use_na_sentinel=False)[0]

    sampler = SMOTE() if not categorical_columns else SMOTENC(categorical_columns) if numeric_columns else SMOTEN()
    sampler.set_params(
        sampling_strategy=dict.fromkeys(rare_classes.tolist(), int(class_sizes.max())),
        k_neighbors=min(SMOTE_NEIGHBOR_COUNT, int(class_sizes[rare_classes].min()) - 1),
        random_state=seed,
    )
    resampled, resampled_indices = sampler.fit_resample(encoded, class_indices)
    synthetic = np.asarray(resampled[len(frame) :], float)

    new_rows = pd.DataFrame(index=range(len(synthetic)))
    if numeric_columns:
        new_numbers = scaler[-1].inverse_transform(synthetic[:, numeric_columns])
        for column, values in zip(numeric_columns, new_numbers.T, strict=True):
            dtype = numbered[column].dtype
            new_rows[column] = pd.Series(values.round() if dtype.kind in "iu" else values).astype(dtype)
    for column in categorical_columns:
        first_rows = np.unique(encoded[:, column], return_index=True)[1]
        new_rows[column] = numbered[column].iloc[first_rows[synthetic[:, column].astype(int)]].reset_index(drop=True)
    all_rows = pd.concat([numbered, new_rows[numbered.columns]], ignore_index=True)
    return all_rows.set_axis(frame.columns, axis=1), resampled_indices


def _create_number_scaler() -> Pipeline:
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
