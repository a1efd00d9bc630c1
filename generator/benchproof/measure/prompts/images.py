"""The images of prompts: read from a dataset's folder, or drawn from a seed."""

import base64
import io
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import json

from benchproof.errors import InputError
from benchproof.measure.prompts.seeded_random import random_integers
from benchproof.record.hashes import sha256
from benchproof.spec.workload import Images
from benchproof.text import textfile

MAX_IMAGE_MB = 64
MAX_IMAGES_MB = 2048  # of one dataset
_GRAIN = 8  # pixels. It makes a file of about a photograph's size; pure noise would take four times as long to send
_MARK_DIGITS = 8

Marks = dict[str, str]  # the start of each image file's hash, by the name that its dataset has for it


def seeded_name(key: object) -> str:
    """It stands for a generated image until that is sent, so that no encoder's version changes a fingerprint."""
    return f"generated:{sha256(json.encode(key))[:16]}"


def draw(name: str, size: Images) -> str:
    """A JPEG of blurred colours, as a data URL."""
    from PIL import Image

    across, down = size.width // _GRAIN, size.height // _GRAIN
    coarse = Image.frombytes("RGBX", (across, down), random_integers(name, across * down).tobytes()).convert("RGB")
    coarse.resize((size.width, size.height), Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG", quality=75)
    return _data_url("image/jpeg", file.getvalue())


def abridged(url: str) -> str:
    """For the record, which keeps an image's hash and not its bytes."""
    return f"sha256:{sha256(url.encode())}" if url.startswith("data:") else url


class ImageFiles:
    """Those that a dataset names. Each is read once."""

    def __init__(self, folder: Path) -> None:
        self.marks: Marks = {}
        self._folder = folder
        self._urls: dict[str, str] = {}
        self._bytes = 0

    def url(self, name: str) -> str:
        """An address is left for the server to fetch. Raises ValueError for a file that is no image."""
        if name.startswith(("data:", "http://", "https://", "file://")):
            return name
        if name not in self._urls:
            self._urls[name] = self._read(name)
        return self._urls[name]

    def note_address(self, url: str) -> None:
        """A `file://` address is the server's to read, but may name a file of this machine."""
        if url.startswith("file://") and url not in self.marks:
            self.marks[url] = "-"
            with suppress(InputError, ValueError):
                data = textfile.read_bytes(Path(unquote(urlsplit(url).path)), url, MAX_IMAGE_MB)
                self.marks[url] = sha256(data)[:_MARK_DIGITS]

    def _read(self, name: str) -> str:
        from PIL import Image

        path = self._folder / Path(name.replace("\\", "/")).expanduser()
        try:
            data = textfile.read_bytes(path, name[:200], MAX_IMAGE_MB)
            kind = Image.open(io.BytesIO(data)).get_format_mimetype()
        except InputError as error:
            raise ValueError(f"{error} An image's path starts at the dataset's folder") from None
        except (OSError, Image.DecompressionBombError):
            raise ValueError(f"{name} is not an image that can be read") from None
        self._bytes += len(data)
        if self._bytes > MAX_IMAGES_MB * 2**20:
            raise InputError(f"{name}: with it, the dataset's images are over the limit of {MAX_IMAGES_MB:,} MB.")
        self.marks[name] = sha256(data)[:_MARK_DIGITS]
        return _data_url(str(kind), data)


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
