# SPDX-License-Identifier: MIT
"""Images, arrays and labels, as people save them."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.shared import shared_path

ANY_IMAGE = [1, "height", "width", 3]


def read_with_pillow(path):
    with Image.open(path) as image:
        if image.mode.startswith("I"):
            return np.repeat(np.asarray(image)[..., np.newaxis] / 257, 3, 2)
        return np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))[..., :3]


def assert_read_as_by_pillow(accel, model, paths):
    accel("run", model, *paths, "--out-dir", "out")
    for path in paths:
        actual = np.load(accel.folder / "out" / path.name / "output_0.npy")[0]
        expected = read_with_pillow(path)
        assert actual.shape == expected.shape and abs(actual - expected).max() <= 1, path.name


@pytest.fixture
def photo(rng):
    return Image.fromarray(rng.integers(0, 256, (5, 7, 3), np.uint8)).resize((35, 20))


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["exif", "jpeg", "pngsuite"])
def test_public_test_images(accel, identity, folder):
    paths = sorted(shared_path(f"images/formats/{folder}").glob("*g"))
    assert_read_as_by_pillow(accel, identity(ANY_IMAGE), paths)


def test_kinds_of_image(accel, identity, photo, tmp_path):
    folder = tmp_path / "été 2024"
    folder.mkdir()
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        photo.convert(mode).save(folder / f"{mode}.PNG")
    for mode in ("CMYK", "L", "RGB"):
        photo.convert(mode).save(folder / f"{mode}.JPG", progressive=True)
    photo.save(folder / "really a PNG.jpg", "PNG")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        photo.save(folder / f"{orientation}.jpeg", exif=exif)
        photo.save(folder / f"{orientation}.png", exif=exif)
    assert_read_as_by_pillow(accel, identity(ANY_IMAGE), sorted(folder.iterdir()))


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_truncated_image(accel, identity, photo, tmp_path, name):
    photo.save(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-60])
    assert f"{name}: cannot decode" in accel.fails("run", identity(ANY_IMAGE), name)


def test_image_past_the_limit(accel, identity, photo, tmp_path):
    photo.save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 50000, 50000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    assert "50000x50000 is outside the limit" in accel.fails("run", identity(ANY_IMAGE), "huge.png")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_array_layouts(accel, identity, rng, order, dtype):
    x = rng.random((2, 3, 4), np.float32)
    (y,) = accel.run(identity(x.shape), {"x": x.astype(dtype, order)})
    np.testing.assert_array_equal(y, x, strict=True)


@pytest.mark.parametrize("shape", [(), (0, 3), (5,)])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float16"])
def test_array_types_come_back(accel, identity, rng, shape, dtype):
    x = rng.integers(0, 100, shape).astype(dtype)
    np.testing.assert_array_equal(accel.run(identity(shape, dtype), {"x": x})[0], x, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archive(accel, identity, tmp_path, save):
    others = {"labels": np.arange(9), "files": ["a.jpg"], "notes": np.array([{}], object)}
    save(tmp_path / "a=b.npz", **others, x=np.float32([3, 1, 4]))
    for argument in ("a=b.npz", "x=a=b.npz"):
        assert "float32 3, 3 1 4" in accel("run", identity([3]), "--input", argument).stdout


def test_damaged_arrays(accel, identity, tmp_path):
    model = identity([1000])
    np.save(tmp_path / "cut.npy", np.ones(1000))
    np.savez(tmp_path / "cut.npz", x=np.ones(1000))
    archive = (tmp_path / "cut.npz").read_bytes()
    (tmp_path / "flipped.npz").write_bytes(archive[:4000] + b"?" + archive[4001:])
    for name in ("cut.npy", "cut.npz"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:4000])
    np.save(tmp_path / "list.npy", np.array([{}], object))
    np.savez(tmp_path / "text.npz", x=["a"])
    causes = {"cut.npy": "cut short", "cut.npz": "cut short", "flipped.npz": "damaged"}
    for name, cause in {**causes, "list.npy": "pickled", "text.npz": "not real numbers"}.items():
        text = accel.fails("run", model, "--input", f"x={name}")
        assert name in text and cause in text


@pytest.mark.parametrize(
    ("contents", "cause"),
    [("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), ("", "is empty")],
)
def test_files_that_a_download_left_unfilled(accel, identity, tmp_path, contents, cause):
    model = identity(ANY_IMAGE)
    for name in ("photo.JPG", "labels.txt", "inference.yml"):
        (tmp_path / name).write_text(contents)
    assert cause in accel.fails("run", model, "photo.JPG")
    assert cause in accel.fails("run", model, "--labels", "labels.txt")
    assert cause in accel.fails("inspect", ".")
    if contents:
        assert cause in accel.fails("compile", model, "-o", "out", "--calibrate", ".")


NAMES = ["café", "tiger cat", "dog, domestic"]
LINES = "\n".join(NAMES)
BY_NUMBER = {"2": NAMES[2], "0": NAMES[0], "1": NAMES[1]}
LABEL_FILES = {
    "plain": LINES.encode(),
    "bom-crlf": (LINES + "\n\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": LINES.replace("\n", "\r").encode(),
    "padded": LINES.replace("\n", " \n\t").encode(),
    "utf-16": LINES.encode("utf-16"),
    "windows-1252": LINES.encode("cp1252"),
    "json-list": json.dumps(NAMES, indent=2).encode("utf-8-sig"),
    "json-by-number": json.dumps(BY_NUMBER).encode(),
    "json-config": json.dumps({"id2label": BY_NUMBER, "depth": 3}).encode(),
}


@pytest.mark.parametrize("kind", LABEL_FILES)
def test_labels(accel, identity, tmp_path, kind):
    (tmp_path / "labels").write_bytes(LABEL_FILES[kind])
    options = accel.input_options({"x": np.float32([[0.5, 0.2, 0.3]])})
    lines = accel("run", identity([1, 3]), *options, "--labels", "labels").stdout.splitlines()
    assert lines == ["   50.0%  café", "   30.0%  dog, domestic", "   20.0%  tiger cat"]


def test_labels_with_a_header_are_refused(accel, identity, tmp_path):
    (tmp_path / "labels").write_text("name\ncat\ndog\n")
    options = [*accel.input_options({"x": np.float32([[0, 1]])}), "--labels", "labels"]
    assert "3 labels, but the model has 2" in accel.fails("run", identity([1, 2]), *options)


def test_labels_in_broken_json(accel, identity, tmp_path):
    (tmp_path / "labels").write_text('[\n"cat",\n"dog" "bird"\n]')
    assert "labels: line 3 " in accel.fails("run", identity([1, 3]), "--labels", "labels")
