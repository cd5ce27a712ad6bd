"""TANDA's transplants (Ratner et al. 2017, appendix D.3): a mass, moved and Poisson-blended into normal tissue."""

import math
from collections.abc import Hashable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import FunctionTransform, Seed
from augfit.core.types import FloatArray, Item, Items, JsonObject
from augfit.data.annotated import Annotated, as_array, get_image
from augfit.image.annotations.containers import restore_container
from augfit.image.image_format import ImageFormat
from augfit.image.keywords import parse_numbers
from augfit.image.pixels import FLOAT32, FULL_SCALE, UINT16, Pixels, convert_channels, convert_dtype, resize_by_area
from augfit.image.transforms.background_bank import BackgroundBank
from augfit.utils.errors import AugfitError

type BinaryMask = NDArray[np.uint8]

_CONTEXT_MARGIN = 10  # Pixels around the mass that are moved with it, as in TANDA.
_EDGE_MARGIN = 2  # Pixels between the mass and the image's edge, since blending needs tissue on every side.
_MAX_BACKGROUND_COUNT = 200  # Bounds the memory of a fitted bank.
_SMOOTHING_FRACTION = 1 / 32  # The sigma of the segmentation's blur, as a fraction of the shorter side.
_DISTANCE_PENALTY = 4  # Keeps the segmentation out of distant tissue of a similar intensity.
_MAX_MASS_RADIUS = 0.4  # As a fraction of the sides.


class Transplant(FunctionTransform):
    """Takes the mass from an Annotated item's mask, or else from `segment_mass`. An empty mask changes nothing."""

    modality = "image"
    kind = "transplant"
    state: BackgroundBank | None

    def __init__(
        self, shift: tuple[int, int] = (0, 0), degrees: float = 0, tissue: BackgroundBank | None = None
    ) -> None:
        if len(parse_numbers(shift)) != 2 or len(parse_numbers(degrees)) != 1:
            raise AugfitError(f"A transplant needs shift=(x, y) and finite degrees, not {shift!r} and {degrees!r}.")
        self.shift = int(shift[0]), int(shift[1])
        self.degrees = float(degrees)
        self.state = tissue
        self.name = f"transplant-rotate{degrees:+g}" if degrees else "transplant"
        if any(self.shift):
            self.name += "{:+d}{:+d}".format(*self.shift)

    @property
    def family(self) -> str:
        return self.kind

    def parameters(self) -> JsonObject:
        return {"kind": self.kind, "shift": list(self.shift), "degrees": self.degrees}

    def run(self, item: Item, seed: Seed, label: Hashable = None) -> Item:
        if self.state is None:
            raise AugfitError(
                "it has no normal tissue, which a policy file holds only with save_tissue=True. "
                "Call policy.fitted_to(X), or use af.image.mammography(tissue)."
            )
        image_format = ImageFormat.from_keywords(self.data_format)
        if image_format.is_clip(get_image(item)):
            raise AugfitError("it takes single images, not clips.")
        if isinstance(item, Annotated) and any(map(_has_entries, (item.boxes, item.keypoints, item.polygons))):
            raise AugfitError("it moves a mask, but no boxes, polygons or keypoints.")
        pixels = image_format.read(item)
        height, width, channel_count = pixels.shape
        mask = _find_mass(item, pixels)
        left, top, mass_width, mass_height = cv2.boundingRect(mask)
        matrix = cv2.getRotationMatrix2D((left + (mass_width - 1) / 2, top + (mass_height - 1) / 2), self.degrees, 1)
        matrix += [[0, 0, self.shift[0]], [0, 0, self.shift[1]]]
        moved_mask = np.asarray(cv2.warpAffine(mask, matrix, (width, height), flags=cv2.INTER_NEAREST), np.uint8)
        window = _find_blending_window(moved_mask)
        if window is None:
            return None

        moved = cv2.warpAffine(pixels.astype(FLOAT32), matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        background_index = int(np.random.default_rng(seed).integers(len(self.state.images)))
        background = self.state.read_background(background_index, image_format.value_range)
        full_scale = FULL_SCALE[pixels.dtype]
        result = convert_channels(resize_by_area(background, height, width), channel_count)
        result = result * (full_scale / FULL_SCALE[UINT16])
        result[window] = blend_poisson(np.asarray(np.atleast_3d(moved)[window], FLOAT32), result[window])
        result = result if pixels.dtype == FLOAT32 else np.rint(result)
        image = image_format.write(result.clip(0, full_scale).astype(pixels.dtype), get_image(item))
        if not isinstance(item, Annotated):
            return image
        if item.mask is None:
            return replace(item, image=image)
        levels = moved_mask.astype(bool) * as_array(item.mask).max()
        return replace(item, image=image, mask=restore_container(levels, item.mask))


def fit_background_bank(X: Items, image_format: ImageFormat) -> BackgroundBank:
    """Return the items whose mask is empty or, if there are none, items with their mass removed."""
    normal_items = [item for item in X if (mask := _get_mask(item)) is not None and not mask.any()]
    items = normal_items or list(X)
    items = items[:: math.ceil(len(items) / _MAX_BACKGROUND_COUNT)]
    images = [image_format.read(item) if normal_items else _remove_mass(item, image_format) for item in items]
    return BackgroundBank([convert_dtype(image, UINT16) for image in images], is_full_scale=True)


def blend_poisson(patch: FloatArray, background: FloatArray) -> FloatArray:
    """Return the solution of Poisson's equation with the gradients of `patch` and the boundary of `background`."""
    from scipy import fft

    # The correction to the patch is harmonic inside, and on a rectangle the sine transform solves for that.
    correction = background - patch
    correction[1:-1, 1:-1] = 0
    sources = correction[:-2, 1:-1] + correction[2:, 1:-1] + correction[1:-1, :-2] + correction[1:-1, 2:]
    row_eigenvalues, column_eigenvalues = (
        2 - 2 * np.cos(np.pi * np.arange(1, side + 1) / (side + 1)) for side in sources.shape[:2]
    )
    eigenvalues = (row_eigenvalues[:, None] + column_eigenvalues)[..., None]
    correction[1:-1, 1:-1] = fft.idstn(fft.dstn(sources, 1, axes=(0, 1)) / eigenvalues, 1, axes=(0, 1))
    return patch + correction


def segment_mass(pixels: Pixels) -> BinaryMask:
    """Split the smoothed image by Otsu's threshold, and return the region that contains the center."""
    height, width, _ = pixels.shape
    gray = cv2.GaussianBlur(pixels.mean(2, dtype=np.float32), (0, 0), min(height, width) * _SMOOTHING_FRACTION)
    rows, columns = np.indices((height, width))
    radii = np.hypot(rows / height - 0.5, columns / width - 0.5)
    center = height // 2, width // 2
    distances = np.abs(gray - gray[center]) / (gray.std() or 1) + _DISTANCE_PENALTY * radii
    levels = np.rint(distances * (255 / distances.max())).astype(np.uint8)
    _, is_near = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU | cv2.THRESH_BINARY_INV)
    _, regions = cv2.connectedComponents(np.where(radii < _MAX_MASS_RADIUS, is_near, 0))
    return np.asarray((regions == regions[center]) & (regions > 0), np.uint8)


