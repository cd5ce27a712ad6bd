"""Audio and time series as a modality."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from augfit.core.executor import Executor
from augfit.core.modality import Encoder, Modality
from augfit.core.transform import Transform, is_tensor
from augfit.core.types import Item, Items, JsonObject, Keywords, LabelArray
from augfit.objects.catalog import EmptyCatalog
from augfit.objects.containers import SequenceItems
from augfit.objects.runtime import FunctionRuntime, validate_array_output
from augfit.signal import dsp
from augfit.signal.audio import attach_sample_rate, get_sample_rate
from augfit.signal.encoding import EncoderState, SignalEncoder
from augfit.signal.executor import SignalExecutor
from augfit.signal.presets import preset
from augfit.signal.previews import SignalPreviewer
from augfit.signal.signal_format import (
    SignalFormat,
    get_full_scale,
    is_signal_batch,
    match_channel_count,
    pad_or_truncate,
)
from augfit.signal.transforms import SignalTransform
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import nn

_CLUSTER_FEATURE_COUNT = 32
_INT16_FULL_SCALE = 2**15


@dataclass(frozen=True)
class SignalItems(SequenceItems):
    signal_format: SignalFormat

    def check_batch(self, X: Items) -> None:
        if (is_tensor(X) or isinstance(X, np.ndarray)) and X.ndim == 1 and X.dtype != object:
            raise AugfitError(f"X has shape {tuple(X.shape)}: one signal, not a batch of signals.")
        for index, signal in enumerate(X):
            self.signal_format.check_signal(signal, f"Item {index}")

    def check_item(self, item: Item) -> None:
        self.signal_format.check_signal(item, "The signal")


@dataclass(frozen=True)
class SignalRuntime(FunctionRuntime):
    signal_format: SignalFormat

    def create_executor(self, transforms: Sequence[Transform]) -> Executor:
        return SignalExecutor(transforms, SignalItems(self.signal_format), self.signal_format)

    def validate_output(self, output: Item, item: Item) -> Item:
        # Many NumPy functions return a plain array for an Audio.
        return attach_sample_rate(validate_array_output(output, item), get_sample_rate(item))


@dataclass(frozen=True)
class SignalCatalog(EmptyCatalog):
    signal_format: SignalFormat

    def create_transform(self, parameters: JsonObject) -> Transform:
        return SignalTransform.from_config(parameters)

    def get_default_transforms(self, X: Items, y: LabelArray | None) -> list[Transform]:
        return preset("audio" if all(map(self.signal_format.is_audio, X)) else "wide")


@dataclass(frozen=True)
class SignalFeatures:
    signal_format: SignalFormat

    def create_encoder(self, X: Items, size: int | None = None) -> Encoder:
        return SignalEncoder.fit(X, self.signal_format, size)

    def load_encoder(self, state: JsonObject) -> Encoder:
        return SignalEncoder(self.signal_format, EncoderState(**state))

    def compute_fingerprint(self, item: Item) -> int:
        """Return a checksum that is the same for a 16-bit clip and for its conversion to floats in -1..1."""
        samples = self.signal_format.read_samples(item).astype(np.float32)
        if np.abs(samples).max() <= 1:
            scaled = samples * _INT16_FULL_SCALE
            if np.array_equal(scaled, np.rint(scaled)):
                samples = scaled
        return zlib.crc32(samples.tobytes())

    def compute_signatures(self, item: Item) -> list[int]:
        """Return the fingerprint, and the checksum of the unscaled samples that version 1 policy files hold."""
        samples = self.signal_format.read_samples(item).astype(np.float32)
        return [self.compute_fingerprint(item), zlib.crc32(samples.tobytes())]

    def extract_cluster_features(self, X: Items) -> NDArray[np.float64]:
        features = np.empty((len(X), _CLUSTER_FEATURE_COUNT))
        for row, signal in zip(features, X, strict=True):
            mono = self.signal_format.read_samples(signal).mean(1)
            row[:] = np.interp(np.linspace(0, len(mono) - 1, len(row)), np.arange(len(mono)), mono)
        return features


class SignalNetworks:
    def create_network(self, name: str, shape: tuple[int, ...], output_count: int) -> nn.Module:
        from augfit.signal.networks import create_network

        return create_network(name, shape, output_count)


@dataclass(frozen=True)
class SignalMixer:
    """MixUp. The other signal is brought to the item's sample rate, scale, length and channel count."""

    signal_format: SignalFormat
    supports_cutmix = False

    def blend_items(self, item: Item, other: Item, other_weight: float) -> Item:
        samples = self.signal_format.read_samples(item)
        other_samples = self.signal_format.read_samples(other)
        sample_rate = self.signal_format.get_sample_rate(item)
        other_rate = self.signal_format.get_sample_rate(other)
        if sample_rate and other_rate:
            other_samples = dsp.resample(other_samples, Fraction(sample_rate, other_rate))
        if self.signal_format.is_audio(item):
            other_samples = other_samples * (get_full_scale(item) / get_full_scale(other))
        other_samples = pad_or_truncate(match_channel_count(other_samples, samples.shape[1]), len(samples))
        return self.signal_format.write_samples(samples + other_weight * (other_samples - samples), item)

    def paste_patch(self, item: Item, other: Item, area: float, offsets: Sequence[float]) -> tuple[Item, float]:
        raise AugfitError("CutMix applies to images only.")


def create_modality(keywords: Keywords) -> Modality:
    signal_format = SignalFormat.from_keywords(keywords)
    return Modality(
        name="signal",
        keywords=dict(keywords),
        items=SignalItems(signal_format),
        runtime=SignalRuntime(signal_format),
        catalog=SignalCatalog(signal_format),
        features=SignalFeatures(signal_format),
        networks=SignalNetworks(),
        previewer=SignalPreviewer(signal_format),
        mixer=SignalMixer(signal_format),
        is_distortion_tolerant=True,
    )


def matches_input(X: Items) -> bool:
    return is_signal_batch(X)
