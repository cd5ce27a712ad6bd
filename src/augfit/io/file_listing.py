"""List the files of a dataset, select a split, and resolve the paths that an index file names."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from augfit.utils.errors import AugfitError

_SYSTEM_NAMES = frozenset({"__MACOSX", "Thumbs.db", "desktop.ini"})
_SPLIT_PATTERNS = {"train": r"train(?:ing)?", "val": r"val|valid|validation|dev", "test": r"test(?:ing)?"}
_MAX_WARNING_COUNT = 20
_PROBE_COUNT = 16
"""How many of an index file's paths are looked up in each candidate directory."""
_MAX_CANDIDATE_COUNT = 500


def is_data_name(name: str) -> bool:
    """Return False for hidden files, and for what operating systems and archivers leave behind."""
    return not name.startswith(".") and name not in _SYSTEM_NAMES


def list_files(root: Path) -> list[str]:
    """Return the sorted POSIX paths of the files under `root`, relative to it. Each linked directory is read once."""
    names = []
    visited = set()
    for directory, directory_names, file_names in os.walk(root, followlinks=True, onerror=_warn_unlisted):
        real_path = os.path.realpath(directory)
        if real_path in visited:
            directory_names.clear()
            continue
        visited.add(real_path)
        directory_names[:] = sorted(filter(is_data_name, directory_names))
        prefix = "".join(f"{part}/" for part in Path(directory).relative_to(root).parts)
        names += [prefix + name for name in file_names if is_data_name(name)]
    return sorted(names)


def parse_split(name: str) -> str | None:
    """Return "train", "val" or "test" if `name` is a spelling of one, such as "Valid" or "train2017"."""
    for split, pattern in _SPLIT_PATTERNS.items():
        if re.fullmatch(rf"(?:{pattern})(?:[_ -]?(?:\d+|set|data|images))?", name, re.IGNORECASE):
            return split
    return None


def select_split(splits: Sequence[str | None], requested: str | None, source: Path, notes: list[str]) -> list[int]:
    """Return the indices of the items to read, given each one's split. By default that is the training split."""
    available = {split for split in splits if split}
    if requested:
        selected = parse_split(requested) or requested
        if selected not in available:
            raise AugfitError(f"{source} has no split {requested!r}. It has: {', '.join(sorted(available)) or 'none'}.")
    elif "train" in available and len(available) > 1:
        selected = "train"
        notes.append(f"Reading only the training split of {source}, so that held-out items stay untouched.")
    else:
        return list(range(len(splits)))
    return [index for index, split in enumerate(splits) if split == selected]


def select_split_files(names: Sequence[str], requested: str | None, root: Path, notes: list[str]) -> list[str]:
    """Return the files of one split, where a directory in each path names its split."""
    directories = [name.rpartition("/")[0] for name in names]
    split_by_directory = {
        directory: next(filter(None, map(parse_split, directory.split("/"))), None) for directory in set(directories)
    }
    splits = [split_by_directory[directory] for directory in directories]
    return [names[index] for index in select_split(splits, requested, root, notes)]


def find_base_directory(index_path: Path, names: Sequence[str], includes_parent: bool = False) -> Path | None:
    """Return the directory near `index_path` that its relative `names` start from, or None if no file is found."""
    probes = names[:: max(1, len(names) // _PROBE_COUNT)]
    own_directory = to_absolute(index_path).parent
    found_counts = Counter[Path]()
    for directory in _iterate_nearby_directories(own_directory, includes_parent):
        found_counts[directory] = sum(is_file(directory / name) for name in probes)
        if found_counts[own_directory] > len(probes) / 2:
            return own_directory
    candidates = list({path.resolve(): path for path, count in found_counts.items() if count}.values())
    if not candidates:
        return None
    # train.csv and instances_train2017.json belong with train/ and train2017/, even if val/ has equal file names.
    index_split = find_split_in_name(index_path.stem)
    of_split = [path for path in candidates if index_split and index_split in map(find_split_in_name, path.parts[-2:])]
    best_count = max(found_counts[path] for path in of_split or candidates)
    best = [path for path in of_split or candidates if found_counts[path] == best_count]
    if len(best) > 1:
        raise AugfitError(f"The files that {index_path} names are in both {best[0]} and {best[1]}. Pass --root.")
    return best[0]


def find_split_in_name(name: str) -> str | None:
    """Return the split that a word of `name` gives, as in "instances_train2017"."""
    return next(filter(None, map(parse_split, re.split(r"[\W_]+", name))), None)


def relativize_paths(anchor: Path, paths: Sequence[str]) -> tuple[Path, list[str]]:
    """Return a root and the absolute `paths` relative to it: `anchor` if it holds them all, or their common parent."""
    root = to_absolute(anchor)
    common = Path(os.path.commonpath({os.path.dirname(path) for path in paths}))  # noqa: PTH120  A Path each is slow.
    root = root if common.is_relative_to(root) else common
    prefix_length = len(str(root).rstrip(os.sep)) + 1
    return root, [path[prefix_length:].replace(os.sep, "/") for path in paths]


def join_path(directory: Path, name: str) -> str:
    """Return the normalized absolute path of `name` from an index file, which may use Windows separators."""
    return os.path.abspath(os.path.join(directory, name.replace("\\", "/")))  # noqa: PTH100, PTH118  A Path each is slow.


def to_absolute(path: Path) -> Path:
    """Return `path` absolute and without "..", leaving symbolic links as they are."""
    return Path(join_path(path, "."))


def is_file(path: str | Path) -> bool:
    """Return whether `path` is a file. Any text may be passed, however long."""
    return os.path.isfile(path)  # noqa: PTH113


def warn_each(messages: Sequence[str]) -> None:
    """Warn with the first few `messages`, and with a count of the others."""
    for message in messages[:_MAX_WARNING_COUNT]:
        warnings.warn(message, stacklevel=1)
    if len(messages) > _MAX_WARNING_COUNT:
        warnings.warn(f"The same holds for {len(messages) - _MAX_WARNING_COUNT:,} more files.", stacklevel=1)


def _warn_unlisted(error: OSError) -> None:
    warnings.warn(f"Skipped: {error.filename} cannot be listed ({error.strerror}).", stacklevel=1)


def _iterate_nearby_directories(start: Path, includes_parent: bool) -> Iterator[Path]:
    """Yield `start`, its parent, and the directories up to two levels below `start` (or below its parent)."""
    yield start
    yield start.parent
    level = [start.parent if includes_parent else start]
    for _ in range(2):
        level = [child for directory in level for child in _list_directories(directory)][:_MAX_CANDIDATE_COUNT]
        yield from level


def _list_directories(directory: Path) -> list[Path]:
    return [directory / name for name in sorted(next(os.walk(directory), ("", [], []))[1]) if is_data_name(name)]
