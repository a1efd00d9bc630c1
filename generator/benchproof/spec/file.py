"""A spec with the file that it came from, so that an error can point at a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchproof.errors import InputError
from benchproof.record.hashes import sha256
from benchproof.record.notices import Notice
from benchproof.spec.fields import KeyPath
from benchproof.spec.model import Spec
from benchproof.spec.parsing.document import Document


@dataclass(frozen=True)
class SpecFile:
    report: str
    text: str
    data: bytes
    document: Document
    spec: Spec  # with the overrides, which `text` doesn't have
    overrides: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()  # oldest first

    @property
    def retraction(self) -> Notice | None:
        """None unless the report stands retracted."""
        return self.notices[-1] if self.notices and self.notices[-1].kind == "retraction" else None

    @property
    def sha256(self) -> str:
        return sha256(self.data)

    @contextmanager
    def naming(self) -> Iterator[None]:
        """For an error that names only the key that is at fault: this adds the file."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.document.name}: {error}") from None

    def engine_path(self, variant: str, path: KeyPath) -> KeyPath:
        return engine_path(self.document, self.spec.variants[variant].written_as, path)


def engine_path(document: Document, written_as: str, path: KeyPath) -> KeyPath:
    """Where a variant's engine key was written: in its matrix, in the variant, or in the defaults."""
    own = ("variants", written_as)
    places = ((*own, "matrix", *path), (*own, *path), ("engine", *path), own, ("engine",))
    return next((place for place in places[0 if path else 3 :] if document.has(place)), own)
