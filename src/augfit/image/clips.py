"""A clip is a video or a volume: an array, a tensor or a list whose first axis holds frames that share one draw."""

import numpy as np

from augfit.core.transform import is_tensor
from augfit.core.types import Item


def is_video(value: object) -> bool:
    """Return whether `value` is a torchvision Video, without importing torchvision."""
    return type(value).__name__ == "Video" and is_tensor(value)


def restore_tensor_class(output: Item, template: Item) -> Item:
    """Return `output` as a torchvision Image or Video if `template` is one."""
    is_wrapped = type(template).__name__ in ("Image", "Video") and is_tensor(template)
    return output.as_subclass(type(template)) if is_wrapped else output


def join_frames(frames: list[Item], template: Item) -> Item:
    """Return `frames` as a clip of the same type as `template`."""
    if isinstance(template, list | tuple):
        return type(template)(frames)
    if isinstance(template, np.ndarray):
        return np.stack(frames)
    import torch

    return restore_tensor_class(torch.stack(frames), template)
