import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

import augfit as af
from augfit.io.image_files import read_image

FLIP = [af.image.FlipVertical()]
DEEP = np.random.default_rng(0).integers(0, 65536, (12, 20, 4), np.uint16)


def create_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once_in_every_decoder(tmp_path, orientation):
    shallow = (DEEP[..., :3] >> 8).astype(np.uint8)
    reference = Image.fromarray(shallow)
    reference.info["exif"] = create_exif(orientation).tobytes()
    expected = np.asarray(ImageOps.exif_transpose(reference))
    for name in ("8.png", "8.tif"):
        Image.fromarray(shallow).save(tmp_path / name, exif=create_exif(orientation))
        np.testing.assert_array_equal(read_image(tmp_path / name), expected, name)
    chunk = b"eXIf" + create_exif(orientation).tobytes()[6:]
    png = cv2.imencode(".png", DEEP[..., [2, 1, 0, 3]])[1].tobytes()
    (tmp_path / "16.png").write_bytes(
        png[:33] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]
    )
    tifffile.imwrite(tmp_path / "16.tif", DEEP[..., :3], extratags=[(274, "H", 1, orientation)])
    Image.fromarray(DEEP[..., 0]).save(tmp_path / "lzw.tif", compression="tiff_lzw", tiffinfo={274: orientation})
    for name in ("16.png", "16.tif", "lzw.tif"):
        np.testing.assert_array_equal(np.atleast_3d(read_image(tmp_path / name))[..., 0] >> 8, expected[..., 0], name)


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        *[(suffix, DEEP[..., 0]) for suffix in ("png", "tif", "pgm")],
        *[(suffix, DEEP[..., :3]) for suffix in ("png", "tif", "ppm")],
        ("png", DEEP),
        ("tif", DEEP[..., 0].view(np.int16) // 16),
        ("tif", (DEEP[..., :3] / 65535).astype(np.float32)),
        ("tif", DEEP[..., 0].astype(np.float32) - 1000),
    ],
)
def test_deep_signed_and_float_pixels_survive(apply_policy, tmp_path, suffix, pixels):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / f"in/a.{suffix}"), pixels)
    apply_policy(FLIP, tmp_path / "in", tmp_path / "out")
    copy = cv2.imread(str(tmp_path / f"out/a_aug1.{suffix}"), cv2.IMREAD_UNCHANGED)
    assert copy.dtype == pixels.dtype
    np.testing.assert_allclose(copy, pixels[::-1], atol=1e-6 * np.ptp(pixels))


def test_a_multiband_tiff_keeps_its_bands(apply_policy, tmp_path):
    (tmp_path / "in").mkdir()
    bands = np.dstack([DEEP, DEEP[..., :2]])
    tifffile.imwrite(tmp_path / "in/a.tif", np.moveaxis(bands, 2, 0), photometric="minisblack", planarconfig="separate")
    apply_policy(FLIP, tmp_path / "in", tmp_path / "out")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/a_aug1.tif"), bands[::-1])


def test_transparency_and_color_profiles_survive(apply_policy, save_image, tmp_path):
    pixels = np.full((16, 16, 3), 255, np.uint8)
    pixels[2:10, 4:12] = 90
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    save_image(tmp_path / "in/rgb.png", pixels, transparency=(255, 255, 255), icc_profile=profile)
    save_image(tmp_path / "in/gray.png", pixels[..., 0], transparency=255)
    save_image(tmp_path / "in/deep.png", pixels[..., 0].astype(np.uint16), transparency=255)
    for name in ("alpha.webp", "alpha.gif", "alpha.tif"):
        save_image(tmp_path / "in" / name, np.dstack([pixels, np.where(pixels[..., 0] == 90, 255, 0).astype(np.uint8)]))
    apply_policy(FLIP, tmp_path / "in", tmp_path / "out")
    paths = list((tmp_path / "out").glob("*_aug1.*"))
    assert len(paths) == 6
    for path in paths:
        alpha = np.asarray(Image.open(path).convert("RGBA"))[..., 3]
        np.testing.assert_array_equal(alpha == 255, pixels[::-1, :, 0] == 90, path.name)
    assert Image.open(tmp_path / "out/rgb_aug1.png").info["icc_profile"] == profile


def test_cmyk_and_palettes_become_rgb(smooth, tmp_path):
    pixels = (smooth(16, 24) * 255).astype(np.uint8)
    Image.fromarray(pixels).convert("CMYK").save(tmp_path / "print.jpg", quality=98)
    Image.fromarray(pixels).quantize().save(tmp_path / "palette.png")
    for name in ("print.jpg", "palette.png"):
        assert np.abs(read_image(tmp_path / name).astype(int) - pixels).mean() < 3


def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(af.AugfitError, match="limit of 120 million pixels"):
        read_image(tmp_path / "huge.pgm")
