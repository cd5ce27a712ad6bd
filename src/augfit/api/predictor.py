"""`Predictor`: the trained model that `train` and `load_model` return."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from augfit.api.model_files import ModelRecord, read_model_directory, write_model_directory
from augfit.api.prediction_inputs import (
    ItemChunk,
    find_overridden_keywords,
    iterate_item_chunks,
    open_prediction_source,
)
from augfit.api.scoring import compute_score
from augfit.core.modality import Modality
from augfit.core.modality_registry import create_modality
from augfit.core.policy import Policy
from augfit.core.transform import to_transforms
from augfit.core.types import FloatArray, Items, TransformLike
from augfit.data.function_encoder import FeatureFunction
from augfit.data.sources import DataSource
from augfit.models.runtime import DeviceArgument, choose_device, get_inference_batch_size, predict_array
from augfit.models.user import ModuleFactory
from augfit.tasks import Task
from augfit.tasks.base import UserTargets
from augfit.tasks.metric import MetricSpec
from augfit.training.prediction_views import average_image_views, create_item_views
from augfit.training.trained_model import UnlabeledCheck, resize_outputs
from augfit.utils.errors import AugfitError

MAX_VIEW_COUNT = 256


class Predictor:
    """A trained model with its preprocessing. `af.train` and `af.load_model` create it.

    Wherever a method takes `X`, it may be an array, tensor, list or frame in the format of the training data, a
    map-style dataset, a list of image or audio paths, or one path that `af.open_dataset` reads. Items are read a few
    at a time, so memory does not grow with their number.
    """

    def __init__(self, record: ModelRecord) -> None:
        self.record = record

    @property
    def module(self) -> nn.Module:
        """The torch module. For images it takes (N, C, H, W) from 0 to 1, and normalizes them itself."""
        return self.record.module

    @property
    def task(self) -> Task:
        """What the model predicts."""
        return self.record.task

    @property
    def classes(self) -> NDArray[Any] | None:
        """The class, label or mask value that each output stands for; None for regression."""
        return self.task.classes

    @property
    def policy(self) -> Policy | None:
        """The policy that the model was trained with. After `load_model`, None if its functions were not passed."""
        return self.record.policy

    @property
    def unlabeled_check(self) -> UnlabeledCheck | None:
        """How self-training compared with supervised training on held-out labels; None without `unlabeled`."""
        return self.record.unlabeled_check

    def __repr__(self) -> str:
        return f"<Predictor: {self.record.architecture['name']}, {self.task.name} of {self.record.modality_name} data>"

    def predict(self, X: Items, views: int = 1) -> NDArray[Any]:
        """Predict the target of each item.

        Args:
            X: the items.
            views: the number of views whose outputs are averaged: the item itself, then the mirrors and turns that the
                policy holds for every class, then small shifts of these.

        Returns:
            Class labels (n,), a matrix of 0 and 1 (n, labels), regression values in the shape of `y`, or a mask of
            each image's own size. Masks of different sizes come in an array of objects.

        Example:
            >>> model.predict(["cat.jpg", "dog.jpg"], views=8)
            array(['cat', 'dog'], dtype='<U3')
        """
        return self._decode_all(X, views, self.task.decode_outputs)

    def predict_proba(self, X: Items, views: int = 1) -> FloatArray:
        """Predict probabilities.

        Args:
            X: the items.
            views: as for `predict`.

        Returns:
            An array (n, classes) in the order of `classes`; for segmentation, (n, classes, height, width).

        Example:
            >>> model.predict_proba(X_test).max(axis=1)
        """
        if self.classes is None:
            raise AugfitError(f"A {self.task.name} model has no probabilities. Use predict.")
        return self._decode_all(X, views, self.task.compute_probabilities)

    def score(
        self, X: Items, y: UserTargets | None = None, *, metric: MetricSpec | None = None, views: int = 1
    ) -> float:
        """Measure the model on labeled items.

        Args:
            X: the items.
            y: their targets; by default the dataset's own.
            metric: a name or scorer that `af.compare` takes. The default is accuracy for classification, average
                precision for multi-label, R2 for regression and Dice for segmentation.
            views: as for `predict`.

        Returns:
            The metric, higher being better.

        Example:
            >>> model.score(X_test, y_test, metric="balanced_accuracy")
        """
        source = self.open_source(X, y)
        return compute_score(self.task, source.y, self.iterate_outputs(source, views), metric)

    def robustness(
        self, X: Items, y: UserTargets, transforms: Iterable[TransformLike], seed: int = 0, **options: object
    ) -> dict[str, float]:
        """Score the model after each transform alone (appendix B.2 of TANDA).

        Args:
            X: a batch of items.
            y: their targets, or None if the items hold their masks.
            transforms: the transforms to test.
            seed: seeds their random magnitudes.
            **options: keywords that describe the data; by default those of the training data.

        Returns:
            `score` by transform name.

        Example:
            >>> model.robustness(X_test, y_test, [af.image.Rotate(20)])
            {'rotate+20': 0.91}
        """
        if self.task.has_spatial_outputs and y is not None:
            raise AugfitError("Masks must move with their images: pass af.image.Annotated items and y=None.")
        labels = y if self.task.name == "classification" else None
        scores = {}
        for transform in to_transforms(transforms):
            policy = Policy.uniform([transform], length=1, **{**self.record.keywords, **options})
            scores[transform.name] = self.score(policy.apply_batch(X, labels, seed), y)
        return scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to the directory `path`, as JSON and safetensors files that `af.load_model` reads.

        An earlier model there is replaced. No other file is.

        Example:
            >>> model.save("model")
        """
        write_model_directory(self.record, path)

    def open_source(self, X: Items, y: UserTargets | None = None) -> DataSource:
        return open_prediction_source(X, y, self.record.modality_name)

    def iterate_outputs(
        self, source: DataSource, view_count: int, skips_unreadable: bool = False
    ) -> Iterator[tuple[ItemChunk, FloatArray]]:
        """Yield chunks of items with the module's outputs, averaged over views."""
        if not isinstance(view_count, Integral) or not 1 <= view_count <= MAX_VIEW_COUNT:
            raise AugfitError(f"views must be an integer from 1 to {MAX_VIEW_COUNT}, not {view_count!r}.")
        record = self._adapt_record(source)
        modality = create_modality(record.modality_name, record.keywords)
        predict_items = self._create_prediction_function(record, modality, view_count)
        chunk_size = get_inference_batch_size(math.prod(record.input_shape))
        for chunk in iterate_item_chunks(source, modality, chunk_size, skips_unreadable):
            yield chunk, predict_items(chunk.items)

    def iterate_mask_outputs(
        self, source: DataSource, view_count: int, skips_unreadable: bool = False
    ) -> Iterator[tuple[int, FloatArray]]:
        """Yield each image's index with its outputs (1, K, H, W) at the image's own size."""
        modality = create_modality(self.record.modality_name, self._adapt_record(source).keywords)
        for chunk, outputs in self.iterate_outputs(source, view_count, skips_unreadable):
            items = modality.items.split_batch(chunk.items)
            for index, item, item_outputs in zip(chunk.indices.tolist(), items, outputs, strict=True):
                yield index, resize_outputs(torch.from_numpy(item_outputs), item, modality).numpy()

    def _adapt_record(self, source: DataSource) -> ModelRecord:
        return self.record.without_keywords(find_overridden_keywords(source, self.record.keywords))

    def _create_prediction_function(
        self, record: ModelRecord, modality: Modality, view_count: int
    ) -> Callable[[Items], FloatArray]:
        def predict_encoded(inputs: NDArray[np.float32]) -> NDArray[np.float32]:
            if inputs.shape[1:] != record.input_shape and not record.is_image_network:
                raise AugfitError(
                    f"X gives inputs of shape {inputs.shape[1:]}, but the model takes {record.input_shape}."
                )
            return predict_array(record.module, inputs, record.device)

        if record.is_image_network:
            average = partial(
                average_image_views, predict_encoded, invariances=record.invariances, view_count=view_count
            )
            return lambda items: average(record.encode(items))
        views = create_item_views(modality, record.invariances, view_count)
        if view_count > 1 and len(views) == 1:
            warnings.warn(f"views has no effect: this {modality.name} model has no invariances.", stacklevel=1)
        return lambda items: np.mean([predict_encoded(record.encode(view(items))) for view in views], axis=0)

    def _decode_all(self, X: Items, view_count: int, decode: Callable[[FloatArray], Any]) -> NDArray[Any]:
        source = self.open_source(X)
        if not self.task.has_spatial_outputs:
            return np.concatenate([decode(outputs) for _, outputs in self.iterate_outputs(source, view_count)])
        masks = [decode(outputs)[0] for _, outputs in self.iterate_mask_outputs(source, view_count)]
        return np.stack(masks) if len({mask.shape for mask in masks}) == 1 else np.fromiter(masks, object)


def load_model(
    path: str | os.PathLike[str],
    *,
    model: nn.Module | ModuleFactory | None = None,
    features: FeatureFunction | None = None,
    transforms: Iterable[TransformLike] | None = None,
    device: DeviceArgument = None,
) -> Predictor:
    """Read a model that `save` or `augfit train` wrote. Nothing is downloaded, and no code from the files is run.

    Args:
        path: the model's directory.
        model: your own module or factory, if the model was trained with one. The weights are loaded into a copy.
        features: the `features` function, if the model was trained with one.
        transforms: your own functions in its policy. Prediction does not need them, but `policy` does.
        device: by default the GPU if there is one.

    Returns:
        The model, which predicts exactly as it did before it was saved.

    Raises:
        AugfitError: if a file is missing, damaged, or from a newer augfit.

    Example:
        >>> af.load_model("model").predict("new_photos", views=8)
    """
    record = read_model_directory(path, model, features, transforms)
    device = choose_device(device)
    return Predictor(replace(record, module=record.module.to(device).eval(), device=device))
