"""Find out which layout a path holds, and open it."""

from dataclasses import replace
from pathlib import Path

from augfit.io.dataset import Dataset
from augfit.io.dataset_options import DatasetOptions, LayoutName
from augfit.io.file_listing import find_split_in_name, list_files, select_split
from augfit.io.layouts.class_directories import ClassDirectoryDataset, find_class_labels, select_media_files
from augfit.io.layouts.coco import CocoDataset, read_coco_document
from augfit.io.layouts.file_list import open_files
from augfit.io.layouts.masks import MaskDirectoryDataset, has_mask_layout
from augfit.io.layouts.npz import NpzDataset
from augfit.io.layouts.yolo import YoloDataset, has_yolo_labels
from augfit.io.layouts.yolo_config import CONFIG_SUFFIXES, YoloConfig, read_yolo_config
from augfit.io.lineage import SOURCES_FILE_NAME
from augfit.io.suffixes import MEDIA_SUFFIXES, TABLE_FORMATS, get_stem, get_suffix, get_table_suffix, remove_suffix
from augfit.utils.errors import AugfitError, format_missing_dependency

_MAX_INDEX_DEPTH = 2
"""A COCO file lies at most this many directories deep, as in train/annotations/."""
_MAX_INDEX_COUNT = 20
"""More JSON or table files than this are data of another type, not descriptions of the dataset."""
_COCO_PROBE_BYTES = 2**16
_SIDECAR_SUFFIXES = (".xml", ".json")
"""Pascal VOC and LabelMe keep each image's annotations in such a file."""


def open_layout(path: Path, options: DatasetOptions) -> Dataset:
    """Open the dataset at `path`. Raise AugfitError, naming the option to pass, if it has two plausible readings."""
    if not path.exists():
        raise AugfitError(f"{path} does not exist.")
    if not options.reads_labels:
        # Unlabeled data need not have the labeled data's columns, so they are looked for but not required.
        named_columns = {role: name for role, name in options.get_columns().items() if name}
        options = replace(
            options, target=(), group=None, task=None, saved_columns=options.saved_columns | named_columns
        )
    if path.is_dir():
        return _open_directory(path, options)
    suffix = path.suffix.lower()
    if suffix in MEDIA_SUFFIXES:
        options.check_applicable(f"the single file {path}", ["sample_rate"], [])
        return open_files([path], options.sample_rate)
    if suffix == ".npz":
        _check_layout(path, options, "npz")
        return NpzDataset(path, options)
    if suffix == ".json":
        _check_layout(path, options, "coco")
        document = read_coco_document(path)
        if document is None:
            raise AugfitError(f"{path} is not COCO JSON, which has the keys images, annotations and categories.")
        return CocoDataset(path, document, options)
    if suffix in CONFIG_SUFFIXES:
        _check_layout(path, options, "yolo")
        config = read_yolo_config(path)
        if config is None or not {"train", "val", "test"} & config.document.keys():
            raise AugfitError(f"{path} is not a YOLO data.yaml, which has the keys names and train.")
        return YoloDataset(path.parent, [], config, options)
    _check_layout(path, options, "files", "table")
    return _open_table(path, options)


def _check_layout(path: Path, options: DatasetOptions, *layouts: LayoutName) -> None:
    if options.layout not in (None, *layouts):
        raise AugfitError(f"--layout {options.layout} does not apply to {path}, only {' or '.join(layouts)}.")


def _open_table(path: Path, options: DatasetOptions) -> Dataset:
    try:
        from augfit.io.layouts.file_table import FileTableDataset, find_path_columns
        from augfit.io.tables import match_columns, read_table
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(format_missing_dependency("A table file", error, "table"), name=error.name) from error

    file = read_table(path, options.encoding)
    options = options.resolve_columns(lambda name: bool(match_columns(file.frame, name)))
    has_files = options.files or (not options.text and not options.prefers_rows and find_path_columns(file.frame))
    if options.layout == "files" or (options.layout is None and has_files):
        return FileTableDataset(path, file, options)
    from augfit.io.layouts.table import TableDataset  # It imports the table modality, which files do not need.

    return TableDataset(path, file, options)


def _open_directory(root: Path, options: DatasetOptions) -> Dataset:
    _check_layout(root, options, "classes", "files", "masks", "yolo", "coco")
    names = list_files(root)
    coco_names = _find_coco_files(root, names) if options.layout in (None, "coco") else []
    layout = options.layout or _infer_layout(root, names, bool(coco_names), options)
    if layout == "yolo":
        return YoloDataset(root, names, _find_yolo_config(root, names), options)
    if layout == "masks":
        return MaskDirectoryDataset(root, names, options)
    if layout == "coco":
        return _open_index_file(root, coco_names, "COCO file", options)
    if layout == "files":
        return _open_index_file(root, _find_file_tables(root, names, options), "table of file paths", options)
    return ClassDirectoryDataset(root, names, options)


