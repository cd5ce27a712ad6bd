"""The base class of the objects that apply a modality's built-in transforms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence

from augfit.core.prefetch import PrefetchBuffer
from augfit.core.step_batch import StepBatch
from augfit.core.transform import Transform
from augfit.core.types import Item, Items

type UnkeyedSampler = Callable[[int, Hashable], StepBatch]
"""From an item count and a class label to that many independent step sequences."""


class Executor(ABC):
    """Applies built-in transforms. The steps of function transforms arrive as SKIP."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = transforms
        self.prefetch_buffer = PrefetchBuffer()

    @abstractmethod
    def apply(self, X: Items, draw: StepBatch) -> Items:
        """Return a new batch of the same type as `X`, which is a user's batch or a list of items."""

    def get_opening_executor(self) -> Executor:
        """Return the executor for the segment before an item's first function step. It omits `finish_batch`."""
        return self

    def finish_batch(self, X: Items) -> Items:
        """Apply what follows the last step, such as normalization, to a batch that ran segment by segment."""
        return X

    def get_continuation_executor(self) -> Executor:
        """Return the executor for an item's later segments. It omits what happens once per item, such as a resize."""
        return self

    def apply_unkeyed(self, item: Item, label: Hashable, draw_unkeyed: UnkeyedSampler) -> Item:
        """Transform one checked item with a step sequence from the prefetch buffer."""
        draw, index = self.prefetch_buffer.next(label, lambda count: draw_unkeyed(count, label))
        return self.apply([item], draw[index : index + 1])[0]
