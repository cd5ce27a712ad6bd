"""Applies step sequences to signals."""

from collections.abc import Hashable, Sequence

from augfit.core.executor import Executor, UnkeyedSampler
from augfit.core.modality import ItemHandler
from augfit.core.step_batch import StepBatch, StepSequence
from augfit.core.transform import Transform
from augfit.core.types import Item, Items
from augfit.signal.signal_format import SignalFormat
from augfit.signal.transforms import RANDOM_VALUES_PER_STEP, SignalStep, SignalTransform

_VALUE_COUNT = RANDOM_VALUES_PER_STEP + 1  # The last value selects the magnitude from a range.


class SignalExecutor(Executor):
    """Converts each signal to floats once, runs all of its steps, and converts it back once."""

    def __init__(self, transforms: Sequence[Transform], items: ItemHandler, signal_format: SignalFormat) -> None:
        super().__init__(transforms)
        self._items = items
        self._format = signal_format
        self._builtins = {
            index: transform for index, transform in enumerate(transforms) if isinstance(transform, SignalTransform)
        }

    def apply(self, X: Items, draw: StepBatch) -> Items:
        return self._items.join_items(list(map(self._apply_steps, X, draw.to_sequences(_VALUE_COUNT), strict=True)), X)

    def apply_unkeyed(self, item: Item, label: Hashable, draw_unkeyed: UnkeyedSampler) -> Item:
        sequences, index = self.prefetch_buffer.next(
            label, lambda count: draw_unkeyed(count, label).to_sequences(_VALUE_COUNT)
        )
        return self._apply_steps(item, sequences[index])

    def _apply_steps(self, signal: Item, sequence: StepSequence) -> Item:
        samples = self._format.read_samples(signal)
        sample_rate = self._format.get_sample_rate(signal)
        for transform_index, (*random_values, magnitude_fraction) in sequence:
            transform = self._builtins[transform_index]
            magnitude = transform.interpolate_magnitude(magnitude_fraction)
            samples = transform.transform_samples(samples, SignalStep(magnitude, random_values, sample_rate))
        return self._format.write_samples(samples, signal)
