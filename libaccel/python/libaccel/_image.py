# SPDX-License-Identifier: MIT
"""Pictures in all their forms, as the pixels that `accel run` would read."""

import io
import os
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from ._library import Image, call, library, sized
from ._model import Network

Picture = str | os.PathLike[str] | bytes | PIL.Image.Image | NDArray[Any]

# The accel_pixel_format for each number of channels: with red first, and with blue first.
FORMATS = {1: (2, 2), 3: (0, 1), 4: (3, 4)}


def from_pillow(image: PIL.Image.Image, on_white: bool) -> NDArray[Any]:
    image = PIL.ImageOps.exif_transpose(image) or image
    if image.mode.startswith("I;16"):
        return np.asarray(np.rint(np.asarray(image) / 257), np.uint8)
    if image.mode in ("I", "F"):
        raise TypeError(f"a picture of mode {image.mode} has no known range; convert it to 8 bits")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if on_white:
            image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image.convert("RGB"))


def read_pixels(picture: Picture, on_white: bool) -> NDArray[Any]:
    """Packed, as height x width x channels. Transparency is ignored unless `on_white`."""
    if isinstance(picture, str | os.PathLike | bytes):
        with PIL.Image.open(io.BytesIO(picture) if isinstance(picture, bytes) else picture) as file:
            return read_pixels(file, on_white)
    if isinstance(picture, PIL.Image.Image):
        picture = from_pillow(picture, on_white)
    array = np.asarray(picture)
    pixels = array[..., None] if array.ndim == 2 else array
    if array.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in FORMATS:
        raise TypeError(
            "expected one picture: a path, a Pillow image, or uint8 pixels as height x width x "
            f"1, 3 or 4 channels, not {array.dtype} {array.shape}; give a tensor that is already "
            "preprocessed to InferenceSession.run()"
        )
    return np.ascontiguousarray(pixels)


def set_picture(network: Network, session: object, picture: Picture, bgr: bool = False) -> object:
    """The result must be kept for as long as the session reads the input."""
    # Rendered formulas are often black on transparent black.
    on_white = library.accel_model_recipe(network.handle).contents.task == b"formula"
    pixels = read_pixels(picture, on_white)
    height, width, channels = pixels.shape
    order = FORMATS[channels][bgr and hasattr(picture, "shape")]
    frame = sized(Image, data=pixels.ctypes.data, width=width, height=height, format=order)
    call(library.accel_session_set_image, session, None, frame)
    return pixels
