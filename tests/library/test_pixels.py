import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from coilsight import Frame
from coilsight.errors import InputError, TooLargeError
from coilsight.frames.pixels import ImageFile
from tests.support import encoded, good_frame

GRAY = good_frame(shape=(48, 70))
WIDE = GRAY.astype(np.uint16)


def palette():
    image = Image.fromarray(255 - GRAY).convert("P")
    image.putpalette([255 - level for level in range(256) for _ in range(3)])
    return image


FILES = {
    **{format: encoded(GRAY, format) for format in ("PNG", "BMP", "TIFF", "PPM")},
    **{
        f"{format} {mode}": encoded(Image.fromarray(GRAY).convert(mode), format)
        for format in ("PNG", "TIFF", "BMP")
        for mode in ("RGB", "RGBA")
    },
    **{f"{format} palette": encoded(palette(), format) for format in ("PNG", "TIFF", "BMP")},
    **{f"{format} 16 bits": encoded(WIDE * 257, format) for format in ("PNG", "TIFF", "PPM")},
    "gray with alpha": encoded(Image.fromarray(GRAY).convert("LA")),
    "16-bit RGB": cv2.imencode(".png", np.dstack([WIDE << 8] * 3))[1].tobytes(),
    "big-endian TIFF": encoded((WIDE << 8).astype(">u2"), "TIFF"),
    "LZW TIFF": encoded(GRAY, "TIFF", compression="tiff_lzw"),
    **{f"TIFF orientation {turn}": encoded(GRAY, "TIFF", tiffinfo={274: turn}) for turn in range(1, 9)},
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_pixels_as_stored(name):
    assert np.array_equal(ImageFile.open(FILES[name]).decode(), GRAY)


def test_exif_rotation_is_not_applied():
    exif = Image.Exif()
    exif[274] = 6
    turned, plain = (ImageFile.open(encoded(GRAY, "JPEG", **options)).decode() for options in ({"exif": exif}, {}))
    assert np.array_equal(turned, plain)


def test_colour_weighs_the_same_in_files_and_arrays():
    colour = np.dstack([GRAY, GRAY // 2, GRAY // 4])
    assert np.array_equal(ImageFile.open(encoded(colour)).decode(), Frame(colour).pixels)


def test_12_bits_in_a_16_bit_file_need_bit_depth():
    image = ImageFile.open(encoded(WIDE << 4))
    assert np.array_equal(image.decode(12), GRAY)
    for wrong in (None, 10):
        with pytest.raises(InputError, match="bit_depth"):
            image.decode(wrong)


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "PPM", "JPEG"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_truncated_file_is_refused(format, share):
    whole = encoded(good_frame(), format)
    with pytest.raises(InputError, match="truncated"):
        ImageFile.open(whole[: int(share * len(whole))]).decode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not a PNG"),
        (encoded(GRAY, "TIFF", save_all=True, append_images=[Image.fromarray(GRAY)]), "several pages"),
        (encoded(GRAY.astype(np.float32), "TIFF"), "float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        ImageFile.open(data).decode()


@pytest.mark.parametrize("side", [8001, 100_000])
def test_a_huge_frame_is_refused_on_its_header_alone(side):
    file = encoded(GRAY)
    header = b"IHDR" + struct.pack(">II", side, side) + file[24:29]
    with pytest.raises(TooLargeError, match="64 megapixels"):
        ImageFile.open(file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:])


def test_mono12_packings_follow_genicam():
    assert Frame.from_raw(bytes([0xBC, 0x3A, 0x12]), 2, 1, "Mono12p").pixels.tolist() == [[0xAB, 0x12]]
    assert Frame.from_raw(bytes([0xAB, 0x3C, 0x12]), 2, 1, "Mono12Packed").pixels.tolist() == [[0xAB, 0x12]]


@given(
    width=st.integers(1, 9),
    height=st.integers(1, 5),
    padding=st.none() | st.integers(0, 5),
    format=st.sampled_from(
        [("Mono8", 8, 8), ("Mono10", 10, 16), ("Mono12", 12, 16), ("Mono16", 16, 16), ("Mono12p", 12, 12)]
    ),
)
def test_raw_pixels_of_any_size_and_stride_come_back(width, height, padding, format):
    name, depth, bits = format
    values = np.random.default_rng(width).integers(2 ** (depth - 1), 2**depth, (height, width))

    def packed(row):
        return sum(int(value) << (bits * at) for at, value in enumerate(row)).to_bytes(
            (len(row) * bits + 7) // 8, "little"
        )

    data = packed(values.ravel()) if padding is None else b"".join(packed(row) + b"\xff" * padding for row in values)
    stride = None if padding is None else len(data) // height
    assert np.array_equal(Frame.from_raw(data, width, height, name, stride=stride).pixels, values >> (depth - 8))
    with pytest.raises(InputError, match="bytes"):
        Frame.from_raw(data + b"\0", width, height, name, stride=stride)


@given(name=st.sampled_from(sorted(FILES)), at=st.integers(0, 160), junk=st.binary(min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_header_gives_a_frame_or_an_input_error(name, at, junk):
    try:
        pixels = ImageFile.open(FILES[name][:at] + junk + FILES[name][at + len(junk) :]).decode()
    except InputError:
        return
    assert (pixels.dtype, pixels.ndim) == (np.uint8, 2)
