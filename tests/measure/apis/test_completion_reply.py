from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.measure.apis.completion_reply import CompletionReply
from tests.support.scripted import DONE, delta, event

seeded = settings(derandomize=True, deadline=None, database=None)


def parse(data, cuts):
    reply = CompletionReply()
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    for start, end in pairwise(edges):
        reply.feed([start, data[start:end]])
    reply.end(len(data))
    return bytes(reply.text), list(reply.chars), reply.done, reply.failure and reply.failure[0]


@pytest.mark.slow
@seeded
@given(st.lists(st.text(min_size=1)), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(0, 2000)))
def test_any_text_survives_any_splitting(texts, line_end, cuts):
    data = b"".join([*(delta(content=text) for text in texts), DONE]).replace(b"\n", line_end)
    assert parse(data, cuts) == ("".join(texts).encode(), [len(text) for text in texts], True, None)


@seeded
@given(
    st.lists(st.binary(max_size=5) | st.sampled_from([b"data: ", b"\n", b"\r", b"{}", DONE, delta(content="x")])),
    st.lists(st.integers(0, 500)),
)
def test_any_bytes_give_the_same_outcome_however_they_are_split(parts, cuts):
    assert parse(b"".join(parts), cuts) == parse(b"".join(parts), [])


def test_an_event_is_stamped_by_the_read_that_completes_it():
    reply, data = CompletionReply(), delta(content="x")
    reply.feed([1, data[:-1]])
    reply.feed([2, data[-1:] + data])
    reply.feed([3, data])
    assert list(reply.times_ns) == [2, 2, 3]


ODD_EVENTS = [
    delta(content=""),
    delta("stop", content="x"),
    delta(reasoning="1", content="x"),
    event(choices=[{"text": "x"}], usage={"completion_tokens": 4}),
    event(text="x", choices=[{"text": "1"}]),
    event(choices=[{"text": "x"}, {"text": "y"}]),
    event(error={"text": "x"}),
    delta(content="?").replace(b"?", b'x", "reasoning": "y'),
    delta(content="?").replace(b"?", b"a\n\nb"),
    delta(content="?").replace(b"?", b"a\rb"),
    delta(content="?").replace(b"?", b"\xff"),
    delta(content="?").replace(b"?", b"\\ud83d"),
    delta(content="?").replace(b"?", b'x","y'),
    delta(content="?").replace(b"?", b'x"\n,"y'),
    delta(content="?").replace(b"?", b"x\\"),
    delta(content="?").replace(b"?", b"\\ude00"),
    b": keep-alive\n\n",
    DONE,
]


def everything(pieces):
    reply = CompletionReply()
    reply.feed([item for time, piece in pieces for item in (time, piece)])
    return {name: value for name, value in vars(reply).items() if name[0] != "_" and name != "failure"}, (
        reply.failure and reply.failure[0]
    )


@seeded
@given(st.lists(st.builds(delta, content=st.text()) | st.sampled_from(ODD_EVENTS)), st.integers(1, 3))
def test_whole_events_which_take_the_short_path_give_what_their_halves_give(events, repeats):
    whole = list(enumerate(data for data in events for _ in range(repeats)))
    assert everything(whole) == everything([(time, half) for time, data in whole for half in (data[:3], data[3:])])


def test_two_bad_texts_whose_quotes_would_pair_up_are_not_taken_for_good_ones():
    events = [delta(content="?").replace(b"?", text) for text in (b"a", b"b\\", b',"c","d')]
    assert everything(enumerate(events))[1] == "malformed"
