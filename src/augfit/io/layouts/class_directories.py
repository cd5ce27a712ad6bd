"""One directory for each class, or a directory of unlabeled files."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_dataset import FileDataset
from augfit.io.file_listing import parse_split, select_split
from augfit.io.lineage import SOURCES_FILE_NAME
from augfit.io.suffixes import AUDIO_SUFFIXES, IMAGE_SUFFIXES, MEDIA_SUFFIXES, get_suffix
from augfit.utils.errors import AugfitError


class ClassDirectoryDataset(FileDataset):
    """Where the directory has `train/` beside `val/` or `test/`, only `train/` is read."""

    def __init__(self, root: Path, all_names: list[str], options: DatasetOptions) -> None:
        options.check_applicable(f"the class directories in {root}", ("split", "sample_rate"), ["classification"])
        notes: list[str] = []
        root, all_names = _enter_split_directory(root, all_names, options.split, notes)
        names = select_media_files(all_names)
        if not names:
            raise AugfitError(f"{root} is empty: it holds no file that ends in {', '.join(sorted(MEDIA_SUFFIXES))}.")
        if other_count := len(all_names) - len(names) - all_names.count(SOURCES_FILE_NAME):
            notes.append(f"Left out {other_count:,} file(s) of other types.")
        labels = find_class_labels(names) if options.reads_labels else None
        if labels and (unlabeled_count := labels.count("")):
            notes.append(f"Left out {unlabeled_count:,} file(s) that are in no class directory.")
            names = [name for name, label in zip(names, labels, strict=True) if label]
        super().__init__(root, names, options, notes)
        if labels:
            self._set_class_labels(np.array([label for label in labels if label]))
        self._set_groups()
        self._set_description(f"{self._item_noun} in {'class directories' if labels else 'a directory'}")


def select_media_files(names: Sequence[str]) -> list[str]:
    """Return the images or the audio files among `names`, whichever are more."""
    images = [name for name in names if get_suffix(name) in IMAGE_SUFFIXES]
    clips = [name for name in names if get_suffix(name) in AUDIO_SUFFIXES]
    return max(images, clips, key=len)


def find_class_labels(names: Sequence[str]) -> list[str] | None:
    """Return each file's class directory ("" for a file in none), or None if most files are in none."""
    # An archive often unpacks to a single directory, which then holds the classes.
    wrapper = _find_common_directory({name.rpartition("/")[0] for name in names})
    for prefix_length in (len(wrapper) + 1, 0) if wrapper else (0,):
        parts = (name[prefix_length:].partition("/") for name in names)
        labels = [directory if separator else "" for directory, separator, _ in parts]
        if labels.count("") <= len(labels) / 2:
            return labels
    return None


def _find_common_directory(directories: Collection[str]) -> str:
    levels = zip(*(directory.split("/") for directory in directories), strict=False)
    return "/".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))


def _enter_split_directory(
    root: Path, names: list[str], requested: str | None, notes: list[str]
) -> tuple[Path, list[str]]:
    """Return the directory of the split to read with its files, or `root` with `names` if there are no splits."""
    directories = sorted({name.rpartition("/")[0] + "/" for name in select_media_files(names)})
    wrapper = _find_common_directory({directory.removesuffix("/") for directory in directories})
    for prefix in dict.fromkeys(["", f"{wrapper}/" if wrapper else ""]):
        children = sorted({directory.removeprefix(prefix).partition("/")[0] for directory in directories} - {""})
        splits = [parse_split(child) for child in children]
        selected = select_split(splits, requested if any(splits) else None, root, notes)
        # "train" beside "car" and "bus" is a class.
        if len(selected) == 1 and splits[selected[0]]:
            prefix += f"{children[selected[0]]}/"
            return root / prefix, [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        if len(selected) < len(children):
            raise AugfitError(
                f"{root} has several directories for one split. Pass one, such as {children[selected[0]]}."
            )
    if requested:
        raise AugfitError(f"{root} has no directory for the split {requested!r}.")
    return root, names
