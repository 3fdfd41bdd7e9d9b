# SPDX-License-Identifier: MIT
"""Each way to install, used from outside the checkout to compile and run a model."""

import mmap
import re
import shutil
import sys
import textwrap

import numpy as np
import pytest
from PIL import Image

from tests.support.command import BUILD, ROOT
from tests.support.graphs import constant_model
from tests.support.installed import check_python_package, make, run
from tests.support.shared import shared_path
from tools.models import fashion
from tools.models.builder import GraphBuilder

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "docs/examples"
STRICT = ["-Wall", "-Wextra", "-Werror"]
YOLOX = ["--bgr", "--resize=letterbox", "--anchor=top-left", "--fill=114", "--target=cpu"]


def compile_fixture(command, folder):
    """Also leaves test pictures there. Returns the model and their classes."""
    images, classes = fashion.load("t10k", 3)
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{index}.png")
    model = folder / "fashion.accel"
    run(command, "compile", fashion.MODEL, "-o", model, "--calibrate", folder, "--std", 255)
    return model, classes.tolist()


class Installation:
    def __init__(self, folder):
        self.prefix = folder / "prefix"
        make("install", "install-gstreamer", f"PREFIX={self.prefix}", f"DESTDIR={folder}/stage")
        shutil.move(f"{folder}/stage{self.prefix}", self.prefix)
        self.command = self.prefix / "bin/accel"
        self.pictures = folder / "pictures"
        self.pictures.mkdir()
        self.model, self.classes = compile_fixture(self.command, self.pictures)

    def run(self, *words, **options):
        lib = self.prefix / "lib"
        return run(
            *words,
            LD_LIBRARY_PATH=lib,
            PKG_CONFIG_PATH=lib / "pkgconfig",
            GST_PLUGIN_PATH=lib / "gstreamer-1.0",
            GST_REGISTRY=self.prefix / "registry",
            **options,
        )

    def python(self, script, **options):
        words = [sys.executable, "-B", "-c", f"import libaccel\n{textwrap.dedent(script)}"]
        return self.run(*words, PYTHONPATH=ROOT / "libaccel/python", **options)

    def flags(self, *words):
        return self.run("pkg-config", "--cflags", "--libs", *words).split()

    def detector(self, folder, *options):
        model = shared_path("models/yolox-nano.onnx")
        run(self.command, "compile", model, "-o", folder / "yolox.accel", *YOLOX, *options)
        return folder / "yolox.accel", shared_path("images/scenes/five-people.jpg")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"))


@pytest.mark.parametrize("static", [False, True])
def test_c_program(installed, tmp_path, static):
    flags = installed.flags("accel", "stb", *["--static"] * static)
    flags = ["-l:libaccel.a" if static and flag == "-laccel" else flag for flag in flags]
    run("cc", *STRICT, EXAMPLES / "classify.c", *flags, "-o", tmp_path / "classify")
    assert ("libaccel.so.0" in run("readelf", "-d", tmp_path / "classify")) != static
    output = installed.run(tmp_path / "classify", installed.model, installed.pictures / "0.png")
    assert output == f"class {installed.classes[0]}\n"


def test_camera_loop(installed, tmp_path):
    sources = [EXAMPLES / "camera.c", ROOT / "tests/install/fake_camera.c", "-Wl,--wrap=ioctl"]
    run("cc", *STRICT, *sources, *installed.flags("accel"), "-o", tmp_path / "camera")
    frames = np.full((3, mmap.PAGESIZE), 128, np.uint8)
    frames[:, : 2 * 28 * 28 : 2] = 16 + fashion.load("t10k", 3)[0].reshape(3, -1) * (219 / 255)
    frames.tofile(tmp_path / "video")
    lines = installed.run(tmp_path / "camera", installed.model, tmp_path / "video", 9).splitlines()
    assert lines == [f"frame {i}: class {label}" for i, label in enumerate(installed.classes * 3)]


def test_cmake_project(installed, tmp_path):
    prefix = f"-DCMAKE_PREFIX_PATH={installed.prefix}"
    run("cmake", "-S", EXAMPLES, "-B", tmp_path, prefix, CXXFLAGS=" ".join(STRICT))
    run("cmake", "--build", tmp_path, MAKEFLAGS="")
    output = run(tmp_path / "detect", *installed.detector(tmp_path), tmp_path / "boxes.png")
    assert output.count("class 0:") == 5


def pipeline(installed, path, caps, *properties, **options):
    """Raw frames from a file, through the element. The messages come back without escapes."""
    source = ["filesrc", f"location={path}", "!", "rawvideoparse", *caps.split()]
    words = [*source, "!", "accelinfer", *properties, "!", "fakesink"]
    return installed.run("gst-launch-1.0", "--messages", *words, **options).replace("\\", "")


