"""How far a reply has fallen into a loop, as one number that gives nothing of its text away."""

import numpy as np

_STRETCH_BYTES = 16  # about three words: prose seldom repeats that much
_TAIL_BYTES = 1024  # a model that loops stays in its loop, so the end shows it
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def repetition(text: bytes | bytearray) -> float | None:
    """Of the stretches of 16 bytes in the text's end, the share that came before. None if it is too short to tell.

    Bytes serve for scripts without spaces, and for a run of one character, as well as for words.
    """
    tail = bytes(text[-_TAIL_BYTES:])
    if len(tail) < 2 * _STRETCH_BYTES:
        return None
    halves = np.ndarray(len(tail) - 7, np.uint64, tail, strides=(1,))  # the 8 bytes that start at each place
    stretches = np.sort(halves[:-8] * _MIXER + halves[8:])
    return round(int(np.count_nonzero(stretches[1:] == stretches[:-1])) / len(stretches), 2)
