"""How each library spells the steps of a pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from augfit.image.coordinate_maps import Border
from augfit.image.normalization import Normalization
from augfit.image.output_resize import OutputResize

_MAX_ASPECT_RATIO = 4 / 3


@dataclass(frozen=True)
class Call:
    """A call in the source. An argument is source text, a call, or a list of those with one member on each line."""

    name: str
    arguments: Sequence[str | Call | Sequence[str | Call]]


class ExportTarget(Protocol):
    library_name: str
    usage: str
    compose_name: str
    border_names: Mapping[Border, str]

    def create_flip(self, kind: str, probability: float) -> Call: ...

    def create_choice(self, steps: Sequence[Call], probabilities: Sequence[float]) -> Call:
        """Return a step that applies one of `steps`, or none with the remaining probability."""

    def create_resize(self, resize: OutputResize) -> Call: ...

    def create_normalization(self, normalization: Normalization) -> list[Call]: ...


class AlbumentationsTarget:
    library_name = "Albumentations"
    usage = (
        'Call `transform(image=image, mask=mask)["image"]` on (H, W, C) arrays: uint8, or float32 from 0 to 1.\n'
        "For boxes, keypoints or a seed, use `A.Compose(transform.transforms, bbox_params=..., seed=0)`."
    )
    compose_name = "A.Compose"
    border_names: Mapping[Border, str] = {
        Border.REPLICATE: "cv2.BORDER_REPLICATE",
        Border.REFLECT: "cv2.BORDER_REFLECT_101",
        Border.CONSTANT: "cv2.BORDER_CONSTANT",
    }

    def create_flip(self, kind: str, probability: float) -> Call:
        name = "A.HorizontalFlip" if kind == "flip-horizontal" else "A.VerticalFlip"
        return Call(name, [f"p={format_number(probability)}"])

    def create_choice(self, steps: Sequence[Call], probabilities: Sequence[float]) -> Call:
        pairs = zip(steps, probabilities, strict=True)
        weighted = [Call(step.name, [*step.arguments, f"p={format_number(weight)}"]) for step, weight in pairs]
        return Call("A.OneOf", [weighted, f"p={format_number(min(1, sum(probabilities)))}"])

    def create_resize(self, resize: OutputResize) -> Call:
        interpolation = 'area_for_downscale="image"'
        if resize.crop_area is None:
            return Call("A.Resize", [str(resize.height), str(resize.width), interpolation])
        return Call("A.RandomResizedCrop", [*_format_crop_arguments(resize), interpolation])

    def create_normalization(self, normalization: Normalization) -> list[Call]:
        statistics = (
            values if len(values) > 1 else values[0] for values in (normalization.means, normalization.deviations)
        )
        return [Call("A.ToFloat", []), Call("A.Normalize", [*map(repr, statistics), "max_pixel_value=1"])]


class TorchvisionTarget:
    library_name = "torchvision"
    usage = (
        "Call `transform(image)` or `transform(image, target)` on PIL images or (C, H, W) tensors: uint8, or float\n"
        "from 0 to 1. `torch.manual_seed` seeds it. Add `v2.SanitizeBoundingBoxes()` to drop empty boxes."
    )
    compose_name = "v2.Compose"
    border_names: Mapping[Border, str] = {
        Border.REPLICATE: '"border"',
        Border.REFLECT: '"reflection"',
        Border.CONSTANT: '"zeros"',
    }

    def create_flip(self, kind: str, probability: float) -> Call:
        name = "v2.RandomHorizontalFlip" if kind == "flip-horizontal" else "v2.RandomVerticalFlip"
        return Call(name, [f"p={format_number(probability)}"])

    def create_choice(self, steps: Sequence[Call], probabilities: Sequence[float]) -> Call:
        skip_probability = round(1 - sum(probabilities), 6)
        if skip_probability > 0:
            steps, probabilities = [*steps, Call("v2.Identity", [])], [*probabilities, skip_probability]
        return Call("v2.RandomChoice", [steps, f"p=[{', '.join(map(format_number, probabilities))}]"])

    def create_resize(self, resize: OutputResize) -> Call:
        if resize.crop_area is None:
            return Call("v2.Resize", [repr((resize.height, resize.width))])
        return Call("v2.RandomResizedCrop", _format_crop_arguments(resize))

    def create_normalization(self, normalization: Normalization) -> list[Call]:
        to_rgb = [Call("v2.RGB", [])] if len(normalization.means) == 3 else []
        statistics = [repr(normalization.means), repr(normalization.deviations)]
        conversions = [Call("v2.ToImage", []), Call("v2.ToDtype", ["torch.float32", "scale=True"])]
        return [*to_rgb, *conversions, Call("v2.Normalize", statistics)]


TARGETS: Mapping[str, ExportTarget] = {"albumentations": AlbumentationsTarget(), "torchvision": TorchvisionTarget()}


def format_number(value: float) -> str:
    return f"{value:.6g}"


def _format_crop_arguments(resize: OutputResize) -> list[str]:
    aspect_ratio = resize.width / resize.height
    ratios = ", ".join(map(format_number, (aspect_ratio / _MAX_ASPECT_RATIO, aspect_ratio * _MAX_ASPECT_RATIO)))
    return [repr((resize.height, resize.width)), f"scale={resize.crop_area!r}", f"ratio=({ratios})"]