@pytest.mark.parametrize("format", ["GRAY8", "RGB", "BGRx", "NV12", "YUY2"])
def test_gstreamer_outputs(installed, tmp_path, format):
    fashion.load("t10k", 3)[0].tofile(tmp_path / "video")
    caps = f"format=gray8 width=28 height=28 ! videoconvert ! video/x-raw,format={format}"
    text = pipeline(installed, tmp_path / "video", caps, f"model={installed.model}")
    scores = [
        np.frombuffer(bytes.fromhex(data), np.float32)
        for data in re.findall(r"data=\(buffer\)(\w+)", text)
    ]
    assert np.argmax(scores, 1).tolist() == installed.classes


@pytest.fixture
def decimal_comma(tmp_path):
    """The environment of such a locale, made here because a system may have none."""
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tmp_path / "ascii").write_text(f"CHARMAP\n{characters}END CHARMAP\n")
    numbers = 'decimal_point ","\nthousands_sep "."\ngrouping 3'
    (tmp_path / "numbers").write_text(f"LC_NUMERIC\n{numbers}\nEND LC_NUMERIC\n")
    # The status is for the warning that the other categories are missing.
    run("localedef", "-c", "-f", "./ascii", "-i", "./numbers", "./comma", cwd=tmp_path, status=1)
    return {"LOCPATH": tmp_path, "LC_NUMERIC": "comma", "LC_ALL": "", "LANG": "C", "LC_CTYPE": "C"}


def test_gstreamer_boxes(installed, tmp_path, decimal_comma):
    labels = shared_path("models/coco-labels.txt")
    model, photo = installed.detector(
        tmp_path, "--boxes=yolox", "--threshold=0.99", "--labels", labels
    )
    np.asarray(Image.open(photo).resize((640, 480))).tofile(tmp_path / "video")
    call = [installed, tmp_path / "video", "format=rgb width=640 height=480", f"model={model}"]
    text = pipeline(*call, **decimal_comma)
    assert "boxes=" in text and "detection" not in text
    text = pipeline(*call, "threshold=0.5")
    assert text.count("detection, label=(int)0, name=(string)person,") == 5
    assert "boxes=" not in pipeline(*call, "boxes=none")


def test_gstreamer_finds_boxes_as_the_command_does(installed, accel, tmp_path):
    """A Paddle detector's, which need no kind to be named. A classifier has none."""
    rows = np.float32([[0, 0.25, 0, 0, 9, 9], [1, 0.75, 10, 5, 60, 20]])
    (tmp_path / "labels").write_text("text\ntable\n")
    (tmp_path / "video").write_bytes(bytes(32 * 32))

    def messages(model):
        compiled = accel.compile(model, None, "--labels=labels", target="cpu")
        caps = "format=gray8 width=32 height=32"
        return pipeline(installed, tmp_path / "video", caps, f"model={compiled}")

    text = messages(constant_model(rows, np.int32([2])))
    assert text.count("detection") == 1
    assert "name=(string)table, score=(double)0.75, x=(uint)10, y=(uint)5, width=(uint)22," in text
    text = messages(fashion.MODEL)
    assert "outputs=" in text and "boxes=" not in text


def test_gstreamer_keeps_the_order_and_can_leave_tensors_out(installed, tmp_path):
    np.tile(fashion.load("t10k", 3)[0], (8, 1, 1)).tofile(tmp_path / "video")
    call = [installed, tmp_path / "video", "format=gray8 width=28 height=28"]
    for count in (1, 4):
        text = pipeline(*call, f"model={installed.model}", "tensors=false", f"in-flight={count}")
        best = re.findall(r'classes=\(structure\)< "class, label=\(int\)(\d)', text)
        assert list(map(int, best)) == installed.classes * 8 and "outputs=" not in text


def test_gstreamer_takes_dmabufs_and_planes_apart(installed, accel, tmp_path):
    """The model takes colours, so that it sees both planes."""
    graph = GraphBuilder()
    means = graph.node("GlobalAveragePool", graph.input("x", [1, 3, 28, 28]))
    samples = [{"x": np.full((1, 3, 28, 28), level, np.float32)} for level in (0, 0.5, 1)]
    model = accel.compile(graph.model(graph.node("Flatten", means)), samples, "--std=255")
    (tmp_path / "pixels").write_bytes(bytes([126]) * 28 * 28)
    packages = [f"gstreamer-{name}-1.0" for name in ("app", "video", "allocators")]
    flags = run("pkg-config", "--cflags", "--libs", *packages).split()
    source, program = ROOT / "tests/install/video_frames.c", tmp_path / "frames"
    run("cc", "-D_GNU_SOURCE", source, "-o", program, *flags)
    lines = installed.run(program, model, tmp_path / "pixels").splitlines()
    converters, answers = zip(*(line.split(maxsplit=1) for line in lines), strict=True)
    assert converters == ("cpu",) * 4 + ("device",) * 4
    assert len(set(answers)) == 1 and "label=(int)1," in lines[0] and "(double)0.63" in lines[0]


