"""Estimators that present stored predictions to a scikit-learn scorer."""

from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from augfit.core.types import FloatArray


class StoredClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose input is its own response."""

    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes = self.classes_ = classes

    def predict(self, responses: NDArray[Any]) -> NDArray[Any]:
        has_probabilities = responses.ndim == 2 and responses.dtype.kind == "f"
        return self.classes[responses.argmax(axis=1)] if has_probabilities else responses

    def predict_proba(self, responses: FloatArray) -> FloatArray:
        return responses


class StoredRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose input is its own prediction."""

    def predict(self, responses: FloatArray) -> FloatArray:
        return responses
