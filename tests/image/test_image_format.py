import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision import tv_tensors

import augfit as af
from tests.image.images import (
    apply_in_order,
    compute_max_difference,
    convert_to_uint8,
    create_noise_image,
    create_smooth_image,
)

POLICY = af.Policy.uniform({transform.family: transform for transform in af.image.preset("wide")}.values(), 6)
PIL_MODES = ("RGB", "RGBA", "L", "LA", "P", "PA", "CMYK", "1", "YCbCr", "HSV", "RGBX")


def make_read_only(array):
    array.flags.writeable = False
    return array


def convert_mode(array, mode):
    image = Image.fromarray(array)
    return image.quantize().convert(mode) if mode.startswith("P") else image.convert(mode)


FORMATS = {
    "gray": lambda array: array[:, :, 0],
    "one channel": lambda array: array[:, :, :1],
    "alpha": lambda array: np.dstack([array, array[:, :, 0]]),
    "11 channels": lambda array: np.dstack([array] * 4)[:, :, :11],
    "uint16": lambda array: array.astype(np.uint16) * 257,
    "big-endian": lambda array: (array.astype(np.uint16) * 256).astype(">u2"),
    "float16": lambda array: (array / 255).astype(np.float16),
    "float64": lambda array: array / 255,
    "2 pixels": lambda array: array[:1, :2],
    "read-only": lambda array: make_read_only(array.copy()),
    "strided": lambda array: array[::-2, ::2, ::-1],
    "tensor": lambda array: torch.from_numpy(array).permute(2, 0, 1),
    "contiguous tensor": lambda array: torch.from_numpy(array).permute(2, 0, 1).contiguous(),
    "float16 tensor": lambda array: torch.from_numpy(array / 255).permute(2, 0, 1).half(),
    "tv_tensor": lambda array: tv_tensors.Image(torch.from_numpy(array).permute(2, 0, 1)),
    **{
        mode: lambda array, mode=mode: Image.frombytes(mode, array.shape[1::-1], array[:, :, :2].tobytes())
        for mode in ("I;16", "I;16B", "I;16N", "La")
    },
    **{mode: lambda array, mode=mode: convert_mode(array, mode) for mode in PIL_MODES},
}


def describe_format(image):
    return type(image), (image.mode, image.size) if isinstance(image, Image.Image) else (image.dtype, image.shape)


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_transform_returns_the_input_format_and_leaves_the_input_unchanged(format_name):
    image = FORMATS[format_name](create_noise_image())
    original = np.asarray(image).copy()
    outputs = [POLICY.replay(image, [(name, 1)]) for name in POLICY.names]
    for output in [*outputs, POLICY(image), *POLICY.apply_batch([image] * 10, seed=0)]:
        assert describe_format(output) == describe_format(image)
        values = np.asarray(output)
        assert values.dtype.kind != "f" or 0 <= values.min() <= values.max() <= 1
        assert not np.shares_memory(values, np.asarray(image))
    np.testing.assert_array_equal(np.asarray(image), original)


@pytest.mark.parametrize("format_name", FORMATS)
def test_flip_preserves_every_value(format_name):
    image = FORMATS[format_name](create_noise_image())
    output = af.image.FlipHorizontal()(image)
    if isinstance(image, Image.Image):
        assert output.tobytes() == ImageOps.mirror(image).tobytes()
        assert output.getpalette() == image.getpalette()
    else:
        np.testing.assert_array_equal(output, np.flip(np.asarray(image), 2 if torch.is_tensor(image) else 1))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, np.float32, np.float64])
def test_signed_values_survive_whole_pixel_steps_exactly(dtype):
    limit = min(2**30, np.iinfo(dtype).max) if np.dtype(dtype).kind == "i" else 3000
    image = np.random.default_rng(0).uniform(-limit, limit, (12, 12, 2)).astype(dtype)
    output = apply_in_order(image, af.image.Rotate(90), value_range=(-limit, limit))
    np.testing.assert_array_equal(output, np.rot90(image), strict=True)


def test_values_saturate_at_the_limits_of_their_dtype():
    image = np.array([[-100, 100]], np.int8)
    assert apply_in_order(image, af.image.Brightness(1.5), value_range=(-200, 200)).tolist() == [[-50, 127]]


def test_all_formats_of_one_image_give_the_same_result():
    images = np.stack([convert_to_uint8(create_smooth_image(seed=seed)) for seed in range(8)])
    policy = af.Policy.uniform(af.image.preset("cifar"), 4)
    outputs = [
        policy.apply_batch(torch.from_numpy(images).permute(0, 3, 1, 2), seed=0).permute(0, 2, 3, 1).numpy(),
        policy.apply_batch(images.transpose(0, 3, 1, 2), seed=0, channels="first").transpose(0, 2, 3, 1),
        np.stack(policy.apply_batch(list(map(Image.fromarray, images)), seed=0)),
        policy.apply_batch(images.astype(np.uint16) * 257, seed=0) / 257,
        (policy.apply_batch(images / 127.5 - 1, seed=0, value_range=(-1, 1)) + 1) * 127.5,
    ]
    assert compute_max_difference(outputs, policy.apply_batch(images, seed=0)) < 2.5


def test_threads_give_the_result_of_single_items(monkeypatch):
    monkeypatch.setattr("cv2.getNumThreads", lambda: 3)
    X = np.stack([create_noise_image(100, 110, seed) for seed in range(25)])
    expected = [POLICY(image, key=(5, 0, index)) for index, image in enumerate(X)]
    # The float32 products of a displacement field can round differently in a batch.
    assert np.mean(POLICY.apply_batch(X, seed=5) != expected) < 1e-4


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.full((2, 8, 8, 3), 200.0), "value_range="),
        (np.zeros((2, 8, 8), np.int16), "value_range="),
        (np.zeros((2, 3, 32, 32), np.uint8), 'channels="first"'),
        (torch.zeros(2, 32, 32, 3), 'channels="last"'),
        (np.stack([np.zeros((8, 8)), np.full((8, 8), np.nan)]), "Item 1 has NaN"),
        (np.zeros((32, 32, 3), np.uint8), "one color image"),
        (np.zeros((2, 4, 8, 8, 3), np.uint8), "frames=True"),
        (["cat.jpg"], "Item 0 is a str"),
    ],
)
def test_data_that_contradicts_the_format_is_refused(X, message):
    with pytest.raises(af.AugfitError, match=message):
        POLICY.apply_batch(X)


@pytest.mark.parametrize(
    "keywords",
    [
        {"border": "wrap"},
        {"size": 0},
        {"size": "large"},
        {"size": [1, [2]]},
        {"crop_area": (0.5, 1)},
        {"value_range": (1, "a")},
        {"normalize": (0.5, 0)},
        {"normalize": ((0.5, 0.5), 0.2)},
        {"mask_fill": "ignore"},
        {"min_visibility": 2},
        {"frames": "yes"},
        {"executor": "jax"},
    ],
    ids=str,
)
def test_invalid_keyword_is_named(keywords):
    with pytest.raises(af.AugfitError, match=next(iter(keywords))):
        af.Policy.basic(**keywords)


def test_extra_memory_stays_below_the_batch_size():
    X = np.zeros((1500, 32, 32, 3), np.uint8)
    policy = af.Policy.uniform(af.image.preset("cifar"), 10)
    tracemalloc.start()
    policy.apply_batch(X, seed=0)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2 * X.nbytes
