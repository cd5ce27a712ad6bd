"""Arbitrary objects as a modality."""

from augfit.core.modality import Modality, Preview
from augfit.core.modality_registry import OBJECT_MODALITY, check_keywords
from augfit.core.types import Item, Items, Keywords
from augfit.objects.array_mixer import ArrayMixer
from augfit.objects.catalog import EmptyCatalog
from augfit.objects.containers import SequenceItems
from augfit.objects.features import VectorFeatures
from augfit.objects.runtime import FunctionRuntime

_MAX_PREVIEW_LENGTH = 300


class DefaultNetworks:
    """The NetworkFactory that leaves every model to the default MLP."""

    def create_network(self, name: str, shape: tuple[int, ...], output_count: int) -> None:
        return None


class ReprPreviewer:
    def create_preview(self, item: Item) -> Preview:
        return repr(item)[:_MAX_PREVIEW_LENGTH]

    def create_copy_preview(self, copy: Item, original: Item) -> Preview:
        return self.create_preview(copy)


def create_modality(keywords: Keywords) -> Modality:
    check_keywords(keywords, (), OBJECT_MODALITY)
    return Modality(
        name=OBJECT_MODALITY,
        keywords={},
        items=SequenceItems(),
        runtime=FunctionRuntime(),
        catalog=EmptyCatalog(),
        features=VectorFeatures(),
        networks=DefaultNetworks(),
        previewer=ReprPreviewer(),
        is_distortion_tolerant=False,
        mixer=ArrayMixer(),
    )


def matches_input(X: Items) -> bool:
    return True
