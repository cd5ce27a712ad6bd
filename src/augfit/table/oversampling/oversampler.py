"""The imbalanced-learn sampler."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from imblearn.over_sampling.base import BaseOverSampler
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, check_random_state

from augfit.core.types import IndexArray, Items
from augfit.table.containers import check_size
from augfit.table.encoded_table import ColumnConfig, EncodedTable
from augfit.table.oversampling import arguments, records
from augfit.table.oversampling.acceptance_rules import SOFT_LABEL_METRICS
from augfit.table.oversampling.rejection_sampler import Constraint
from augfit.table.oversampling.row_generator import CALIBRATED_METRIC, GeneratorConfig, RowGenerator
from augfit.table.oversampling.training_set import LabeledTable
from augfit.table.target import encode_target
from augfit.utils.errors import AugfitError
from augfit.utils.parallel import limit_blas_threads
from augfit.validators.thresholds import METRICS

DEFAULT_CHUNK_SIZE = 100_000
PACKAGE_DIRECTORY = str(Path(__file__).parent)


class SeparabilityWarning(UserWarning):
    """The Gaussians cannot separate some classes, so their verdicts on those classes are unreliable."""


class Oversampler(BaseOverSampler):  # type: ignore[misc]
    """Adds synthetic rows, with validated labels, to the rare classes of a categorical, numeric or mixed table.

    Every new cell is a value that its column already holds, and rules between columns that hold in every real row
    hold in every new row.

    Args:
        sampling_strategy (str | float | dict | Callable): As in imbalanced-learn.
        method (str): "auto" swaps cells between rows and validates them with a calibrated ensemble. "gaussian" draws
            from each class's means and standard deviations, and validates by Mahalanobis distance.
        goal (str): "trust" adds only rows that the validator is confident in. "score" adds about 20,000 rows, to
            every class, labeled so that a model learns to imitate the ensemble. It needs method="auto".
        metric (str): What goal="score" optimizes: "balanced_accuracy", "f1_macro", "accuracy", "roc_auc",
            "average_precision" or "neg_log_loss".
        kinds (dict | None): {column: kind}, which overrides the inference. See `columns_`.
        frozen (list | None): Columns that a new row always takes from its source row.
        tied (list[list] | None): Groups of columns that a new row takes from one real row.
        constraint (Callable | None): From a table of candidate rows to one True or False for each. New rows must pass.
        infer_rules (bool): Whether to find and keep rules between columns. See `rules_`.
        ignored_rules (list | None): Rules not to keep. Each entry is the text of a rule, or a list of columns, which
            stands for every rule among them.
        perturbation (float): For "gaussian". 1 draws independent rows, and less perturbs real rows by that many
            standard deviations.
        components (int): For "gaussian". The number of Gaussians for each class.
        min_accuracy (float): The held-out recall with which a class counts as separable.
        random_state (int | numpy.random.RandomState | None): The seed.

    Attributes:
        columns_ (pandas.DataFrame): Each column's kind, whether it changes, and its group.
        rules_ (pandas.DataFrame): The text, type and columns of each rule that new rows keep.
        separability_ (Separability): The validator's performance on held-out real rows.
        ranking_check_ (RankingCheck | None): The out-of-fold measurement that chose the amount of synthetic rows.
        sampling_strategy_ (dict): {class: rows to add}.
        records_ (pandas.DataFrame): The source row, source label, label, verdict and score of each row that the last
            call added, by its index in the output. A stream sets it for each chunk.
        summary_ (pandas.DataFrame): By class, the row counts before and after, and of each verdict.
        sample_weight_ (numpy.ndarray): Shape (output rows,). The `sample_weight` of `fit_resample`, extended to the
            new rows.
        prior_weight_ (numpy.ndarray): Shape (output rows,). Those weights, scaled so that each class has its real
            total weight again.

    Example:
        >>> sampler = af.table.Oversampler(random_state=0)
        >>> balanced, balanced_labels = sampler.fit_resample(frame, labels)
        >>> rows, row_labels = sampler.sample({"fraud": 500})
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        **BaseOverSampler._parameter_constraints,
        "method": [StrOptions({"auto", "gaussian"})],
        "goal": [StrOptions({"trust", "score"})],
        "metric": [StrOptions({*METRICS, *SOFT_LABEL_METRICS})],
        "kinds": [Mapping, None],
        "frozen": [Iterable, None],
        "tied": [Iterable, None],
        "constraint": [callable, None],
        "infer_rules": ["boolean"],
        "ignored_rules": [Iterable, None],
        "perturbation": [Interval(Real, 0, 1, closed="right")],
        "components": [Interval(Integral, 1, None, closed="left")],
        "min_accuracy": [Interval(Real, 0, 1, closed="both")],
    }

    def __init__(
        self,
        *,
        sampling_strategy: str | float | Mapping[Any, int] | Callable[[Items], Mapping[Any, int]] = "auto",
        method: str = "auto",
        goal: str = "trust",
        metric: str = "balanced_accuracy",
        kinds: Mapping[Any, str] | None = None,
        frozen: Iterable[Hashable] | None = None,
        tied: Iterable[Iterable[Hashable]] | None = None,
        constraint: Constraint | None = None,
        infer_rules: bool = True,
        ignored_rules: Iterable[str | Iterable[Hashable]] | None = None,
        perturbation: float = 1.0,
        components: int = 1,
        min_accuracy: float = 0.9,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(sampling_strategy=sampling_strategy)
        self.method = method
        self.goal = goal
        self.metric = metric
        self.kinds = kinds
        self.frozen = frozen
        self.tied = tied
        self.constraint = constraint
        self.infer_rules = infer_rules
        self.ignored_rules = ignored_rules
        self.perturbation = perturbation
        self.components = components
        self.min_accuracy = min_accuracy
        self.random_state = random_state

    def fit(self, X: Items, y: Items, sample_weight: ArrayLike | None = None) -> Self:
        """Infer the columns and rules, and fit the validator, without making rows. Return the sampler.

        Args:
            X: Shape (rows, columns). A pandas, Polars or PyArrow frame, an array, a sparse matrix or a list of rows.
            y: Shape (rows,). The class labels.
            sample_weight: Shape (rows,). Non-negative weights. A row of weight 0 supplies no cells.
        """
        self._fit_generator(X, y, sample_weight)
        return self

    def fit_resample(self, X: Items, y: Items, sample_weight: ArrayLike | None = None) -> tuple[Items, Items]:
        """Fit, and return `X` and `y` in their own types with the new rows appended. A pandas index starts from 0.

        The arguments are those of `fit`. The weights of the result are in `sample_weight_` and `prior_weight_`.
        """
        return self._fit_resample(X, y, sample_weight)

    def sample(self, counts: Mapping[Any, int]) -> tuple[Items, Items]:
        """Return new rows and their labels, in the types that `fit` received. Each call returns other rows.

        Args:
            counts: {class: number of rows}.
        """
        check_is_fitted(self, "columns_")
        row_count = int(arguments.parse_counts(counts, self._target.classes).sum())
        check_size(row_count, self.n_features_in_)
        [chunk] = self.stream_samples(counts, max(1, row_count))
        return chunk

    def stream_samples(
        self, counts: Mapping[Any, int], chunk_size: int = DEFAULT_CHUNK_SIZE
    ) -> Iterator[tuple[Items, Items]]:
        """Return an iterator over (rows, labels), for any number of new rows in bounded memory.

        Args:
            counts: {class: number of rows}, over all chunks.
            chunk_size: The maximum number of rows in a chunk.
        """
        check_is_fitted(self, "columns_")
        if chunk_size < 1:
            raise AugfitError(f"chunk_size must be at least 1, not {chunk_size}.")
        return self._generate_chunks(arguments.parse_counts(counts, self._target.classes), chunk_size)

    def new_rows(self, X: Items, y: Items, counts: Mapping[Any, int], at_once: int) -> Iterator[tuple[Items, Items]]:
        """Fit on a sample of a table that is too large for memory, and stream the rows that balance the whole table.

        Args:
            X: The sample's rows.
            y: The sample's labels.
            counts: {class: number of rows in the whole table}.
            at_once: The maximum number of rows in a chunk.
        """
        self._fit_generator(X, y, None, counts)
        return self.stream_samples(self.sampling_strategy_, at_once)

    def describe(self) -> str:
        """Return a few sentences on the rows that were added, and on what was measured out of fold."""
        check_is_fitted(self, "columns_")
        return records.describe_resampling(self._generator, getattr(self, "summary_", None))

    @property
    def distances_(self) -> pd.DataFrame:
        """The mean Mahalanobis distance from each class's real rows (index) to each class (columns)."""
        check_is_fitted(self, "columns_")
        return self._generator.mean_distances

    def _fit_resample(self, X: Items, y: Items, sample_weight: ArrayLike | None = None) -> tuple[Items, Items]:
        if self.metric == CALIBRATED_METRIC and self.sampling_strategy != "auto":
            raise AugfitError(f'metric="{CALIBRATED_METRIC}" sets the class counts itself: omit sampling_strategy.')
        target_counts = self._fit_generator(X, y, sample_weight)
        generator, data = self._generator, self._generator.data
        if self.metric == CALIBRATED_METRIC:
            target_counts[:] = 0
        check_size(data.table.row_count + int(target_counts.sum()), self.n_features_in_)
        with limit_blas_threads():
            generated = generator.generate_training_rows(target_counts)
        self.records_ = records.create_records(generator, generated, data.table.row_count)
        verdict_counts = records.count_verdicts(generated, self.records_)
        self.summary_ = records.create_summary(self._target.classes, data.class_counts, verdict_counts)
        self.sample_weight_, self.prior_weight_ = records.compute_output_weights(data, generated)
        if self.metric == CALIBRATED_METRIC:  # These labels already follow the real class proportions.
            self.prior_weight_ = self.sample_weight_
        labels = self._target.decode_labels(np.concatenate([data.class_indices, generated.rows.labels]))
        return data.table.assemble_rows(generated.rows.donors, include_real_rows=True), labels

    def _generate_chunks(self, remaining_counts: IndexArray, chunk_size: int) -> Iterator[tuple[Items, Items]]:
        generator, target = self._generator, self._target
        verdict_counts = np.zeros((len(remaining_counts), len(records.VERDICTS) + 1), dtype=np.intp)
        first_index = 0
        while True:
            chunk_counts = arguments.apportion_counts(remaining_counts, chunk_size)
            with limit_blas_threads():
                generated = generator.generate_rows(chunk_counts)
            self.records_ = records.create_records(generator, generated, first_index)
            verdict_counts += records.count_verdicts(generated, self.records_)
            self.summary_ = records.create_summary(target.classes, generator.data.class_counts, verdict_counts)
            yield generator.data.table.assemble_rows(generated.rows.donors), target.decode_labels(generated.rows.labels)
            first_index += len(generated.rows.labels)
            remaining_counts = remaining_counts - chunk_counts
            if not remaining_counts.any():
                return

    def _fit_generator(
        self, X: Items, y: Items, sample_weight: ArrayLike | None, total_counts: Mapping[Any, int] | None = None
    ) -> IndexArray:
        """Return the number of rows that `sampling_strategy` adds to each class."""
        self._validate_params()
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        config = GeneratorConfig(
            self.method, self.goal, self.metric, self.constraint, self.perturbation, self.components, self.min_accuracy
        )
        table = EncodedTable(X, ColumnConfig(self.kinds, self.frozen, self.tied, self.infer_rules, self.ignored_rules))
        self._target = target = encode_target(y, table.row_count)
        class_counts = target.class_counts
        if total_counts is not None:
            class_counts = np.maximum(class_counts, arguments.parse_counts(total_counts, target.classes))
        self.sampling_strategy_ = arguments.parse_sampling_strategy(self.sampling_strategy, target, class_counts)
        target_counts = arguments.parse_counts(self.sampling_strategy_, target.classes)
        data = LabeledTable(table, target.class_indices, arguments.parse_weights(sample_weight, target), class_counts)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with limit_blas_threads():
            self._generator = RowGenerator(data, target.classes, target_counts, config, rng)

        self.n_features_in_ = len(table.names)
        if all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        self.columns_ = table.describe_columns()
        self.rules_ = table.describe_rules()
        self.separability_ = self._generator.separability
        self.ranking_check_ = self._generator.ranking_check
        if self.method == "gaussian" and not self.separability_.passed:
            warnings.warn(self.separability_.describe(), SeparabilityWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
        return target_counts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.categorical = True
        return tags