@pytest.mark.parametrize("format", ["BGRx", "NV12", "YUY2"])
def test_gstreamer_draws_what_the_command_draws(installed, accel, tmp_path, format):
    output = np.zeros((1, 6, 9), np.float32)
    output[0, :, 0] = [32, 40, 48, 32, 0.9, 1]
    prototypes = np.tile(np.float32([1, 1, -1, -1]), (1, 1, 4, 1))
    model = accel.compile(constant_model(output, prototypes), None, "--boxes=yolov8", target="cpu")
    Image.new("RGB", (128, 96), (90, 90, 90)).save(tmp_path / "a.png")
    accel("run", model, "a.png", "--draw=b.png")
    caps = "video/x-raw,width=128,height=96,format"
    words = f"""videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xff5a5a5a
        ! {caps}={format} ! accelinfer model={model} draw=true ! videoconvert ! {caps}=RGB
        ! filesink location={tmp_path}/frame"""
    installed.run("gst-launch-1.0", *words.split())
    frame = np.fromfile(tmp_path / "frame", np.uint8).reshape(96, 128, 3).astype(int)
    apart = frame - np.asarray(Image.open(tmp_path / "b.png"))
    apart -= apart[-1, -1].copy()  # what the conversions do to a pixel that is not painted
    assert np.abs(apart @ [0.3, 0.59, 0.11]).mean() < 2 and np.abs(apart[60, 40]).max() < 5
    assert np.ptp(frame[60, 40]) > 50 > np.ptp(frame[60, 90])


def test_gstreamer_passes_on_a_warning_once(installed, accel, tmp_path):
    np.tile(fashion.load("t10k", 3)[0], (2, 1, 1)).tofile(tmp_path / "video")
    model = accel.compile(installed.model, None, "--std=1")
    text = pipeline(
        installed, tmp_path / "video", "format=gray8 width=28 height=28", f"model={model}"
    )
    assert text.count("GstMessageWarning") == 1 and "calibrated" in text


def test_library_under_a_decimal_comma(installed, decimal_comma):
    """A Paddle program has its numbers as text."""
    model = shared_path("paddle/PP-LCNet_x0_25_textline_ori")
    script = f"""
        import locale, numpy
        x = numpy.linspace(-1, 1, 3 * 80 * 160, dtype="f4").reshape(1, 3, 80, 160)
        def results():
            session = libaccel.InferenceSession("{model}")
            return session.run(None, dict(x=x))[0].tolist(), session.inspect()
        plain = results()
        locale.setlocale(locale.LC_NUMERIC, "")
        print(locale.str(0.5), results() == plain)
    """
    assert installed.python(script, **decimal_comma) == "0,5 True\n"


def test_python_stores_what_the_command_reads(installed, tmp_path):
    script = f'''
        libaccel.compile("{installed.model}", "a", resize="crop", labels=["é", "b"])
        libaccel.compile("a", "b", target="odpu-256", max_side=99, boxes="yolov8", threshold=0.3)
    '''
    installed.python(script, cwd=tmp_path)
    text = run(installed.command, "inspect", tmp_path / "b")
    assert "--std 255 --resize crop --max-side 99 --boxes yolov8 --threshold 0.3" in text
    assert 'labels: 2, from "é" to "b"' in text and "on odpu-256" in text


def test_completion(installed):
    def complete(line):
        words = line.split(" ")
        script = f"""source {installed.prefix}/share/bash-completion/completions/accel
            COMP_WORDS=({line}) COMP_CWORD={len(words) - 1}
            _accel {installed.command} '{words[-1]}' '{words[-2]}'; echo ${{COMPREPLY[*]}}"""
        return run("bash", "-c", script).split()

    assert complete("accel comp") == ["compile", "compare"]
    assert complete("accel compile m --ca") == ["--calibrate"]
    assert complete("accel compile m --target o") == ["odpu-2048", "odpu-256", "odpu-64"]
    assert complete("accel run m --labels ") == []


def test_debian_packages(tmp_path):
    root = tmp_path / "root"
    make("deb", "DEB_BUILD_OPTIONS=noautodbgsym")
    for package in (BUILD / "deb").glob("*.deb"):
        run("dpkg-deb", "--extract", package, root)
    (library,) = root.glob("usr/lib/*/libaccel.so.0")
    shutil.copy(library, root / "usr/lib")
    model, classes = compile_fixture(root / "usr/bin/accel", tmp_path)
    lines = run(root / "usr/bin/accel", "run", model, tmp_path / "0.png", "--top=1").splitlines()
    assert lines[-1].endswith(f"class {classes[0]}")
    for pattern in ["src/odpu-*/dkms.conf", "src/odpu-*/Kbuild", "lib/firmware/odpu/odpu.bin"]:
        assert list(root.glob(f"usr/{pattern}")), pattern


def test_python_wheel(tmp_path):
    make("wheel")
    check_python_package(*(BUILD / "wheel").glob("*.whl"), tmp_path)
