"""The torch backend against the OpenCV backend, on the CPU and, where there is one, on a GPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import augfit as af
from tests.image.images import compute_max_difference, create_smooth_image

RANGED_TRANSFORMS = [
    af.image.Rotate((-20, 20)),
    af.image.Swirl((-0.5, 0.5)),
    af.image.Contrast((0.5, 1.5)),
    af.image.Gamma((0.7, 1.4)),
    af.image.Blur((0.1, 1.5)),
    af.image.Sharpen((0, 1)),
    af.image.Noise((0, 0.1)),
    af.image.Cutout((0.1, 0.5)),
    af.image.Shading((0.1, 0.5)),
]
PRESET_TRANSFORMS = [*af.image.preset("wide"), af.image.Crop(4), af.image.ResizedCrop(0.4), af.image.Autocontrast()]
TRANSFORMS = [*{transform.family: transform for transform in PRESET_TRANSFORMS}.values(), *RANGED_TRANSFORMS]
# A discontinuous or steep curve would amplify rounding differences from earlier steps.
CONTINUOUS_TRANSFORMS = [t for t in TRANSFORMS if t.kind not in ("posterize", "solarize", "equalize", "autocontrast")]
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=requires_cuda)])
def device(request):
    return request.param


def create_batch(count, channel_count=3, height=40, width=70):
    images = [np.dstack([create_smooth_image(height, width, seed)] * 2)[:, :, :channel_count] for seed in range(count)]
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


def apply_with_both_backends(policy, X, device, **keywords):
    original = X.clone()
    on_device = X.to(device)
    actual = policy.apply_batch(on_device, seed=0, executor="torch", **keywords)
    expected = policy.apply_batch(X, seed=0, executor="opencv", **keywords)
    assert (actual.dtype, actual.shape, actual.device.type) == (expected.dtype, expected.shape, device)
    assert torch.equal(on_device.cpu(), original)
    return actual.cpu().float(), expected.float()


@pytest.mark.parametrize("channel_count", [1, 3, 4, 6])
@pytest.mark.parametrize(("dtype", "scale", "tolerance"), [(torch.uint8, 255, 2), (torch.float32, 1, 0.5 / 255)])
def test_each_transform_agrees(device, channel_count, dtype, scale, tolerance):
    X = (create_batch(2, channel_count) * scale).to(dtype)
    for transform in TRANSFORMS:
        outputs = apply_with_both_backends(af.Policy.uniform([transform], 1), X, device)
        assert compute_max_difference(*outputs) <= tolerance, transform.name


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"border": "reflect"},
        {"border": "constant"},
        {"size": (18, 24)},
        {"size": (30, 10), "border": "constant"},
        {"size": 12, "crop_area": (0.1, 1), "border": "reflect"},
        {"size": 32, "normalize": ((0.4, 0.5, 0.6), (1.0, 0.9, 1.1))},
        {"value_range": (-1, 1)},
    ],
    ids=str,
)
def test_different_sequence_for_each_image_agrees(device, keywords):
    policy = af.Policy.uniform(CONTINUOUS_TRANSFORMS, 6, **keywords)
    actual, expected = apply_with_both_backends(policy, create_batch(48), device)
    assert (actual - expected).abs().mean((1, 2, 3)).max() * 255 < 0.5


@pytest.mark.parametrize(("transform", "side"), [(af.image.Blur(2), 210), (af.image.Erode(), 800)])
def test_filters_on_large_images_agree(device, transform, side):
    X = torch.rand(1, 1, side, side + 9, generator=torch.Generator().manual_seed(0))
    assert compute_max_difference(*apply_with_both_backends(af.Policy.uniform([transform], 1), X, device)) < 1e-3


@pytest.mark.parametrize("keywords", [{}, {"channels": "last"}, {"size": 20, "normalize": (0.5, 1.0)}], ids=str)
def test_clips_agree(device, keywords):
    X = create_batch(36).unflatten(0, (12, 3))
    X = X.permute(0, 1, 3, 4, 2) if "channels" in keywords else X
    policy = af.Policy.uniform([*CONTINUOUS_TRANSFORMS, af.image.Autocontrast()], 4, frames=True, **keywords)
    actual, expected = apply_with_both_backends(policy, X, device)
    assert (actual - expected).abs().flatten(1).mean(1).max() * 255 < 0.5


def test_annotations_follow_on_the_device(device):
    image = create_batch(1)[0]
    mask = (image[0] > 0.42).long()
    policy = af.Policy.uniform([af.image.FlipHorizontal()], 1, executor="torch")
    output = policy(af.image.Annotated(image.to(device), mask.to(device), [[1, 2, 11, 12]]))
    torch.testing.assert_close(output.image, image.flip(2).to(device), atol=1e-4, rtol=0)
    assert torch.equal(output.mask, mask.flip(1).to(device))
    assert output.boxes == [[59, 2, 69, 12]]


def test_autocast_does_not_change_the_result(device):
    X = create_batch(8).to(device)
    policy = af.Policy.uniform([af.image.Hue(0.1), af.image.Blur(1), af.image.Rotate(5)], 3, executor="torch")
    expected = policy.apply_batch(X, seed=0)
    with torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(policy.apply_batch(X, seed=0), expected)


def test_no_pixel_is_copied_to_the_host():
    # A meta tensor has no data, so any read of it raises.
    X = torch.empty(300, 3, 32, 32, dtype=torch.uint8, device="meta")
    policy = af.Policy.uniform(TRANSFORMS, 6)
    output = policy.apply_batch(X, seed=0)
    assert (output.device, output.shape) == (X.device, X.shape)
    assert policy(X[0]).device == X.device


def test_operation_count_does_not_grow_with_the_batch():
    class OperationCounter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            self.count += 0 if function.is_view else 1
            return function(*arguments, **(keywords or {}))

    policy = af.Policy.uniform([transform for transform in af.image.preset("cifar") if transform.kind != "swirl"], 10)
    with OperationCounter() as counter:
        policy.apply_batch(torch.empty(2000, 3, 32, 32, dtype=torch.uint8, device="meta"), seed=0)
    assert counter.count < 30
