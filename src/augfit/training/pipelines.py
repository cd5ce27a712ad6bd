"""Trains with a user's own pipeline, which brings its own resizing and normalization."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from augfit.core.batch import Batch
from augfit.core.modality import Encoder, ItemHandler
from augfit.core.types import Item, Items
from augfit.data.annotated import get_image
from augfit.data.prepared import PreparedDataset
from augfit.models.spec import ModelSpec
from augfit.training.augmentation import Augmenter
from augfit.utils.errors import AugfitError

_FITTING_SAMPLE_SIZE = 32


class Preprocessing(Protocol):
    """The deterministic counterpart of a pipeline, for items that are not augmented."""

    @property
    def is_normalized(self) -> bool:
        """Whether it returns float32 (C, H, W) arrays for the network, and not items in their own format."""

    def preprocess_items(self, items: Items) -> list[Item]: ...

    def without_cropping(self) -> Preprocessing: ...

    def to_json(self) -> dict[str, Any] | None: ...


class PipelineRunner(Protocol):
    @property
    def preprocessing(self) -> Preprocessing: ...

    def augment_items(self, items: Items, seed: int) -> list[Item]: ...


class _PipelineOutputs(list[Item]):
    """Items that the pipeline has augmented, and that must not be preprocessed again."""


@dataclass(frozen=True)
class PipelineEncoder:
    preprocessing: Preprocessing
    items: ItemHandler
    encode: Encoder | None
    """Encodes the preprocessed items. None if they are normalized arrays."""

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        if not isinstance(batch, _PipelineOutputs):
            batch = self.preprocessing.preprocess_items(self.items.split_batch(batch))
        if self.encode is not None:
            return self.encode(batch)
        arrays = [get_image(item) for item in batch]
        if len({array.shape for array in arrays}) > 1:
            raise AugfitError("The pipeline normalizes images of different sizes. Add a resize or a crop to it.")
        return np.stack(arrays)

    def to_json(self) -> dict[str, Any]:
        return {"preprocessing": self.preprocessing.to_json(), "encoder": self.encode and self.encode.to_json()}


def attach_pipeline(
    runner: PipelineRunner, dataset: PreparedDataset, model: ModelSpec
) -> tuple[PreparedDataset, Augmenter, ModelSpec]:
    """Return the arguments of `train_model` that run the pipeline as written on the full-size items of `dataset`."""
    preprocessing = runner.preprocessing
    if dataset.task is not None and dataset.task.has_spatial_outputs:
        preprocessing = preprocessing.without_cropping()  # A predicted mask covers the whole image.
    if preprocessing.is_normalized:
        if dataset.has_own_features:
            raise AugfitError("features cannot be used with a pipeline that normalizes its outputs.")
        model = model.without_normalization()
    fit_encoder = partial(_fit_encoder, preprocessing, dataset)
    dataset = replace(dataset, encode=fit_encoder(dataset.X), fit_encoder=fit_encoder)
    return dataset, create_pipeline_augmenter(runner), model


def create_pipeline_augmenter(runner: PipelineRunner) -> Augmenter:
    return partial(_run_pipeline, runner)


def _run_pipeline(runner: PipelineRunner, dataset: PreparedDataset, seed: int) -> Batch:
    outputs = runner.augment_items(dataset.modality.items.split_batch(dataset.X), seed)
    return Batch(_PipelineOutputs(outputs), dataset.targets)


def _fit_encoder(preprocessing: Preprocessing, template: PreparedDataset, X: Items) -> PipelineEncoder:
    items = template.modality.items
    if preprocessing.is_normalized:
        return PipelineEncoder(preprocessing, items, None)
    if template.modality.downsampler is not None:
        # An image encoder takes only its output shape from the items, and preprocessing can change that shape.
        indices = np.unique(np.linspace(0, len(X) - 1, _FITTING_SAMPLE_SIZE).astype(np.intp))
        X = preprocessing.preprocess_items(items.split_batch(items.select_items(X, indices)))
    return PipelineEncoder(preprocessing, items, template.fit_encoder(X))
