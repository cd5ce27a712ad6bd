"""A table with a column of image or audio paths, and columns of labels, groups or mask paths."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from augfit.io.augmentation_job import AugmentationJob
from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_dataset import OutputItem
from augfit.io.file_listing import (
    find_base_directory,
    is_file,
    join_path,
    list_files,
    parse_split,
    relativize_paths,
    select_split,
    to_absolute,
    warn_each,
)
from augfit.io.layouts.class_directories import select_media_files
from augfit.io.layouts.masks import MaskedFileDataset
from augfit.io.source_rows import is_blank, select_source_rows
from augfit.io.suffixes import MEDIA_SUFFIXES, TABLE_FORMATS, get_suffix, get_table_suffix, remove_suffix
from augfit.io.table_targets import TABLE_TASKS, read_groups, read_targets
from augfit.io.tables import TableFile, find_column, write_table
from augfit.utils.errors import AugfitError

_TARGET_NAME = re.compile(r"labels?|class(?:es|[ _]?name)?|category|target|y", re.IGNORECASE)
_GROUP_NAME = re.compile(r"(?:group|patient|subject|speaker)(?:[ _]?id)?", re.IGNORECASE)
_MASK_NAME = re.compile(r".*(?:mask|seg|label|annotation|ground.?truth).*|gt(?:_.*)?", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"split|subset|set|partition", re.IGNORECASE)
_GEOMETRY_NAME = re.compile(
    r"(?:.*[\W_])?(?:[xy][ _]?(?:min|max)|[xy][12]|b?box(?:es)?|keypoints|landmarks|polygon|rle|encodedpixels)",
    re.IGNORECASE,
)
_PROBE_ROW_COUNT = 200


class FileTableDataset(MaskedFileDataset):
    """A row whose file is missing is named and skipped. A copy's row is its source's, with the paths replaced."""

    def __init__(self, path: Path, file: TableFile, options: DatasetOptions) -> None:
        applicable = ("target", "group", "files", "root", "split", "sample_rate")
        options.check_applicable(f"the table of files {path}", applicable, (*TABLE_TASKS, "segmentation"))
        self._path = path
        self._file = file
        self._path_column, self._mask_column = _select_path_columns(path, file.frame, options)
        target_columns = self._select_target_columns(options)
        keeps_blank_labels = options.task == "multilabel" and len(target_columns) == 1
        rows = select_source_rows(file.frame, [] if keeps_blank_labels else target_columns)
        notes = [*file.notes, *rows.notes]
        frame = _select_split_rows(rows.frame, options.split, path, notes)
        path_columns = [self._path_column, *filter(None, [self._mask_column])]
        base, paths = _resolve_paths(path, frame[self._path_column], options.root)
        mask_paths = _resolve_paths(path, frame[self._mask_column], options.root)[1] if self._mask_column else paths
        indices = [index for index, pair in enumerate(zip(paths, mask_paths, strict=True)) if all(pair)]
        if not indices:
            raise AugfitError(f"No row of {path} has a file in each of {', '.join(path_columns)}.")
        if self._mask_column and paths[indices[0]] == mask_paths[indices[0]]:
            raise AugfitError(
                f"The columns {' and '.join(path_columns)} of {path} name the same files. Add their directories."
            )
        all_paths = [paths[index] for index in indices] + [mask_paths[index] for index in indices]
        root, names = relativize_paths(to_absolute(path).parent if options.root is None else base, all_paths)
        super().__init__(root, names[: len(indices)], options, notes)
        self._frame = frame.iloc[indices].reset_index(drop=True)
        if self._mask_column:
            self.mask_names = names[len(indices) :]
            self.task = "segmentation"
        if target_columns:
            targets = read_targets(self._frame[target_columns], options)
            self.labels, self.task, self.classes = targets.labels, targets.task, targets.classes
            self._named_labels = targets.named_labels
        group_column = find_column(frame, options.group) if options.group else _match_column(frame, _GROUP_NAME)
        self._set_groups(read_groups(self._frame[group_column]) if group_column else None)
        self._set_description(
            f"{self._item_noun} in the column {self._path_column!r}", "masks" if self.task == "segmentation" else None
        )
        roles = {"targets": ", ".join(map(repr, target_columns)), "groups": group_column and repr(group_column)}
        self.description += "".join(f"; {role} from {columns}" for role, columns in roles.items() if columns)

    def write_copies(self, output: Path, job: AugmentationJob) -> int:
        """Write a directory with the files and a table of the input's name."""
        if get_table_suffix(output) in TABLE_FORMATS:
            raise AugfitError(f"The output holds files beside their table, so it must be a directory, not {output}.")
        if column := _match_column(self._frame, _GEOMETRY_NAME):
            raise AugfitError(
                f"The column {column!r} of {self._path} looks like coordinates, which would not follow the images. "
                "Convert the annotations to YOLO or COCO, or remove or rename the column."
            )
        return super().write_copies(output, job)

    def _select_target_columns(self, options: DatasetOptions) -> list[str]:
        frame = self._file.frame
        if options.task == "segmentation" and not self._mask_column:
            raise AugfitError(f"{self._path} has no column of mask paths. Name it with --target.")
        columns = [find_column(frame, name) for name in options.target]
        if not columns and not self._mask_column:
            columns = list(filter(None, [_match_column(frame, _TARGET_NAME)]))
        columns = [column for column in columns if column != self._mask_column]
        if columns and options.task == "segmentation":
            raise AugfitError(
                f"The targets of segmentation are the masks in {self._mask_column!r}, not {columns[0]!r}."
            )
        return columns if options.reads_labels else []

    def _get_index_paths(self) -> list[Path]:
        return [self._path]

    def _save_index(self, output: Path, items: list[OutputItem]) -> None:
        frame = self._frame.iloc[[item.source_index for item in items]].reset_index(drop=True)
        frame[self._path_column] = [item.name for item in items]
        if self._mask_column:
            frame[self._mask_column] = [self._get_output_mask_name(item) for item in items]
        template = self._file
        if template.schema and not isinstance(self._frame[self._path_column].iloc[0], str):
            template = replace(template, schema=None)  # Numeric ids have become paths.
        write_table(frame, output / self._path.name, template)


