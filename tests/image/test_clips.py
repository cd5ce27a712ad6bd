import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import augfit as af
from tests.image.images import apply_in_order, compute_max_difference, create_noise_image

POLICY = af.Policy.uniform(af.image.preset("wide"), 6)
GEOMETRIC_POLICY = af.Policy.uniform([af.image.Rotate((-30, 30)), af.image.Crop(4), af.image.Bend(1)], 3)
CLIP = np.stack([create_noise_image(seed=seed) for seed in range(4)])


@pytest.mark.parametrize("keywords", [{}, {"size": 10, "crop_area": (0.3, 1)}, {"normalize": (0.5, 0.5)}], ids=str)
def test_identical_frames_get_the_result_of_the_single_image(keywords):
    outputs = POLICY.apply_batch(np.stack([CLIP] * 3, 1), seed=0, frames=True, **keywords)
    assert compute_max_difference(outputs, POLICY.apply_batch(CLIP, seed=0, **keywords)[:, None]) <= 1


def test_video_lists_and_volumes_share_one_draw():
    expected = np.stack([GEOMETRIC_POLICY(frame, key=(0, 0, 0)) for frame in CLIP])
    video = tv_tensors.Video(torch.from_numpy(CLIP).permute(0, 3, 1, 2))
    videos = [
        GEOMETRIC_POLICY(video, key=0),
        GEOMETRIC_POLICY.apply_batch(video, seed=0),
        GEOMETRIC_POLICY.apply_batch([video], seed=0)[0],
    ]
    assert {type(output) for output in videos} == {tv_tensors.Video}
    videos.append(GEOMETRIC_POLICY.apply_batch(tv_tensors.Video(video[None]), seed=0)[0])
    assert compute_max_difference(torch.stack(videos).permute(0, 1, 3, 4, 2), expected) == 0
    frames = GEOMETRIC_POLICY(list(map(Image.fromarray, CLIP)), key=0, frames=True)
    np.testing.assert_array_equal(frames, expected)
    assert compute_max_difference(GEOMETRIC_POLICY(CLIP[..., 0], key=0, frames=True), expected[..., 0]) <= 1


def test_each_slice_keeps_its_mask():
    volume = CLIP[..., 0]
    item = af.image.Annotated(volume, volume > 99, boxes=[[0, 0, 4, 4]] * 3 + [[30, 0, 36, 4]])
    output = apply_in_order(item, af.image.ShiftX(0.25), af.image.FlipVertical(), frames=True)
    np.testing.assert_array_equal(output.mask, output.image > 99)
    assert len(output.boxes) == 3


@pytest.mark.parametrize("transform", [af.image.Contrast(2), af.image.Autocontrast(), af.image.Equalize()])
def test_statistics_are_those_of_the_whole_clip(transform):
    clip = CLIP // np.array([1, 2, 4, 8], np.uint8)[:, None, None, None]
    expected = transform(np.concatenate(clip)).reshape(clip.shape)
    np.testing.assert_array_equal(apply_in_order(clip, transform, frames=True), expected)


def test_function_gets_each_frame_with_the_same_random_state():
    def roll_image(image, rng):
        assert image.shape == CLIP.shape[1:]
        return np.roll(image, (rng.integers(1, 20), np.random.randint(1, 30)), (0, 1))  # noqa: NPY002

    output = af.Policy.uniform([roll_image, af.image.FlipVertical()], 6, frames=True)(CLIP[[0, 0, 0]], key=1)
    assert (output == output[0]).all()
    assert (output != CLIP[0]).any()


def test_frames_of_different_sizes_are_refused():
    with pytest.raises(af.AugfitError, match="frames of different sizes"):
        POLICY.apply_batch([[CLIP[0], CLIP[0, :5]]], frames=True)
