"""The result of `Policy.wrap`. It follows torch's map-style protocol without importing torch."""

import operator
from collections.abc import Sequence

from augfit.core.policy import Policy
from augfit.core.types import Item, Items, Keywords
from augfit.data.sample_structure import get_class_names, get_unlabeled_value
from augfit.integrations.counters import EpochCounter
from augfit.integrations.sample_augmenter import SampleAugmenter, SampleKeys, check_seed
from augfit.integrations.sample_reader import read_samples
from augfit.utils.errors import AugfitError

_VECTOR_TARGET_TASKS = ("multilabel", "regression")


class AugmentedDataset:
    """A map-style dataset whose samples are augmented when they are read.

    With a seed, a sample's draw is a function of (seed, epoch, index). Until `set_epoch` is called, the epoch of an
    index is the number of times it has been read, so that every pass differs. Reading `dataset[i]` twice in
    succession counts once.
    """

    def __init__(self, policy: Policy, dataset: Items, seed: int | None, options: Keywords) -> None:
        if not hasattr(dataset, "__getitem__") or not hasattr(dataset, "__len__"):
            raise AugfitError("wrap needs a dataset with a length and indexing. In a stream, call policy(item).")
        check_seed(seed)
        self.policy = policy
        self.dataset = dataset
        self.seed = seed
        self.options = options
        if class_names := get_class_names(dataset):
            policy = policy.with_class_names(class_names)
        if getattr(dataset, "is_augfit_dataset", False) and dataset.task in _VECTOR_TARGET_TASKS:
            options = {"ignore": [1], **options}
        self._augmenter = SampleAugmenter(policy, options, unlabeled_value=get_unlabeled_value(dataset))
        self._defers_decoding = (
            self._augmenter.modality_name == "image" and {**policy.options, **options}.get("size") is not None
        )
        self._epoch_counter = None if seed is None else EpochCounter(max(len(dataset), 1))
        self._last_index: int | None = None
        self._last_epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of all later reads, in this process and in its workers.

        Args:
            epoch: Any integer. The same epoch gives the same samples, so a resumed run continues exactly.

        Example:
            `augmented.set_epoch(3)`
        """
        if not hasattr(epoch, "__index__"):
            raise AugfitError(f"epoch must be an integer, not {epoch!r}.")
        if self._epoch_counter is not None:
            self._epoch_counter.set_epoch(operator.index(epoch))
        self._last_index = None

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Item:
        index = range(len(self))[index]
        is_counted = self._epoch_counter is not None and self._epoch_counter.get_explicit_epoch() is None
        epoch = self._last_epoch if is_counted and index == self._last_index else self._count_reads([index])[0]
        self._last_index, self._last_epoch = index, epoch
        return self._load_samples([index], [epoch])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        """Return a DataLoader's whole batch, which is drawn and planned at once."""
        valid_indices = range(len(self))
        indices = [valid_indices[index] for index in indices]
        self._last_index = None
        return self._load_samples(indices, self._count_reads(indices))

    def _count_reads(self, indices: Sequence[int]) -> list[int]:
        return [0] * len(indices) if self._epoch_counter is None else self._epoch_counter.count_reads(indices)

    def _load_samples(self, indices: Sequence[int], epochs: Sequence[int]) -> list[Item]:
        samples = read_samples(self.dataset, indices, defers_decoding=self._defers_decoding)
        return self._augmenter.augment_samples(samples, SampleKeys(self.seed, epochs, indices))
