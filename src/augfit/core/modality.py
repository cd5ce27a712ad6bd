"""A modality: a record of small protocols, each configured for one data format."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from augfit.core.executor import Executor
from augfit.core.mixing import ItemMixer
from augfit.core.policy_record import PolicyRecord
from augfit.core.transform import FunctionTransform, Transform
from augfit.core.types import IndexArray, Item, Items, JsonObject, Keywords, LabelArray

if TYPE_CHECKING:
    from torch import nn

type BaselineAugmenter = Callable[[list[Item], int], list[Item]]
"""From items and a seed to augmented items."""


@dataclass(frozen=True)
class AudioPreview:
    image: NDArray[np.uint8]
    wav: bytes
    """A complete WAV file."""


type Preview = NDArray[np.uint8] | str | AudioPreview
"""An RGB image, text, or a plot with its audio."""


class Encoder(Protocol):
    """A fitted, picklable map from a batch to one array for networks, with a row for each item."""

    def __call__(self, batch: Items, /) -> NDArray[np.float32]: ...

    def to_json(self) -> JsonObject:
        """Return all fitted state, for `FeatureExtractor.load_encoder`."""


class ItemHandler(Protocol):
    """Validates, splits and rebuilds the user's containers."""

    def check_batch(self, X: Items) -> None:
        """Raise AugfitError if `X` cannot be used."""

    def check_item(self, item: Item) -> None: ...

    def split_batch(self, X: Items) -> list[Item]:
        """Return the items of `X`, as a function transform expects them."""

    def join_items(self, items: list[Item], template: Items) -> Items:
        """Return `items` in a container of the same type as `template`."""

    def select_items(self, X: Items, indices: IndexArray) -> Items: ...

    def copy_item(self, item: Item) -> Item: ...


class TransformRuntime(Protocol):
    """Runs transforms on items."""

    def create_executor(self, transforms: Sequence[Transform]) -> Executor: ...

    def run_function(self, transform: FunctionTransform, item: Item, key: int, label: Hashable) -> Item | None: ...

    def validate_output(self, output: Item, item: Item) -> Item:
        """Return a function's `output` in the format of `item`, or raise AugfitError naming what it returned."""


class TransformCatalog(Protocol):
    """Supplies the built-in transforms."""

    def create_transform(self, parameters: JsonObject) -> Transform:
        """Return the built-in transform that saved `parameters`."""

    def load_state(self, state: JsonObject) -> object:
        """Return a transform's fitted state from its JSON."""

    def get_default_transforms(self, X: Items, y: LabelArray | None) -> list[Transform]: ...

    def fit_state(
        self, transforms: Sequence[Transform], X: Items, labels: LabelArray | None = None
    ) -> Sequence[Transform]:
        """Return `transforms`, with a fitted copy of each that lacks its state (tissue, a language model)."""

    def get_basic_transforms(self) -> list[Transform]:
        """Return the customary augmentation: TANDA's Basic, then optional mirrors."""

    def get_discriminator_jitter(self) -> list[Transform]:
        """Return harmless changes for real items, so that a discriminator cannot rely on resampling artifacts."""


class FeatureExtractor(Protocol):
    """Turns items into numbers."""

    def create_encoder(self, X: Items, size: int | None = None) -> Encoder:
        """Return an encoder that is fitted on `X`. `size` is the requested resolution."""

    def load_encoder(self, state: JsonObject) -> Encoder:
        """Return the encoder whose `to_json` gave `state`."""

    def compute_fingerprint(self, item: Item) -> int:
        """Return 32 bits that identify `item` in another process, so that it never counts as held-out data."""

    def extract_cluster_features(self, X: Items) -> NDArray[Any]:
        """Return a short vector for each item, without fitted state, for policies conditioned on features."""


class NetworkFactory(Protocol):
    def create_network(self, name: str, shape: tuple[int, ...], output_count: int) -> nn.Module | None:
        """Return a module for encoded items of `shape`, or None for an MLP.

        `name` is "discriminator", "probe" (quick to train), "small" (the default) or another built-in model.
        """


class Previewer(Protocol):
    """Renders items for reports."""

    def create_preview(self, item: Item) -> Preview: ...

    def create_copy_preview(self, copy: Item, original: Item) -> Preview: ...


class Downsampler(Protocol):
    """Reduces items, so that searching and training need little memory."""

    def create_downsampler(self, X: Items, size: int | None = None) -> Callable[[Items], NDArray[Any]]:
        """Return a function from batches like `X` to a stack of small copies in the modality's default format."""

    def downsample_large_item(self, item: Item) -> Item:
        """Return `item`, or a smaller one in the same format if it is very large."""


class StructureHandler(Protocol):
    """Handles other libraries' nested samples of an item and its targets."""

    def is_structure(self, value: object) -> bool: ...

    def extract_item(self, sample: object) -> Item:
        """Return the item of `sample`, together with its mask if it has one."""


class SourceExporter(Protocol):
    def export_source(self, policy: PolicyRecord, target: str) -> str:
        """Return Python source that defines `transform` with the library `target`."""


class BaselineProvider(Protocol):
    def create_baselines(self, X: Items) -> dict[str, BaselineAugmenter]:
        """Return other libraries' augmentations that can run on batches like `X`, by name."""


@dataclass(frozen=True, kw_only=True)
class Modality:
    name: str
    keywords: Keywords
    """What the parts were configured with."""
    items: ItemHandler
    runtime: TransformRuntime
    catalog: TransformCatalog
    features: FeatureExtractor
    networks: NetworkFactory
    previewer: Previewer
    is_distortion_tolerant: bool
    """Whether a strongly changed item is usually a distorted view of itself, as an image is, and not another item."""
    downsampler: Downsampler | None = None
    structures: StructureHandler | None = None
    baselines: BaselineProvider | None = None
    mixer: ItemMixer | None = None
    exporter: SourceExporter | None = None
    policy_keywords: frozenset[str] = frozenset()
    """The keywords that set what one policy does (such as an output size). The others describe the data."""
