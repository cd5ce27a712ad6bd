"""Finds the fields of a sample that have one entry for each box."""

from collections.abc import Iterator, Mapping

from augfit.core.labels import to_python_scalar
from augfit.core.types import Item
from augfit.data.sample_annotations import BOX_WORDS, LABEL_WORDS, AnnotationField, get_numeric_shape
from augfit.data.sample_tree import FieldPath, get_children, get_field_name, get_value, split_words

# The length of such a field equals the box count only by coincidence: "orig_size", "image_id".
_IMAGE_LEVEL_WORDS = frozenset({"image", "img", "size", "shape", "scale", "caption", "captions", "input", "attention"})


def find_record(sample: Item, path: FieldPath) -> tuple[FieldPath, int] | None:
    """Return the path of the list of objects that holds the single box at `path`, and the index of its object."""
    for depth in range(len(path) - 1, 0, -1):
        index = path[depth]
        if isinstance(index, int) and _is_homogeneous_sequence(get_value(sample, path[:depth])):
            return path[:depth], index
    return None


def find_per_box_fields(sample: Item, path: FieldPath, box_count: int, excluded: set[FieldPath]) -> list[FieldPath]:
    """Return the paths of the sequences that have one entry for each of the `box_count` boxes at `path`.

    These are all sequences of that length in the container of the boxes, and unnamed ones and labels outside it.
    """
    value = get_value(sample, path)
    has_box_name = bool(BOX_WORDS.intersection(split_words(get_field_name(path))))
    is_record_list = isinstance(value, list | tuple) and any(isinstance(member, Mapping) for member in value)
    is_container = not has_box_name and (is_record_list or isinstance(value, Mapping))
    container_path = path if is_container else path[:-1]

    def find_paths(node: Item, node_path: FieldPath) -> Iterator[FieldPath]:
        words = split_words(get_field_name(node_path))
        if node_path in excluded or _IMAGE_LEVEL_WORDS.intersection(words):
            return
        is_sequence = getattr(node, "ndim", 0) > 0 or _is_homogeneous_sequence(node)
        contains_boxes = len(node_path) < len(path) and path[: len(node_path)] == node_path
        if not is_sequence or contains_boxes:
            keys = [path[len(node_path)]] if is_sequence and node_path else get_children(node)
            for key in keys:
                yield from find_paths(get_value(node, (key,)), (*node_path, key))
        elif len(node) == box_count:
            is_beside_boxes = node_path[: len(container_path)] == container_path
            if is_beside_boxes or not words or (LABEL_WORDS.intersection(words) and len(path) <= 2):
                yield node_path

    paths = list(find_paths(sample, ()))
    return paths if isinstance(value, Mapping) or path in paths else [path, *paths]


def find_box_labels(sample: Item, field: AnnotationField) -> list[Item] | None:
    """Return the class of each box of `field`, from a label field beside it, or None if there is none."""
    shape = get_numeric_shape(get_value(sample, (*field.path, *field.coordinate_keys[:1]))) or ()
    has_rows = len(shape) == (1 if field.coordinate_keys else 2) or shape == (0,)
    if has_rows:
        paths = [path for path in find_per_box_fields(sample, field.path, shape[0], set()) if path != field.path]
    else:
        containers = (field.path, field.path[:-1])
        paths = [(*path, key) for path in containers for key in get_children(get_value(sample, path))]
    for words in (LABEL_WORDS, frozenset({"name", "names"})):
        for path in paths:
            if words.intersection(split_words(get_field_name(path))):
                labels = get_value(sample, path)
                return list(map(to_python_scalar, labels if has_rows else [labels]))
    return None


def _is_homogeneous_sequence(value: Item) -> bool:
    """Return whether `value` lists equal things, unlike a tuple of different targets."""
    if type(value) is tuple:
        return len({type(member) for member in value}) <= 1
    return isinstance(value, list)
