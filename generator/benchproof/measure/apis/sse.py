"""Splits bytes into server-sent events, however they were cut into reads. It knows nothing of what events say."""

from collections.abc import Iterator

MAX_EVENT_MB = 16
_MAX_EVENT_BYTES = MAX_EVENT_MB * 2**20
_CR = 13  # looking for a number is several times quicker than looking for bytes


class EventTooLarge(Exception):
    pass


class EventSplitter:
    def __init__(self) -> None:
        self.pending = 0  # bytes of an event that has not ended
        self.stray = b""  # the start of whatever was not an event
        self.is_error = False  # the stream has marked an event as an error
        self._line = bytearray()
        self._data: list[bytes] = []
        self._after_cr = False

    def alone(self, chunk: bytes) -> bytes | None:
        """The short way: the data of a chunk that is exactly one event, of one line of JSON. Others need `split`."""
        if self.pending or len(chunk) > _MAX_EVENT_BYTES or chunk[:7] != b"data: {":
            return None
        if chunk[chunk.find(b"\n") - 1 :] != b"}\n\n" or _CR in chunk:
            return None
        self._after_cr = False
        return chunk[6:]

    def split(self, chunk: bytes) -> Iterator[bytes]:
        """The data of the events that the chunk completes. Raises EventTooLarge."""
        if self._after_cr and chunk[:1] == b"\n":
            chunk = chunk[1:]
        self._after_cr = chunk[-1:] == b"\r"
        # On bytes, only CR and LF end a line: U+2028 and U+0085 inside text do not.
        for piece in chunk.splitlines(keepends=True):
            self.pending += len(piece)
            if self.pending > _MAX_EVENT_BYTES:
                raise EventTooLarge
            self._line += piece
            if piece[-1] in b"\r\n":
                line = bytes(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
                self._line.clear()
                if data := self._take_line(line):
                    yield data

    def _take_line(self, line: bytes) -> bytes | None:
        """A blank line ends an event, and gives its data."""
        field, _, value = line.partition(b":")
        if not line:
            data = b"\n".join(self._data).strip()
            self._data, self.pending = [], 0
            return data
        if field == b"data":
            self._data.append(value)
        elif field == b"error" or (field == b"event" and value.strip() == b"error"):
            self.is_error = True
            self._data.append(value)
        elif field not in (b"", b"event", b"id", b"retry"):
            self.stray = (self.stray + line)[:300]
        return None
