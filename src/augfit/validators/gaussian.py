"""Validate the labels of feature vectors by Mahalanobis distance to a Gaussian for each class."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cholesky, get_lapack_funcs
from scipy.special import log_softmax
from sklearn.base import BaseEstimator
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted, validate_data

from augfit.core.labels import encode_class_labels
from augfit.core.types import FloatArray, IndexArray
from augfit.data.stratification import NO_FOLD, assign_folds, group_indices_by_class, subsample_per_class
from augfit.utils.errors import AugfitError
from augfit.utils.parallel import limit_blas_threads
from augfit.validators.separability import Separability
from augfit.validators.thresholds import compute_balanced_accuracy, compute_confusion_matrix
from augfit.validators.validation_result import ValidationResult

SHRINKAGES = (1.0, 0.7, 0.2)
RIDGES = (0.1, 0.003)
FOLD_COUNT = 3
# A covariance matrix takes memory quadratic, and time cubic, in the number of features.
MAX_FEATURES = 4096
MIN_ROWS_PER_COMPONENT = 10
MAX_HELD_OUT_ROWS_PER_CLASS = 400
MAX_AVERAGED_ROWS_PER_CLASS = 2000
DISTANCE_CHUNK_SIZE = 4096


@dataclass(frozen=True)
class _ComponentMoments:
    """The unregularized moments of every component, sorted by class."""

    class_indices: IndexArray
    proportions: FloatArray
    means: FloatArray
    covariances: FloatArray
    pooled_covariance: FloatArray


class _RegularizedGaussians:
    def __init__(self, moments: _ComponentMoments, shrinkage: float, ridge: float) -> None:
        self._means = moments.means
        self._log_proportions = np.log(moments.proportions)
        self._class_starts = np.flatnonzero(np.diff(moments.class_indices, prepend=-1))
        shared = shrinkage * moments.pooled_covariance + ridge * np.eye(len(moments.pooled_covariance))
        # Full shrinkage leaves one covariance, so the rows are whitened once for all classes.
        covariances = moments.covariances if shrinkage < 1 else moments.covariances[:1]
        self._whiteners = [_compute_whitener(shared + (1 - shrinkage) * covariance) for covariance in covariances]

    def compute_distances(self, vectors: FloatArray) -> FloatArray:
        return np.sqrt(np.minimum.reduceat(self._compute_squared_distances(vectors), self._class_starts, axis=1))

    def compute_log_likelihoods(self, vectors: FloatArray) -> FloatArray:
        log_determinants = np.array([np.log(whitener.diagonal()).sum() for whitener in self._whiteners])
        by_component = self._log_proportions + log_determinants - self._compute_squared_distances(vectors) / 2
        return np.logaddexp.reduceat(by_component, self._class_starts, axis=1)

    def _compute_squared_distances(self, vectors: FloatArray) -> FloatArray:
        squared_distances = np.empty((len(vectors), len(self._means)))
        for start in range(0, len(vectors), DISTANCE_CHUNK_SIZE):
            chunk = slice(start, start + DISTANCE_CHUNK_SIZE)
            for component, mean in enumerate(self._means):
                if component < len(self._whiteners):
                    whitener = self._whiteners[component]
                    whitened = vectors[chunk] @ whitener
                offsets = whitened - mean @ whitener
                squared_distances[chunk, component] = np.einsum("ij,ij->i", offsets, offsets)
        return squared_distances


def _compute_whitener(covariance: FloatArray) -> FloatArray:
    """Return W such that |x @ W| is the Mahalanobis length of x."""
    upper = cholesky(covariance, check_finite=False)
    return np.asarray(get_lapack_funcs("trtri", (upper,))(upper)[0], dtype=np.float32)


class GaussianValidator(BaseEstimator):  # type: ignore[misc]
    """Decides whether generated vectors keep their label, take another, or are discarded.

    Each class's covariance is `(1 - shrinkage) * own + shrinkage * pooled + ridge * I`, on features that are divided
    by twice their standard deviation (0/1 features keep their scale). One-hot features would otherwise make every
    covariance singular.

    Args:
        components (int): The number of Gaussians for each class. A class gets at most one for every ten of its rows.
        shrinkage (float | None): From 0 to 1. None selects it by cross-validated balanced accuracy.
        ridge (float | None): Above 0. None selects it in the same way.
        min_accuracy (float): The fraction of each class's held-out rows that must be nearest to their own class.
        random_state (int | numpy.random.Generator | None): Seeds the folds and the components.

    Attributes:
        classes_: Shape (classes,). The labels, in the order of the columns of `distances`.
        mean_distances_: Shape (classes,). Each class's mean distance from its own rows.
        separability_: The performance on held-out rows.
        shrinkage_: The shrinkage in use.
        ridge_: The ridge in use.

    Example:
        >>> validator = af.table.GaussianValidator(random_state=0).fit(real_vectors, labels)
        >>> validator.verdicts(generated_vectors, generated_labels).names
    """

    def __init__(
        self,
        components: int = 1,
        *,
        shrinkage: float | None = None,
        ridge: float | None = None,
        min_accuracy: float = 0.9,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.components = components
        self.shrinkage = shrinkage
        self.ridge = ridge
        self.min_accuracy = min_accuracy
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, *, check: bool = True) -> Self:
        """Fit the Gaussians, and return the validator.

        Args:
            X: Shape (rows, features). Real vectors.
            y: Shape (rows,). Their class labels.
            check: False skips `separability_`, and takes the first candidate for an unset parameter.
        """
        features, labels = validate_data(self, X, y, dtype=[np.float32, np.float64])
        self.classes_, class_indices = encode_class_labels(labels, len(features))
        self._check_parameters()
        rng = np.random.default_rng(self.random_state)
        is_indicator = ((features == 0) | (features == 1)).all(axis=0)
        keeps_scale = is_indicator | (np.ptp(features, axis=0) == 0)
        self._center = features.mean(axis=0, dtype=np.float64).astype(features.dtype)
        self._scale = np.where(keeps_scale, 1, 2 * features.std(axis=0, dtype=np.float64)).astype(features.dtype)
        vectors = self._standardize_features(features)

        shrinkages = SHRINKAGES if self.shrinkage is None else [self.shrinkage]
        candidates = list(product(shrinkages, RIDGES if self.ridge is None else [self.ridge]))
        best = 0
        if check:
            with limit_blas_threads():
                best, self.separability_ = self._select_candidate(vectors, class_indices, candidates, rng)
        self.shrinkage_, self.ridge_ = candidates[best]
        self._gaussians = _RegularizedGaussians(self._compute_moments(vectors, class_indices, rng), *candidates[best])
        indices = subsample_per_class(class_indices, MAX_AVERAGED_ROWS_PER_CLASS, rng)
        class_indices = class_indices[indices]
        own_distances = self._gaussians.compute_distances(vectors[indices])[np.arange(len(indices)), class_indices]
        self.mean_distances_ = np.bincount(class_indices, own_distances) / np.bincount(class_indices)
        return self

    def distances(self, X: ArrayLike) -> FloatArray:
        """Return the Mahalanobis distance from each row of `X` to each class's nearest component: (rows, classes)."""
        vectors = self._prepare_vectors(X)
        return self._gaussians.compute_distances(vectors)

    def log_likelihoods(self, X: ArrayLike) -> FloatArray:
        """Return the log-density of each row of `X` under each class, up to one constant: (rows, classes)."""
        vectors = self._prepare_vectors(X)
        return self._gaussians.compute_log_likelihoods(vectors)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the label of the nearest class for each row of `X`."""
        nearest = self.distances(X).argmin(axis=1)
        return np.take(self.classes_, nearest)

    def verdicts(self, X: ArrayLike, y: ArrayLike) -> ValidationResult:
        """Validate generated vectors.

        A row that is nearest to its own class is kept. Any other is relabeled if it lies within the mean distance of
        its nearest class, and discarded if not.

        Args:
            X: Shape (rows, features). Generated vectors.
            y: Shape (rows,). The labels that they were generated for.

        Returns:
            The decisions. Each score is the distance to the nearest class.
        """
        distances, source_labels = self.distances(X), np.asarray(y)
        if source_labels.shape != (len(distances),):
            raise AugfitError(f"Expected one label for each of {len(distances)} rows, not shape {source_labels.shape}.")
        if len(unknown := np.setdiff1d(source_labels, self.classes_)):
            raise AugfitError(f"The validator was not fitted on the labels {unknown[:5].tolist()}.")
        nearest, min_distances = distances.argmin(axis=1), distances.min(axis=1)
        is_accepted = (self.classes_[nearest] == source_labels) | (min_distances <= self.mean_distances_[nearest])
        return ValidationResult(source_labels, self.classes_[nearest], is_accepted, min_distances)

    def _check_parameters(self) -> None:
        if len(self.classes_) < 2:
            raise AugfitError("Labels cannot be validated with only one class.")
        if self.n_features_in_ > MAX_FEATURES:
            raise AugfitError(f"{self.n_features_in_:,} features exceed the limit of {MAX_FEATURES:,}.")
        if self.components < 1:
            raise AugfitError(f"components must be at least 1, not {self.components}.")
        if self.shrinkage is not None and not 0 <= self.shrinkage <= 1:
            raise AugfitError(f"shrinkage must be between 0 and 1, not {self.shrinkage}.")
        if self.ridge is not None and self.ridge <= 0:
            raise AugfitError(f"ridge must be above 0, not {self.ridge}.")

    def _prepare_vectors(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return self._standardize_features(validate_data(self, X, dtype=[np.float32, np.float64], reset=False))

    def _standardize_features(self, features: FloatArray) -> FloatArray:
        centered = features - self._center
        centered /= self._scale
        return np.asarray(centered, dtype=np.float32)

    def _select_candidate(
        self, vectors: FloatArray, labels: IndexArray, candidates: list[tuple[float, float]], rng: np.random.Generator
    ) -> tuple[int, Separability]:
        """Return the (shrinkage, ridge) candidate with the best out-of-fold balanced accuracy, and its separability."""
        class_count = len(self.classes_)
        folds = assign_folds(labels, FOLD_COUNT, rng)
        indices = subsample_per_class(labels, MAX_HELD_OUT_ROWS_PER_CLASS, rng)
        indices = indices[folds[indices] != NO_FOLD]
        distances = np.zeros((len(candidates), len(indices), class_count), dtype=np.float32)
        for fold in np.unique(folds[indices]):
            moments = self._compute_moments(vectors[folds != fold], labels[folds != fold], rng)
            is_held_out = folds[indices] == fold
            for index, candidate in enumerate(candidates):
                gaussians = _RegularizedGaussians(moments, *candidate)
                distances[index, is_held_out] = gaussians.compute_distances(vectors[indices[is_held_out]])
        matrices = (compute_confusion_matrix(labels[indices], part.argmin(axis=1), class_count) for part in distances)
        best = int(np.argmax(list(map(compute_balanced_accuracy, matrices)))) if len(indices) else 0
        scores = log_softmax(-(distances[best].astype(np.float64) ** 2) / 2, axis=1)
        return best, Separability.from_scores(self.classes_, labels[indices], scores, self.min_accuracy)

    def _compute_moments(self, vectors: FloatArray, labels: IndexArray, rng: np.random.Generator) -> _ComponentMoments:
        class_indices, sizes, means, covariances = [], [], [], []
        for label, indices in enumerate(group_indices_by_class(labels)):
            for members in self._split_components(vectors[indices], rng):
                mean = members.mean(axis=0, dtype=np.float64).astype(np.float32)
                centered = members - mean
                class_indices.append(label)
                sizes.append(len(members))
                means.append(mean)
                covariances.append(centered.T @ centered / len(members))
        proportions = np.array(sizes) / np.bincount(labels)[class_indices]
        # Square roots keep the largest class from determining the covariance that rare classes are shrunk toward.
        pooled = np.average(covariances, axis=0, weights=np.sqrt(sizes))
        return _ComponentMoments(np.array(class_indices), proportions, np.array(means), np.array(covariances), pooled)

    def _split_components(self, vectors: FloatArray, rng: np.random.Generator) -> list[FloatArray]:
        component_count = min(self.components, len(vectors) // MIN_ROWS_PER_COMPONENT)
        if component_count > 1:
            component_count = min(component_count, len(np.unique(vectors, axis=0)))
        if component_count <= 1:
            return [vectors]
        mixture = GaussianMixture(component_count, reg_covar=min(RIDGES), random_state=int(rng.integers(2**31)))
        assignments = mixture.fit_predict(vectors.astype(np.float64))
        return [vectors[assignments == component] for component in np.unique(assignments)]
