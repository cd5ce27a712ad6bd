import pickle

import numpy as np
import pytest
from scipy import ndimage

import augfit as af
from augfit.image import Annotated
from augfit.image.transforms.transplant import blend_poisson, segment_mass

ROWS, COLUMNS = np.indices((64, 64))
MASS = np.hypot(ROWS - 30, COLUMNS - 34) < 8
SCAN = Annotated((10_001 + 20_000 * MASS).astype(np.uint16), MASS)
NORMAL_TISSUE = (30_000 + 37 * COLUMNS).astype(np.uint16)


def find_transform(name, **keywords):
    return next(transform for transform in af.image.mammography(**keywords) if transform.name == name)


def test_blending_solves_the_poisson_equation():
    patch, background = np.random.default_rng(0).random((2, 9, 13, 1))
    output = blend_poisson(patch, background)[:, :, 0]
    interior = np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(ndimage.laplace(output)[interior], ndimage.laplace(patch[:, :, 0])[interior], atol=1e-9)
    output[interior] = background[:, :, 0][interior]
    np.testing.assert_allclose(output, background[:, :, 0])


def test_mass_moves_onto_normal_tissue_at_full_bit_depth():
    output = find_transform("transplant+3+0", tissue=[NORMAL_TISSUE])(SCAN)
    np.testing.assert_array_equal(output.mask, np.roll(MASS, 3, 1))
    np.testing.assert_array_equal(output.image, NORMAL_TISSUE + 20_000 * output.mask)


@pytest.mark.parametrize("source", ["given", "saved", "fitted"])
def test_value_range_applies_to_the_scan_and_the_tissue(source, tmp_path):
    scan = Annotated((-500 + 2000 * MASS).astype(np.int16), MASS)
    tissue = (-200 + 3 * COLUMNS).astype(np.int16)
    keywords = {} if source == "fitted" else {"tissue": [tissue], "save_tissue": True}
    policy = af.Policy.uniform([find_transform("transplant", **keywords)], 1, value_range=(-1024, 3071))
    if source == "saved":
        policy.save(tmp_path / "policy.json")
        policy = af.load(tmp_path / "policy.json")
    policy = policy.fitted_to([scan, Annotated(tissue, np.zeros_like(MASS))])
    np.testing.assert_array_equal(policy(scan).image, tissue + 2000 * MASS)


@pytest.mark.parametrize("mask", [np.zeros_like(MASS), COLUMNS < 5])
def test_empty_mask_or_mass_at_the_edge_changes_nothing(mask):
    policy = af.Policy.uniform([find_transform("transplant", tissue=[NORMAL_TISSUE])], 1)
    np.testing.assert_array_equal(policy(Annotated(SCAN.image, mask)).image, SCAN.image)


def test_central_mass_is_segmented_without_a_mask():
    segmented = segment_mass(SCAN.image[:, :, None])
    assert (segmented & MASS).sum() / (segmented | MASS).sum() > 0.6


def test_tissue_is_saved_only_on_request(tmp_path):
    path = tmp_path / "policy.json"
    X = [SCAN, Annotated(NORMAL_TISSUE, np.zeros_like(MASS))]
    policy = af.Policy.uniform(af.image.preset("mammography")[8:], 1).fitted_to(X)
    expected = policy(SCAN, key=0).image
    assert expected[0].tolist() == NORMAL_TISSUE[0].tolist()
    policy.save(path)
    assert path.stat().st_size < NORMAL_TISSUE.nbytes
    with pytest.raises(af.TransformError, match="no normal tissue"):
        af.load(path)(SCAN)
    restored_policies = [
        af.load(path).fitted_to(X),
        af.load(path, af.image.mammography([NORMAL_TISSUE])),
        pickle.loads(pickle.dumps(policy)),
    ]
    af.Policy(af.image.mammography([NORMAL_TISSUE], save_tissue=True)[8:], policy.sampler).save(path)
    for restored in [*restored_policies, af.load(path)]:
        np.testing.assert_array_equal(restored(SCAN, key=0).image, expected)
