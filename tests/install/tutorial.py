# SPDX-License-Identifier: MIT
"""The tutorial's own commands, on the built packages. `make test-tutorial` runs it."""

import os
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.support.command import BUILD, ROOT
from tests.support.installed import make, run

PAGE = (ROOT / "docs/tutorial.md").read_text()
# What comes before is the installation, which needs root.
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE[PAGE.index("\n## 1.") :], re.M | re.S)
TORCH = BUILD / "venv-tutorial"
PYTHON = TORCH / "bin/python"
NUMBER = r" *\d+(?:\.\d+)?"
INTERPRETERS = {"sh": ["bash", "-e", "-o", "pipefail", "-c"], "python": [PYTHON, "-c"]}


def skip_unless_reachable(folder):
    """Asked apart from the page's commands, so that a fault in those is never a skip."""
    if not (TORCH / ".installed-tutorial").exists():
        pytest.skip("PyTorch could not be installed; see `tools/setup/install.sh tutorial`")
    name = re.search(r'from_pretrained\((".*?")', PAGE)[1]
    download = f"hf_hub_download({name}, 'config.json', cache_dir='.')"
    probes = {
        "Hugging Face": [PYTHON, "-c", f"from huggingface_hub import hf_hub_download; {download}"],
        "apt's archive": ["sh", "-c", "apt-get download gstreamer1.0-libav"],
    }
    for source, words in probes.items():
        if subprocess.run(words, cwd=folder, capture_output=True).returncode:
            pytest.skip(f"{source} cannot be reached")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a user who has the wheel, and Debian's packages for GStreamer."""
    root = tmp_path_factory.mktemp("installed")
    skip_unless_reachable(root)
    make("deb", "wheel", "DEB_BUILD_OPTIONS=noautodbgsym")
    for name in "libaccel0", "gstreamer1.0-accel":
        run("dpkg-deb", "--extract", *(BUILD / "deb").glob(f"{name}_*.deb"), root)
    (wheel,) = (BUILD / "wheel").glob("*.whl")
    run(PYTHON, "-m", "pip", "install", "--no-deps", "--target", root / "site", wheel)
    (plugins,) = root.glob("usr/lib/*/gstreamer-1.0")
    return {
        "PATH": f"{root}/site/bin:{os.environ['PATH']}",
        "PYTHONPATH": root / "site",
        "LD_LIBRARY_PATH": plugins.parent,
        "GST_PLUGIN_PATH": plugins,
        "GST_REGISTRY": root / "registry",
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def outputs(installed, folder):
    """Follows the page. Gives each output that it shows, with the one that was printed."""
    pairs, printed = [], ""
    for language, text in BLOCKS:
        if language == "text":
            pairs.append((text, printed))
        else:
            printed = run(*INTERPRETERS[language], text, cwd=folder, **installed)
    return pairs


def test_it_prints_what_the_page_shows(outputs):
    """To within a few pixels or per cent, as float differs between CPUs."""
    assert len(outputs) == 3
    for shown, printed in outputs:
        pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, shown)))
        found = re.search(pattern, re.sub(r"(?m)^accel: .*\n", "", printed))
        assert found, printed
        numbers = np.float32(found.groups()), np.float32(re.findall(NUMBER, shown))
        np.testing.assert_allclose(*numbers, atol=5, err_msg=printed)


def test_float_finds_the_boxes_of_pytorch(outputs):
    printed = "".join(printed for _, printed in outputs)
    assert float(re.search(r"mAP: (.*)%", printed)[1]) >= 99


def test_the_pictures_are_those_that_it_draws(outputs, folder):
    names = re.findall(r"\(images/(.*?)\)", PAGE)
    assert names == sorted(path.name for path in (folder / "drawn").iterdir())
    for name in names:
        paths = ROOT / "docs/images" / name, folder / "drawn" / name, folder / "photos" / name
        shown, drawn, plain = (np.asarray(Image.open(path), float) for path in paths)
        assert np.abs(shown - drawn).mean() < np.abs(shown - plain).mean() * 0.7, name


def frames(video):
    raw = video.with_suffix(".rgb")
    pipeline = f"""filesrc location={video} ! decodebin ! identity eos-after=31 ! videoconvert
        ! video/x-raw,format=RGB ! filesink location={raw}"""
    run("gst-launch-1.0", *pipeline.split())
    return np.fromfile(raw, np.uint8).reshape(-1, 576, 768, 3)


def test_each_frame_of_the_video_has_boxes(outputs, folder):
    """They show as pixels of a person's bright green, which the campus lacks."""

    def painted(video):
        pixels = frames(folder / video).astype(np.int16)
        return (pixels[..., 1] - pixels[..., 0] > 120).sum((1, 2))

    before, after = painted("campus.avi"), painted("boxes.webm")
    assert len(after) == 30 and before.max() < 100 and after.min() > 1000
