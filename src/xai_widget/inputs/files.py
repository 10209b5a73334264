"""Image files and folders."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

_EXTENSIONS = {
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}


def image_files(folder: str | os.PathLike[str]) -> list[str]:
    """The images in a folder and below it, sorted by path. Hidden files and folders are left out."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [
            os.path.join(parent, name)
            for name in names
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in _EXTENSIONS
        ]
    if not found:
        raise ValueError(f"The folder {os.fspath(folder)} holds no images ({', '.join(sorted(_EXTENSIONS))})")
    return sorted(found)


def upright(source: Image.Image | str | os.PathLike[str]) -> Image.Image:
    """A decoded copy, turned as its EXIF orientation says."""
    if isinstance(source, Image.Image):
        return ImageOps.exif_transpose(source)
    try:
        with Image.open(Path(source).expanduser()) as image:
            return ImageOps.exif_transpose(image)
    except FileNotFoundError:
        raise
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{os.fspath(source)} cannot be read as an image: {error}") from error


def as_viewed(image: Image.Image) -> Image.Image:
    """The 8-bit RGB picture that a viewer shows, with white behind whatever is transparent."""
    if image.mode.startswith("I") or image.mode == "F":
        image = _eight_bit(image)
    if image.mode == "CMYK" and "icc_profile" in image.info:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
        image = (
            ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
            or image
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey images at 255."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(
            f"The image's values run from {values.min():g} to {values.max():g}, outside 0 to {white}. "
            "Scale it yourself and pass a float tensor."
        )
    grey = np.rint(values / white * 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)
