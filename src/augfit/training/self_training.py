"""The self-training loss: a teacher labels weak views of unlabeled items, and the model learns from strong views."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import get_ema_multi_avg_fn

from augfit.data.annotated import Annotated, get_image
from augfit.data.prepared import PreparedDataset
from augfit.models.runtime import copy_to_device, predict_in_batches
from augfit.training.augmentation import Augmenter
from augfit.training.batches import TrainingState
from augfit.training.config import TrainingConfig
from augfit.training.loss_terms import LossBatch, LossTerm
from augfit.training.trained_model import resize_outputs
from augfit.training.unlabeled_views import UnlabeledViews

UNLABELED_BATCH_RATIO = 2
# The teacher and its statistics are updated once for each chunk, and so average over about 80 steps.
_DECAY = 0.9
_MIN_PIXEL_CONFIDENCE = 0.9
_IGNORED_MASK_VALUE = -1


class Teacher(nn.Module, ABC):
    """An exponential moving average of the model (Tarvainen and Valpola 2017), which sets targets for strong views."""

    def __init__(self, student: nn.Module, labeled: PreparedDataset, views: UnlabeledViews, weight: float) -> None:
        super().__init__()
        self.task, _ = labeled.get_supervision()
        self.views = views
        self.loss_weight = weight
        self.average = copy.deepcopy(student).requires_grad_(False).eval()
        # Averaged weights have a smaller norm than their terms, so stored batch statistics would not fit them.
        for layer in self.average.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.train()

    def iterate_term(
        self, student: nn.Module, unlabeled: PreparedDataset, batch_size: int, state: TrainingState, seed: int
    ) -> LossTerm:
        batch_size *= UNLABELED_BATCH_RATIO
        update_average = get_ema_multi_avg_fn(_DECAY)  # type: ignore[no-untyped-call]
        for chunk, chunk_seed in state.iterate_chunks(unlabeled, batch_size, np.random.default_rng([seed, 1])):
            update_average(list(self.average.parameters()), list(student.parameters()), None)
            # The final steps use weak views, so that batch statistics match items that are not augmented.
            view = self.views.strong if state.is_augmenting else self.views.weak
            inputs, targets = self.label_chunk(chunk, view, batch_size, state, chunk_seed)
            input_batches = torch.split(inputs, batch_size)
            for input_batch, target_batch in zip(input_batches, torch.split(targets, batch_size), strict=True):
                yield LossBatch(input_batch, partial(self._compute_weighted_loss, targets=target_batch))

    def label_chunk(
        self, chunk: PreparedDataset, view: Augmenter, batch_size: int, state: TrainingState, seed: int
    ) -> tuple[Tensor, Tensor]:
        """Return `view` of the items, and the targets that the teacher gives their weak views."""
        weak_inputs = copy_to_device(state.encode(self.views.weak(chunk, seed // 2).inputs), state.device)
        targets = self.create_targets(predict_in_batches(self.average, weak_inputs, batch_size))
        return copy_to_device(state.encode(view(chunk, seed).inputs), state.device), targets

    @abstractmethod
    def create_targets(self, outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    def _compute_weighted_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.loss_weight * self.compute_loss(outputs, targets)


class ClassTeacher(Teacher):
    """Hard pseudo-labels (FixMatch) above a self-adaptive threshold for each class.

    The threshold is the mean confidence of the items predicted as that class, so it assumes no class distribution.
    FreeMatch (Wang et al. 2023) lowers the threshold of rarely predicted classes instead, which admits every false
    positive of a class that is rare among the unlabeled items.
    """

    def __init__(self, student: nn.Module, labeled: PreparedDataset, views: UnlabeledViews, weight: float) -> None:
        super().__init__(student, labeled, views, weight)
        self.confidence_sums = nn.Buffer(torch.zeros(self.task.output_count))
        self.prediction_counts = nn.Buffer(torch.zeros(self.task.output_count))

    def create_targets(self, outputs: Tensor) -> Tensor:
        """Return one-hot rows for confident items, and rows of zeros for the others."""
        confidences, class_indices = outputs.softmax(1).max(1, keepdim=True)
        predictions = torch.zeros_like(outputs).scatter_(1, class_indices, 1)
        self.confidence_sums.mul_(_DECAY).add_((predictions * confidences).sum(0))
        self.prediction_counts.mul_(_DECAY).add_(predictions.sum(0))
        thresholds = self.confidence_sums[class_indices] / self.prediction_counts[class_indices]
        return predictions.where(confidences >= thresholds, 0)

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(outputs, targets)


class ConsistencyTeacher(Teacher):
    """The teacher's outputs as regression targets, for tasks whose outputs are independent of each other."""

    def create_targets(self, outputs: Tensor) -> Tensor:
        return outputs

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.huber_loss(outputs, targets)


class MaskTeacher(Teacher):
    """Pseudo-masks of the confident pixels. They are attached to the images, so that they follow the strong view."""

    def label_chunk(
        self, chunk: PreparedDataset, view: Augmenter, batch_size: int, state: TrainingState, seed: int
    ) -> tuple[Tensor, Tensor]:
        clean_inputs = state.encode(chunk.X)
        outputs = predict_in_batches(self.average, copy_to_device(clean_inputs, state.device), batch_size)
        items = []
        for item, item_outputs in zip(chunk.modality.items.split_batch(chunk.X), outputs.cpu(), strict=True):
            image = get_image(item)
            mask = self.create_targets(resize_outputs(item_outputs, image, chunk.modality))
            items.append(Annotated(image, mask.numpy()))
        augmented = view(replace(chunk, X=items), seed).inputs
        inputs = state.encode(augmented)
        targets = self.task.get_batch_targets(augmented, chunk.source_indices, inputs.shape)
        return copy_to_device(inputs, state.device), copy_to_device(targets, state.device)

    def create_targets(self, outputs: Tensor) -> Tensor:
        mask_values = torch.from_numpy(self.task.decode_outputs(outputs.numpy())[0].astype(np.int32))
        return mask_values.where(outputs.softmax(1).amax(1)[0] >= _MIN_PIXEL_CONFIDENCE, _IGNORED_MASK_VALUE)

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.task.compute_loss(outputs, targets)


def create_teacher(
    student: nn.Module, labeled: PreparedDataset, views: UnlabeledViews, config: TrainingConfig
) -> Teacher:
    task, _ = labeled.get_supervision()
    teacher_type: type[Teacher] = ConsistencyTeacher
    if task.has_spatial_outputs:
        teacher_type = MaskTeacher
    elif labeled.classes is not None:
        teacher_type = ClassTeacher
    return teacher_type(student, labeled, views, config.get_self_training_weight())
