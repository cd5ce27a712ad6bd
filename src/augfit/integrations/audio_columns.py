"""The values of a Hugging Face Audio column: a mapping with `array` and `sampling_rate`, or a torchcodec decoder."""

from collections.abc import Mapping

import numpy as np

from augfit.core.types import Item
from augfit.data.annotated import as_array
from augfit.image.samples.values import write_array
from augfit.signal.audio import Audio, get_sample_rate


def read_audio(value: Item) -> Audio:
    """Return the clip as (T,) or (T, C). Hugging Face stores channels first."""
    if isinstance(value, Mapping):
        return Audio(as_array(value["array"]).T, int(value["sampling_rate"]))
    decoded = value.get_all_samples()
    samples = as_array(decoded.data).T
    return Audio(samples[:, 0] if samples.shape[1] == 1 else samples, decoded.sample_rate)


def write_audio(clip: Audio, template: Item) -> Item:
    """Return `clip` as a mapping. A decoder cannot hold changed samples, so it becomes a mapping too."""
    samples = np.asarray(clip).T
    if isinstance(template, Mapping):
        return {**template, "array": write_array(samples, template["array"])}
    return {"array": samples, "sampling_rate": get_sample_rate(clip)}