def _has_entries(annotation: Item) -> bool:
    return annotation is not None and len(annotation) > 0


def _get_mask(item: Item) -> BinaryMask | None:
    if not isinstance(item, Annotated) or item.mask is None:
        return None
    if as_array(item.mask).ndim != 2:
        raise AugfitError("A transplant needs one mask of shape (H, W).")
    return np.asarray(as_array(item.mask) != 0, np.uint8)


def _find_mass(item: Item, pixels: Pixels) -> BinaryMask:
    mask = _get_mask(item)
    return segment_mass(pixels) if mask is None else mask


def _find_blending_window(mask: BinaryMask) -> tuple[slice, slice] | None:
    """Return None if there is no mass, or if it is too near the image's edge."""
    left, top, width, height = cv2.boundingRect(mask)
    spans = [(top, top + height, mask.shape[0]), (left, left + width, mask.shape[1])]
    if not width or any(start <= _EDGE_MARGIN or end >= side - _EDGE_MARGIN for start, end, side in spans):
        return None
    rows, columns = (
        slice(max(_EDGE_MARGIN, start - _CONTEXT_MARGIN), min(side - _EDGE_MARGIN, end + _CONTEXT_MARGIN))
        for start, end, side in spans
    )
    return rows, columns


def _remove_mass(item: Item, image_format: ImageFormat) -> Pixels:
    """Return the image with the mass's bounding box filled by harmonic interpolation from its boundary."""
    pixels = image_format.read(item)
    result = pixels / FULL_SCALE[pixels.dtype]
    left, top, width, height = cv2.boundingRect(_find_mass(item, pixels))
    rows = slice(max(0, top - _EDGE_MARGIN), top + height + _EDGE_MARGIN)
    columns = slice(max(0, left - _EDGE_MARGIN), left + width + _EDGE_MARGIN)
    region = result[rows, columns]
    if min(region.shape[:2]) > 2:
        region[...] = blend_poisson(np.zeros_like(region), region)
    return np.asarray(result.clip(0, 1), FLOAT32)
