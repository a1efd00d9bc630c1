"""How far a reply has fallen into a loop, as one number that gives nothing of its text away."""

import numpy as np

_STRETCH_BYTES = 16  # about three words: prose seldom repeats that much
# A model that loops stays in its loop, so the end shows it. The shorter end shows a short loop that began late.
_TAIL_BYTES, _LAST_BYTES = 1024, 256
_LAST_WORDS, _FEW_WORDS = 24, 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def repetition(text: bytes | bytearray) -> float | None:
    """Of the stretches of 16 bytes in the text's end, the share that came before. None if it is too short to tell.

    Bytes serve for scripts without spaces, and for a run of one character, as well as for words. A text that ends in
    the same few words in no fixed order has the share of those that came before.
    """
    tail = bytes(text[-_TAIL_BYTES:])
    if len(tail) < 2 * _STRETCH_BYTES:
        return None
    shares = [_repeated(end) for end in {tail, tail[-_LAST_BYTES:]}]
    words = tail[-_LAST_BYTES:].split()[-_LAST_WORDS:]
    if len(words) == _LAST_WORDS and len(set(words)) <= _FEW_WORDS:
        shares.append(1 - len(set(words)) / len(words))
    return round(max(shares), 2)


def _repeated(tail: bytes) -> float:
    halves = np.ndarray(len(tail) - 7, np.uint64, tail, strides=(1,))  # the 8 bytes that start at each place
    stretches = np.sort(halves[:-8] * _MIXER + halves[8:])
    return int(np.count_nonzero(stretches[1:] == stretches[:-1])) / len(stretches)