def find_path_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns in which most cells end in an image or audio suffix."""
    probe = frame.iloc[:: max(1, len(frame) // _PROBE_ROW_COUNT)]
    return [str(name) for name, column in probe.items() if _contains_paths(column.dropna().tolist())]


def _contains_paths(cells: Sequence[object]) -> bool:
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    path_count = sum(get_suffix(text) in MEDIA_SUFFIXES and "://" not in text for text in texts)
    return path_count > len(cells) / 2


def _match_column(frame: pd.DataFrame, pattern: re.Pattern[str]) -> str | None:
    return next((find_column(frame, name) for name in frame.columns if pattern.fullmatch(name.strip())), None)


def _select_path_columns(path: Path, frame: pd.DataFrame, options: DatasetOptions) -> tuple[str, str | None]:
    """Return the column of the items' paths, and that of their masks' if there is one."""
    columns = find_path_columns(frame)
    item_columns = [find_column(frame, options.files)] if options.files else []
    targets = [find_column(frame, name) for name in options.target]
    mask_columns = [name for name in columns if name in targets] or list(filter(_MASK_NAME.fullmatch, columns))
    mask_columns = (
        [name for name in mask_columns if name not in item_columns] if len(columns) > 1 or item_columns else []
    )
    item_columns = item_columns or [name for name in columns if name not in mask_columns]
    if len(item_columns) != 1:
        found = f"several columns of paths ({', '.join(map(repr, columns))})" if columns else "no column of paths"
        raise AugfitError(f"{path} has {found}. Name the one that holds the items with --files.")
    if len(mask_columns) > 1:
        raise AugfitError(f"{path} has several columns of masks ({', '.join(mask_columns)}). Name one with --target.")
    return item_columns[0], mask_columns[0] if mask_columns and options.reads_labels else None


def _select_split_rows(frame: pd.DataFrame, requested: str | None, path: Path, notes: list[str]) -> pd.DataFrame:
    column = _match_column(frame, _SPLIT_NAME)
    cells = [str(cell).strip() for cell in frame[column].tolist()] if column else [""] * len(frame)
    split_by_cell = {cell: parse_split(cell) or cell for cell in set(cells)}
    return frame.iloc[select_split([split_by_cell[cell] for cell in cells], requested, path, notes)]


def _resolve_paths(table_path: Path, column: pd.Series, root: Path | None) -> tuple[Path, list[str]]:
    """Return the base directory and each cell's absolute path, which is "" for a missing file."""
    cells = ["" if is_blank(cell) else str(cell).strip().replace("\\", "/") for cell in column.tolist()]
    base = root or find_base_directory(table_path, cells)
    paths = [join_path(base, cell) for cell in cells] if base else []
    found_count = sum(map(is_file, paths))
    if found_count <= len(cells) / 2 and (base or not _contains_paths(cells)):
        # The cells may be bare names of files that lie in several directories, such as one for each class.
        matched_paths = _match_file_names(root or table_path.parent, cells)
        if sum(map(bool, matched_paths)) > found_count:
            base, paths = root or table_path.parent, matched_paths
    is_found = [is_file(path) and get_suffix(path) in MEDIA_SUFFIXES for path in paths]
    if base is None or not any(is_found):
        raise AugfitError(
            f"None of the files in the column {column.name!r} of {table_path}, such as {cells[0]!r}, was found. Pass "
            "--root with their directory, or --layout table to use the rows themselves as the items."
        )
    missing_cells = [cell for cell, found in zip(cells, is_found, strict=True) if not found]
    warn_each([f"Skipped: the file {cell!r}, which {table_path} lists, is missing." for cell in missing_cells])
    return base, [path if found else "" for path, found in zip(paths, is_found, strict=True)]


def _match_file_names(directory: Path, cells: list[str]) -> list[str]:
    """Find each cell among the files under `directory`, by its name with or without the suffix."""
    matches: dict[str, list[str]] = {}
    for name in select_media_files(list_files(directory)):
        file_name = name.rpartition("/")[2]
        for key in (file_name, remove_suffix(file_name)):
            matches.setdefault(key, []).append(name)
    for cell in cells:
        if len(names := matches.get(cell, [])) > 1:
            raise AugfitError(f"{cell!r} may be {names[0]} or {names[1]} in {directory}. Pass --root, or fuller paths.")
    return [join_path(directory, matches[cell][0]) if cell in matches else "" for cell in cells]
