"""Finds where a server's error, or an engine's log, repeats the user's prompts."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from benchproof.record.secrets import Span, is_plain

_WORD = re.compile(r"[^\W_]+")
_MESSAGE_FIELD = re.compile(r"""["'](?:message|detail|msg|error)["']\s*:\s*(?:"((?:[^"\\]|\\.)*+)|'([^']*+))""")
_KIND_FIELD = re.compile(r'"(?:type|code)"\s*:\s*"([\w.-]+)"')
# A structure or an escape can spell out a prompt in a form that no search for its words would find.
_ENCODED = re.compile(r"[\\\[{]|%[0-9A-Fa-f]{2}|&#")
_LONGEST_SHORT_WORD = 3  # a shorter word stands inside some other word by chance
_PIECE_LETTERS = 8  # so many letters in a row are a quotation, even inside a longer word
_PHRASE_WORDS = 5
_FEWEST_QUOTED_LETTERS = 12
# Servers write their errors in these words, so that finding one in a prompt too shows no quotation.
_ERROR_WORDS = """
a about access after again against all allowed already an and any api are argument as assistant at authentication
available bad be been before busy but by call can cannot completion content context could current did do does down
empty engine error exceed exceeded exceeds exist expected failed field for found from full function gateway got has
have however if image in incorrect input instead internal invalid is it its key large larger later least length less
limit limits long longer many max maximum may memory message messages missing model more most must no not number of on
one only or out output over overloaded parameter parameters please process prompt provided queue rate reached reduce
request requested requests required response retry role s second seconds server service should size support supported
system t text than that the there this time timeout to token tokens too tool tools total try type unable unavailable
unknown unsupported up upstream use used user valid value was were while will with wrong you your
"""
_COMMON_WORDS = frozenset(_ERROR_WORDS.split())


def message_before_quote(body: str, private: Any) -> tuple[str, bool]:
    """The message in a server's error, up to the first word that could come from `private`, and whether that is all.

    `private` is the request's prompt and reply, in any nesting. An error's other fields are left out, as they often
    echo the input.
    """
    message = body
    if field := _MESSAGE_FIELD.search(body):
        message = re.sub(r"\\[nt]", " ", field[1] or field[2] or "").replace('\\"', '"')
    elif kinds := _KIND_FIELD.findall(body):
        message = kinds[-1]  # the innermost, which says the most
    private_text = " ".join(_strings(private)).casefold()
    encoded = _ENCODED.search(message)
    end = encoded.start() if encoded else len(message)
    for word in _WORD.finditer(message, 0, end):
        if _could_come_from(word[0], private_text):
            end = word.start()
            break
    return message[:end].strip(), end == len(message)


def _could_come_from(word: str, private_text: str) -> bool:
    folded = word.casefold()
    if folded in _COMMON_WORDS:
        return False
    if len(folded) <= _LONGEST_SHORT_WORD and folded.isascii():
        return re.search(rf"(?<![^\W_]){folded}(?![^\W_])", private_text) is not None
    if len(word) >= _FEWEST_QUOTED_LETTERS and not is_plain(word):  # it may be base64
        return True
    starts = range(max(1, len(folded) - _PIECE_LETTERS + 1))
    return any(folded[start : start + _PIECE_LETTERS] in private_text for start in starts)


class SentTexts:
    """The user's own prompts that a server has been sent, so that its log can be stored without them.

    A log is long, and shares single words with any prompt. So only a phrase, a whole short prompt or an unusual word
    counts as a quotation there.
    """

    def __init__(self) -> None:
        self._texts: set[int] = set()
        self._phrases: set[int] = set()  # the hash of each run of words that would be a quotation

    def add(self, prompt: Any) -> None:
        for text in _strings(prompt):
            if hash(text) not in self._texts and not text.startswith("data:"):
                self._texts.add(hash(text))
                self._phrases.update(map(hash, _phrases(text)))

    def spans_in(self, log: str) -> Iterator[Span]:
        if not self._phrases:
            return
        # A log that prints a prompt as Python or JSON would has `\n` between two of its words.
        unescaped = re.sub(r"\\[ntr]", "  ", log)
        starts: deque[int] = deque(maxlen=_PHRASE_WORDS)
        recent: tuple[str, ...] = ()
        for word in _WORD.finditer(unescaped):
            starts.append(word.start())
            recent = (*recent[1 - _PHRASE_WORDS :], word[0])
            for first in range(len(recent)):
                if hash(recent[first:]) in self._phrases:
                    yield starts[first], word.end()
                    break


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    for spelling in {text, re.sub(r"\\[ntr]", " ", json.dumps(text))}:
        words = _WORD.findall(spelling)
        if len(words) < _PHRASE_WORDS and sum(map(len, words)) >= _FEWEST_QUOTED_LETTERS:
            yield tuple(words)
        yield from zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False)
        for word in words:
            if len(word) >= _FEWEST_QUOTED_LETTERS and not (word.isascii() and is_plain(word)):
                yield (word,)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _strings([*value.keys(), *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)
