import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from coilsight import Frame
from coilsight.errors import InputError, TooLargeError
from coilsight.frames.files import ImageFile
from tests.support import encoded, good_frame

GRAY = good_frame(shape=(48, 70))
WIDE = GRAY.astype(np.uint16)


def palette():
    image = Image.fromarray(255 - GRAY).convert("P")
    image.putpalette([255 - level for level in range(256) for _ in range(3)])
    return image


def tiff(*arrays, **options):
    """Further arrays are thumbnails."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=options.pop("bigtiff", False)) as writer:
        writer.write(arrays[0], **options)
        for thumbnail in arrays[1:]:
            writer.write(thumbnail, subfiletype=1)
    return file.getvalue()


def pgm(samples, maxval):
    return b"P5\n# a camera\n70 48\n%d\n" % maxval + samples.astype(">u2" if maxval > 255 else "u1").tobytes()


HALF_CLEAR = np.full_like(GRAY, 128)
FILES = {
    "planar 16-bit RGB TIFF": tiff(np.stack([WIDE * 257] * 3), photometric="rgb", planarconfig="separate"),
    "WhiteIsZero TIFF": tiff(255 - GRAY, photometric="miniswhite"),
    "16-bit WhiteIsZero TIFF": tiff((255 - WIDE) * 257, photometric="miniswhite"),
    "half clear TIFF": tiff(np.dstack([GRAY] * 3 + [HALF_CLEAR]), photometric="rgb", extrasamples=["unassalpha"]),
    "tiled gray TIFF with alpha": tiff(
        np.dstack([GRAY, HALF_CLEAR]), photometric="minisblack", extrasamples=["unassalpha"], tile=(16, 16)
    ),
    **{f"{packing} TIFF": tiff(GRAY, compression=packing) for packing in ("zstd", "lzma", "zlib", "packbits")},
    "12-bit TIFF": tiff(WIDE << 4, bitspersample=12),
    "BigTIFF": tiff(GRAY, bigtiff=True),
    "TIFF with a thumbnail": tiff(GRAY, GRAY[::4, ::4]),
    **{f"PGM of {bits} bits": pgm(WIDE << (bits - 8), 2**bits - 1) for bits in (10, 12, 14)},
    "PGM as text": b"P2 70 48 255\n" + " ".join(map(str, GRAY.ravel())).encode(),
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


def test_white_is_white_at_a_depth_under_8_bits():
    for data in (pgm(GRAY >> 4, 15), tiff(GRAY >> 4, bitspersample=4)):
        assert np.array_equal(ImageFile.open(data).decode(), (GRAY >> 4) * 17)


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
        (encoded(good_frame(), "JPEG")[:1500] + b"\xff\xd9", "truncated"),
        (encoded(GRAY, save_all=True, append_images=[Image.fromarray(~GRAY)]), "several pages or images"),
        (pgm(GRAY, 255) * 2, "several pages or images"),
        (encoded(Image.fromarray(GRAY).convert("CMYK"), "TIFF"), "unsupported"),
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


def test_colour_buffers_weigh_as_arrays_do():
    colour = np.dstack([GRAY, GRAY // 2, GRAY // 4])
    for name, data in (("RGB8", colour), ("BGR8", colour[..., ::-1])):
        assert np.array_equal(Frame.from_raw(data, 70, 48, name).pixels, Frame(colour).pixels)


@pytest.mark.parametrize("cell", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_bayer_frame_gives_the_gray_of_its_colour(cell):
    colour = {"R": 200, "G": 100, "B": 20}
    mosaic = np.tile(np.array([colour[one] for one in cell], np.uint8).reshape(2, 2), (4, 5))
    assert Frame.from_raw(mosaic, 10, 8, f"Bayer{cell[:2]}8").pixels == pytest.approx(121, abs=1)


def test_a_buffer_is_measured_in_bytes_whatever_holds_it():
    assert np.array_equal(Frame.from_raw(WIDE << 4, 70, 48, "Mono12").pixels, GRAY)
    assert np.array_equal(Frame.from_raw(memoryview(GRAY), 70, 48).pixels, GRAY)


def test_a_frame_outlives_the_cameras_buffer():
    buffer = bytearray(GRAY.tobytes())
    array = np.frombuffer(buffer, np.uint8).reshape(GRAY.shape)
    frames = Frame(array), Frame.from_raw(buffer, 70, 48), Frame(array[..., None])
    array[:] = 0
    assert all(np.array_equal(frame.pixels, GRAY) for frame in frames)


@given(
    width=st.integers(1, 9),
    height=st.integers(1, 5),
    padding=st.none() | st.integers(0, 5),
    format=st.sampled_from(
        [
            ("Mono8", 8, 8),
            ("Mono10", 10, 16),
            ("Mono12", 12, 16),
            ("Mono16", 16, 16),
            ("Mono12p", 12, 12),
            ("Mono10p", 10, 10),
        ]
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