def _infer_layout(root: Path, names: list[str], has_coco: bool, options: DatasetOptions) -> LayoutName:
    media_names = select_media_files(names)
    evidence: dict[LayoutName, bool] = {
        "yolo": has_yolo_labels(root, names) if media_names else _find_yolo_config(root, names) is not None,
        "coco": has_coco,
        "masks": has_mask_layout(names),
    }
    layouts = [layout for layout, is_present in evidence.items() if is_present]
    if options.target or options.group or options.files:
        return "files"
    if not layouts and _find_file_tables(root, names, options):
        class_names = {label for label in find_class_labels(media_names) or () if label}
        has_classes = len([name for name in class_names if not find_split_in_name(name)]) > 1
        layouts = ["classes", "files"] if has_classes else ["files"]
    if len(layouts) > 1:
        choices = " or ".join(f"--layout {layout}" for layout in layouts)
        raise AugfitError(f"{root} can be read in {len(layouts)} ways. Pass {choices}.")
    if not layouts and options.reads_labels:
        _check_no_sidecar_annotations(root, names, media_names)
    return layouts[0] if layouts else "classes"


def _check_no_sidecar_annotations(root: Path, names: list[str], media_names: list[str]) -> None:
    """Raise if images have annotations in a format that is not read, since their copies would lose them."""
    sidecar_names = [name for name in names if get_suffix(name) in _SIDECAR_SUFFIXES]
    stems = {get_stem(name) for name in media_names} if sidecar_names else set()
    for name in [name for name in sidecar_names if get_stem(name) in stems][:_MAX_INDEX_COUNT]:
        content = _read_ends(root / name)
        if b"<bndbox" in content or b'"shapes"' in content:
            raise AugfitError(
                f"{root / name} holds Pascal VOC or LabelMe annotations, which augfit does not read. Convert them to "
                "YOLO or COCO, or pass --layout classes to ignore them."
            )


def _open_index_file(root: Path, names: list[str], noun: str, options: DatasetOptions) -> Dataset:
    """Open the one COCO file or table of the selected split."""
    notes: list[str] = []
    splits = [find_split_in_name(remove_suffix(name)) for name in names]
    if any(splits):
        names = [names[index] for index in select_split(splits, options.split, root, notes)]
        options = replace(options, split=None)
    if len(names) != 1:
        found = f"several: {', '.join(names)}. Pass the one to read" if names else "none"
        raise AugfitError(f"One {noun} is needed in {root}, but it has {found}.")
    dataset = open_layout(root / names[0], options)
    dataset.notes[:0] = [f"Reading {root / names[0]}.", *notes]
    return dataset


def _find_yolo_config(root: Path, names: list[str]) -> YoloConfig | None:
    paths = [root / name for name in names if "/" not in name and get_suffix(name) in CONFIG_SUFFIXES]
    configs = list(filter(None, map(read_yolo_config, paths)))
    if len(configs) > 1:
        raise AugfitError(
            f"{root} has several YOLO files: {configs[0].path} and {configs[1].path}. Pass the one to read."
        )
    return configs[0] if configs else None


def _find_coco_files(root: Path, names: list[str]) -> list[str]:
    """Return the JSON files that look like COCO, without parsing them, since they can be very large."""
    candidates = [name for name in names if get_suffix(name) == ".json" and name.count("/") <= _MAX_INDEX_DEPTH]
    if len(candidates) > _MAX_INDEX_COUNT:
        return []
    found = [name for name in candidates if _is_coco_text(_read_ends(root / name))]
    return [name for name in found if "instances" in name] or found


def _is_coco_text(content: bytes) -> bool:
    has_objects = b'"category_id"' in content or b'"categories"' in content
    return has_objects and (b'"image_id"' in content or b'"file_name"' in content)


def _find_file_tables(root: Path, names: list[str], options: DatasetOptions) -> list[str]:
    """Return the tables at the top of `root` that have a column of paths."""
    top_names = [name for name in names if "/" not in name and not name.endswith((SOURCES_FILE_NAME, ".txt"))]
    table_names = [name for name in top_names if get_table_suffix(Path(name)) in TABLE_FORMATS]
    if options.files or not table_names or len(table_names) > _MAX_INDEX_COUNT:
        return table_names if options.files else []
    try:
        from augfit.io.layouts.file_table import find_path_columns
        from augfit.io.tables import read_table
    except ModuleNotFoundError:
        return []  # Without the table extra, a table is a file of another type, and a note counts it.
    found = []
    for name in table_names:
        try:
            if find_path_columns(read_table(root / name, options.encoding).frame):
                found.append(name)
        except AugfitError:
            if options.layout or options.target:
                raise
    return found


def _read_ends(path: Path) -> bytes:
    """Return the start and the end of a file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        start = file.read(_COCO_PROBE_BYTES)
        file.seek(max(len(start), path.stat().st_size - _COCO_PROBE_BYTES))
        return start + file.read()
