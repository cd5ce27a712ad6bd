"""Runs built-in transforms and users' functions on images."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from augfit.core.executor import Executor
from augfit.core.global_rng import fork_global_rng
from augfit.core.transform import FunctionTransform, Transform, create_private_copy
from augfit.core.types import Item
from augfit.data.annotated import Annotated, get_image
from augfit.image.clips import join_frames
from augfit.image.config import ImageConfig
from augfit.image.executor import ImageExecutor
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.image.pil_images import is_pil
from augfit.objects.runtime import validate_array_output
from augfit.utils.errors import AugfitError

_ANNOTATION_HINT = (
    "It cannot transform masks, boxes or keypoints unless it takes and returns an af.image.Annotated. "
    "If it moves no pixels, declare that with af.transform(function, keeps_geometry=True)"
)


@dataclass(frozen=True)
class ImageRuntime:
    config: ImageConfig

    def create_executor(self, transforms: Sequence[Transform]) -> Executor:
        return ImageExecutor(transforms, self.config)

    def run_function(self, transform: FunctionTransform, item: Item, key: int, label: Hashable) -> Item | None:
        item = self._decode_item(item)
        if not isinstance(item, Annotated):
            return self._run_on_image(transform, item, key, label)
        if transform.modality:
            return transform.run(item, key, label)
        if transform.keeps_geometry:
            image = self._run_on_image(transform, item.image, key, label)
            return None if image is None else replace(create_private_copy(replace(item, image=None)), image=image)
        try:
            return transform.run(item, key, label)
        except Exception as error:
            raise AugfitError(f"{type(error).__name__}: {error}. {_ANNOTATION_HINT}.") from error

    def validate_output(self, output: Item, item: Item) -> Item:
        if isinstance(item, Annotated):
            if not isinstance(output, Annotated):
                raise AugfitError(f"{type(output).__name__} in place of Annotated. {_ANNOTATION_HINT}")
            return replace(output, image=self.validate_output(output.image, item.image))
        if isinstance(item, list | tuple):
            if not isinstance(output, list | tuple) or len(output) != len(item):
                raise AugfitError(f"{type(output).__name__} in place of a list of {len(item)} frames")
            return type(item)(map(self.validate_output, output, item, strict=True))
        item = self._decode_item(item)
        if not is_pil(item):
            return validate_array_output(output, item)
        if not is_pil(output):
            raise AugfitError(f"{type(output).__name__} in place of a PIL image")
        if output.size != item.size:
            raise AugfitError(f"the wrong shape: size {output.size} in place of {item.size}")
        return output if output.mode == item.mode else output.convert(item.mode)

    def _run_on_image(self, transform: FunctionTransform, image: Item, key: int, label: Hashable) -> Item | None:
        """A function of images is called on each frame of a clip, with the same random state."""
        if not self.config.image_format.is_clip(image) or transform.batched or not hasattr(transform, "function"):
            return transform.run(image, key, label)
        frames = []
        with fork_global_rng() as seed_generators:
            for frame in image:
                seed_generators(key)
                output = transform.run(frame, key, label)
                frames.append(frame if output is None else self.validate_output(output, frame))
        return join_frames(frames, image)

    def _decode_item(self, item: Item) -> Item:
        image = get_image(item)
        if not isinstance(image, LazyJpeg):
            return item
        decoded = self.config.image_format.write(image.read().copy(), image)
        return replace(item, image=decoded) if isinstance(item, Annotated) else decoded
