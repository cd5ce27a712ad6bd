"""A pretrained backbone between its preprocessing and a new head."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from augfit.image.networks import UNetDecoder
from augfit.models.backbone import Backbone, ImageInput
from augfit.models.runtime import get_inference_batch_size
from augfit.utils.errors import AugfitError

_DECODER_WIDTHS = (16, 32, 64, 96)
_MAX_ASPECT_RATIO = 2  # Bounds the memory that an enlarged panorama or line of text takes.
_TEXT_INFERENCE_BATCH_SIZE = 32


@dataclass(frozen=True)
class ImageAdaptation:
    """How encoded images of `channel_count` channels become the input of a backbone."""

    target: ImageInput
    channel_count: int


class PretrainedNetwork(nn.Module):
    """Takes images (N, C, H, W) from 0 to 1 at any size, or token ids if `adaptation` is None."""

    def __init__(
        self, backbone: Backbone, adaptation: ImageAdaptation | None, output_count: int, has_spatial_outputs: bool
    ) -> None:
        super().__init__()
        self.adaptation = adaptation
        self.has_spatial_outputs = has_spatial_outputs
        self.preprocessing = nn.Identity() if adaptation is None else _ImagePreprocessing(adaptation)
        self.backbone = backbone
        self.head = self._create_head(output_count)
        self.inference_batch_size = _TEXT_INFERENCE_BATCH_SIZE
        if adaptation is not None:
            self.inference_batch_size = get_inference_batch_size(
                len(adaptation.target.mean) * adaptation.target.size**2
            )
            self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Tensor) -> Tensor:
        backbone_inputs = self.preprocessing(inputs)
        if self.has_spatial_outputs:
            outputs: Tensor = self.head(self.backbone.extract_feature_maps(backbone_inputs), inputs.shape[2:])
        else:
            outputs = self.head(self.backbone(backbone_inputs))
        return outputs

    def _create_head(self, output_count: int) -> nn.Module:
        if self.adaptation is None:
            sample = torch.zeros(1, 2)
        else:
            size = self.adaptation.target.size
            sample = self.preprocessing(torch.zeros(1, self.adaptation.channel_count, size, size))
        try:
            with torch.no_grad():
                self.backbone.eval()
                if self.has_spatial_outputs:
                    widths = tuple(features.shape[1] for features in self.backbone.extract_feature_maps(sample))
                    return UNetDecoder(widths, _DECODER_WIDTHS, output_count)
                feature_count = self.backbone(sample).shape[1]
        except AugfitError:
            raise
        except (RuntimeError, AssertionError, ValueError, TypeError, AttributeError) as error:
            raise AugfitError(f"The model cannot run on inputs of shape {tuple(sample.shape[1:])}: {error}") from error
        head = nn.Linear(feature_count, output_count)
        # The gradients of a random head would distort the pretrained features (Kumar et al. 2022).
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)
        return head


class _ImagePreprocessing(nn.Module):
    def __init__(self, adaptation: ImageAdaptation) -> None:
        super().__init__()
        self.target = adaptation.target
        self.mean = nn.Buffer(torch.tensor(self.target.mean, dtype=torch.float32)[:, None, None], persistent=False)
        self.scale = nn.Buffer(1 / torch.tensor(self.target.deviation)[:, None, None], persistent=False)
        # One channel broadcasts. Any other count gets a trained projection, which starts from the leading channels.
        self.projection: nn.Module = nn.Identity()
        if adaptation.channel_count not in (1, len(self.mean)):
            self.projection = nn.Conv2d(adaptation.channel_count, len(self.mean), 1, bias=False)
            nn.init.dirac_(self.projection.weight)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        scale = self.target.size / min(height, width)
        max_side = self.target.size * (1 if self.target.needs_square else _MAX_ASPECT_RATIO)
        size = min(round(height * scale), max_side), min(round(width * scale), max_side)
        images = (self.projection(images) - self.mean) * self.scale
        if size != (height, width):
            images = F.interpolate(images, size, mode="bilinear", antialias=size[0] < height or size[1] < width)
        return images.contiguous(memory_format=torch.channels_last)
