"""Images beside their masks: in parallel directories, or in one directory with a suffix on each mask's name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from augfit.core.types import Item
from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_dataset import FileDataset, OutputItem, write_bytes
from augfit.io.file_listing import select_split_files, warn_each
from augfit.io.mask_files import attach_mask, encode_mask, get_copy_mask_name
from augfit.io.suffixes import IMAGE_SUFFIXES, get_suffix, remove_suffix
from augfit.utils.errors import AugfitError

_IMAGE_DIRECTORY = re.compile(r"(?<![a-z])(?:images?|imgs?|jpegimages|leftimg8bit)(?![a-z])")
_MASK_DIRECTORY = re.compile(
    r"(?<![a-z])(?:masks?|labels?|annotations?|anns?|gts?|ground[ _-]?truths?|segmentations?|segmentationclass|segs?)"
    r"(?![a-z])"
)
_MASK_SUFFIX = re.compile(r"[_.-](?:mask|seg|segmentation|gt|label)$", re.IGNORECASE)
_ROLE_WORD = re.compile(r"[_ .-]*(?<![a-z])(?:image|img|mask|seg|segmentation|gt|label)(?![a-z])[_ .-]*", re.IGNORECASE)
"""What differs between the names of "img_1.png" and "mask_1.png"."""
_PLACEHOLDER = "\0"


class MaskedFileDataset(FileDataset):
    """Images of which each may have a mask file. Masks are written without loss."""

    mask_names: list[str] | None = None

    def _attach_annotations(self, index: int, image: Item) -> Item:
        return attach_mask(image, self.root / self.mask_names[index]) if self.mask_names else image

    def _get_annotation_names(self, index: int) -> list[str]:
        return [self.mask_names[index]] if self.mask_names else []

    def _get_output_mask_name(self, item: OutputItem) -> str:
        (mask_name,) = self._get_annotation_names(item.source_index)
        image_name = self.names[item.source_index]
        if item.name == image_name:
            return mask_name
        copy_mask_name = get_copy_mask_name(mask_name, image_name, item.name)
        if mask_name in self._shared_mask_names:
            return f"{remove_suffix(copy_mask_name)}_row{item.source_index}{get_suffix(copy_mask_name)}"
        return copy_mask_name

    @cached_property
    def _shared_mask_names(self) -> set[str]:
        """The masks that a table lists for several images, whose copies are transformed differently."""
        return {name for name, count in Counter(self.mask_names).items() if count > 1}

    def _save_annotations(self, output: Path, item: OutputItem, copy: Item) -> None:
        if self.mask_names:
            path = output / self._get_output_mask_name(item)
            write_bytes(path, encode_mask(copy.mask, path.suffix, self.root / self.mask_names[item.source_index]))


class MaskDirectoryDataset(MaskedFileDataset):
    """Pairs are matched by name. An image without a mask, or a mask without an image, is named and skipped."""

    def __init__(self, root: Path, all_names: list[str], options: DatasetOptions) -> None:
        options.check_applicable(f"the images and masks in {root}", ["split"], ["segmentation"])
        notes: list[str] = []
        all_names = select_split_files(all_names, options.split, root, notes)
        pairs, unpaired_names = pair_masks(all_names)
        if not pairs:
            raise AugfitError(
                f"No image in {root} has a mask of the same name. Rename the masks, list the pairs in a table, or pass "
                "--layout classes if the directories are classes."
            )
        warn_each([f"Skipped: {root / name} is not one of a pair of image and mask." for name in unpaired_names])
        super().__init__(root, list(pairs), options, notes)
        self.mask_names = list(pairs.values())
        self.task = "segmentation"
        self._set_groups()
        self._set_description("images", "segmentation masks")


def has_mask_layout(names: Sequence[str]) -> bool:
    """Return whether `names` hold a directory of masks beside one of images, or mostly pairs of image and mask."""
    image_names = [name for name in names if get_suffix(name) in IMAGE_SUFFIXES]
    directories = {name.rpartition("/")[0].lower() for name in image_names}
    image_directories = {key for directory in directories for key in _iterate_keys(_IMAGE_DIRECTORY, directory)}
    if any(key in image_directories for directory in directories for key in _iterate_keys(_MASK_DIRECTORY, directory)):
        return True
    if not any(_MASK_SUFFIX.search(remove_suffix(name)) for name in image_names):
        return False
    pairs, unpaired_names = pair_masks(image_names)
    return len(pairs) > len(unpaired_names)


def pair_masks(names: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the mask of each image, and the image files that are in no pair."""
    image_names = [name for name in names if get_suffix(name) in IMAGE_SUFFIXES]
    masks: dict[tuple[str, str], str] = {}
    for name in image_names:
        directory, _, stem = remove_suffix(name).rpartition("/")
        image_stem = _MASK_SUFFIX.sub("", stem)
        for key in _iterate_keys(_MASK_DIRECTORY, directory.lower()):
            masks.setdefault((key, stem), name)
            masks.setdefault((key, _remove_role_words(stem)), name)
        if image_stem != stem:
            masks.setdefault((directory, image_stem), name)
    pairs = {}
    paired_masks = set()
    for name in image_names:
        directory, _, stem = remove_suffix(name).rpartition("/")
        keys = [*_iterate_keys(_IMAGE_DIRECTORY, directory.lower()), directory]
        candidates = [(key, own_stem) for own_stem in (stem, _remove_role_words(stem)) for key in keys]
        mask_name = next((masks[candidate] for candidate in candidates if candidate in masks), None)
        if mask_name and mask_name != name and mask_name not in paired_masks:
            pairs[name] = mask_name
            paired_masks.add(mask_name)
    return pairs, [name for name in image_names if name not in pairs and name not in paired_masks]


def _remove_role_words(stem: str) -> str:
    return _PLACEHOLDER + _ROLE_WORD.sub("_", stem).strip("_")  # The prefix keeps it apart from exact stems.


def _iterate_keys(pattern: re.Pattern[str], directory: str) -> Iterator[str]:
    """Yield `directory` with each match of `pattern` blanked in turn, so that parallel directories share a key."""
    for match in pattern.finditer(directory):
        yield directory[: match.start()] + _PLACEHOLDER + directory[match.end() :]
