"""Takes users' images through the planner and a backend: a stack, a list, or one image at a time."""

import math
import sys
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from augfit.core.executor import Executor, UnkeyedSampler
from augfit.core.step_batch import StepBatch
from augfit.core.transform import Transform, is_tensor
from augfit.core.types import Item, Items
from augfit.data.annotated import Annotated, get_image
from augfit.image.annotations.mapper import map_annotations
from augfit.image.backends.base import Backend
from augfit.image.backends.opencv import OpenCVBackend
from augfit.image.backends.opencv_passes import PassRunner
from augfit.image.backends.plan import Plan
from augfit.image.backends.planner import Planner
from augfit.image.clips import is_video, restore_tensor_class
from augfit.image.config import ImageConfig
from augfit.image.coordinate_maps import Border
from augfit.image.validation import is_stack

_PLAN_CHUNK_SIZE = 512  # Items in one plan: enough to amortize planning, and few enough to bound its memory.
_MIN_THREADED_PIXELS = 100 * 100  # On smaller images most time goes to Python, which threads cannot share.
_MIN_ITEMS_PER_THREAD = 8


class ImageExecutor(Executor):
    def __init__(self, transforms: Sequence[Transform], config: ImageConfig) -> None:
        super().__init__(transforms)
        self._config = config
        self._format = config.image_format
        self._planner = Planner(transforms, config.resize)
        self._opencv_backend = OpenCVBackend(config.image_format, config.normalization)

    def get_opening_executor(self) -> Executor:
        return self._get_variant(replace(self._config, normalization=None))

    def get_continuation_executor(self) -> Executor:
        return self._get_variant(replace(self._config, resize=None, normalization=None))

    def finish_batch(self, batch: Items) -> Items:
        if self._config.normalization is None:
            return batch
        no_steps = StepBatch(np.empty((len(batch), 0), np.intp), np.empty((len(batch), 0), np.uint64))
        return ImageExecutor([], replace(self._config, resize=None)).apply(batch, no_steps)

    def apply(self, X: Items, draw: StepBatch) -> Items:
        _limit_threads_in_worker()
        if is_video(X) and X.ndim == 4:
            return self._apply_to_list([X], draw[:1])[0]
        if is_stack(X):
            return self._apply_to_stack(X, draw, self._config.border)
        outputs = self._apply_to_list(list(X), draw)
        if isinstance(X, np.ndarray):
            return np.fromiter(outputs, object, len(outputs))
        return tuple(outputs) if isinstance(X, tuple) else outputs

    def apply_unkeyed(self, item: Item, label: Hashable, draw_unkeyed: UnkeyedSampler) -> Item:
        if isinstance(item, Annotated) or self._uses_torch(item):
            return super().apply_unkeyed(item, label, draw_unkeyed)
        size = self._format.get_size(item)

        def prepare_runner(item_count: int) -> PassRunner:
            _limit_threads_in_worker()
            return PassRunner(self._create_plan(draw_unkeyed(item_count, label), [size], [self._config.border]))

        runner, index = self.prefetch_buffer.next((size, label), prepare_runner)
        return self._opencv_backend.transform_image(runner, index, item)

    def _get_variant(self, config: ImageConfig) -> Executor:
        return self if config == self._config else ImageExecutor(self.transforms, config)

    def _uses_torch(self, image: Item) -> bool:
        if not is_tensor(image):
            return False
        return self._config.backend_name == "torch" if self._config.backend_name else not image.is_cpu

    def _create_plan(self, draw: StepBatch, sizes: Sequence[tuple[int, int]], borders: Sequence[Border]) -> Plan:
        """`sizes` (height, width) and `borders` have one entry for each item, or one for all."""
        source_sizes = np.empty((len(draw), 2))
        source_sizes[:, ::-1] = sizes
        return self._planner.create_plan(draw, source_sizes, np.full(len(draw), borders, np.intp))

    def _apply_to_stack(self, X: Items, draw: StepBatch, border: Border) -> Items:
        outputs, size = self._allocate_stack(X)
        if len(X) and self._uses_torch(X):
            self._create_torch_backend().execute_plan(self._create_plan(draw, [size], [border]), X, outputs)
        elif len(X):
            # Iterating over a Video would yield plain tensors, which are not recognized as clips.
            images = [restore_tensor_class(clip, X) for clip in X] if is_video(X) else X

            def run_chunk(chunk: slice) -> None:
                plan = self._create_plan(draw[chunk], [size], [border])
                self._opencv_backend.execute_plan(plan, images[chunk], outputs[chunk])

            _run_in_chunks(run_chunk, len(X), size)
        return restore_tensor_class(outputs, X)

    def _allocate_stack(self, X: Items) -> tuple[Items, tuple[int, int]]:
        """Return an uninitialized output for the stack `X`, and the size of its images."""
        leading_count = 2 if self._format.is_clip(X) else 1
        is_first = self._format.is_channels_first(X)
        shape, dtype = list(X.shape), X.dtype
        has_channels = len(shape) - leading_count == 3
        height_axis = leading_count + 1 if has_channels and is_first else leading_count
        size = shape[height_axis], shape[height_axis + 1]
        output_size = (self._config.resize.height, self._config.resize.width) if self._config.resize else size
        shape[height_axis : height_axis + 2] = output_size
        if self._config.normalization:
            channel_count = shape[leading_count if is_first else -1] if has_channels else 1
            output_channel_count = len(self._config.normalization.get_channel_terms(channel_count))
            shape[leading_count:] = output_channel_count, *output_size
            dtype = np.float32 if isinstance(X, np.ndarray) else sys.modules["torch"].float32
        return np.empty(shape, dtype) if isinstance(X, np.ndarray) else X.new_empty(shape, dtype=dtype), size

    def _create_torch_backend(self) -> Backend:
        from augfit.image.backends.torch import TorchBackend

        return TorchBackend(self._format, self._config.normalization)

    def _apply_to_list(self, items: list[Item], draw: StepBatch) -> list[Item]:
        if not items:
            return []
        images = [get_image(item) for item in items]
        sizes = [self._format.get_size(image) for image in images]
        borders = [self._select_border(item) for item in items]
        outputs: list[Item] = [None] * len(items)
        uses_torch = all(self._uses_torch(image) for image in images)

        def run_chunk(chunk: slice) -> None:
            plan = self._create_plan(draw[chunk], sizes[chunk], borders[chunk])
            results = images[chunk]
            if uses_torch:
                stack = restore_tensor_class(results[0][None], results[0])
                output_stack, _ = self._allocate_stack(stack)
                self._create_torch_backend().execute_plan(plan, stack, output_stack)
                results[0] = restore_tensor_class(output_stack[0], stack)
            else:
                self._opencv_backend.execute_plan(plan, images[chunk], results)
            for index, (item, size) in enumerate(zip(items[chunk], sizes[chunk], strict=True)):
                if isinstance(item, Annotated):
                    results[index] = self._map_annotations(item, size, plan, index, results[index])
            outputs[chunk] = results

        if uses_torch:
            for index in range(len(items)):
                run_chunk(slice(index, index + 1))
        else:
            _run_in_chunks(run_chunk, len(items), sizes[0])
        return outputs

    def _select_border(self, item: Item) -> Border:
        """A reflected border would show copies of objects that have no box, polygon or keypoint."""
        if self._config.border == Border.REFLECT and isinstance(item, Annotated) and item.has_coordinates:
            return Border.CONSTANT
        return self._config.border

    def _map_annotations(
        self, item: Annotated, size: tuple[int, int], plan: Plan, index: int, image: Item
    ) -> Annotated:
        border = Border(plan.borders[index])
        is_clip = self._format.is_clip(item.image)
        mapped = map_annotations(item, size, plan.get_maps(index), border, self._config.annotations, is_clip)
        return replace(mapped, image=image)


def _limit_threads_in_worker() -> None:
    """A DataLoader's workers are the parallelism, so OpenCV uses one thread in them, as torch does."""
    data_module = sys.modules.get("torch.utils.data")
    if data_module and data_module.get_worker_info() and cv2.getNumThreads() > 1:
        cv2.setNumThreads(0)


def _run_in_chunks(run_chunk: Callable[[slice], None], item_count: int, size: tuple[int, int]) -> None:
    """Call `run_chunk` on slices that cover the items, on as many threads as OpenCV may use."""
    thread_count = 1
    if size[0] * size[1] >= _MIN_THREADED_PIXELS:
        thread_count = max(1, min(cv2.getNumThreads(), item_count // _MIN_ITEMS_PER_THREAD))
    chunk_size = min(_PLAN_CHUNK_SIZE, math.ceil(item_count / thread_count))
    chunks = [slice(start, start + chunk_size) for start in range(0, item_count, chunk_size)]
    if thread_count == 1:
        for chunk in chunks:
            run_chunk(chunk)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(run_chunk, chunks))
