"""The sweep that is chosen for a server of known pace. Its time is worked out here again, from the keys alone."""

import pytest

from benchproof.quick.sizing import Pace, fit
from benchproof.quick.trial import Tried
from tests.support.traffic import traffic


def sweep(slots, ttft, tpot, failing_from=None, **workload):
    """Its keys, and the seconds that they and the trials take."""
    spent = []

    def round_s(count, streams, tokens):
        """Requests beyond the slots wait their turn."""
        return -(-count // min(streams, slots)) * (ttft + tpot * (tokens - 1)) / 1e3

    def trial(streams):
        spent.append(round_s(streams, streams, 16))
        requests = traffic(streams, min(streams, slots), ttft=ttft, tpot=tpot, tokens=16)
        return Pace.of([Tried(requests, "HTTP 429" if streams >= (failing_from or 1e9) else None)])

    keys = workload | fit({"api": "chat"} | workload, trial, 3, lambda: 60 - sum(spent), lambda _: None).keys
    tokens = keys["output_tokens"]
    for streams, count in zip(keys.get("concurrency", ()), keys.get("requests", ()), strict=True):
        spent.append(3 * (round_s(count, streams, tokens) + round_s(streams, streams, min(tokens, 32))))
    return keys, sum(spent)


@pytest.mark.parametrize(
    ("slots", "ttft", "tpot", "streams", "tokens"),
    [(256, 30, 8, [1, 4, 16, 64], 128), (256, 200, 30, [1, 4, 16, 64], 32), (1, 100, 20, [1, 2, 4], 16)],
    ids=["a GPU", "a large model", "a CPU"],
)
def test_it_takes_about_a_minute_whatever_the_server(slots, ttft, tpot, streams, tokens):
    keys, seconds = sweep(slots, ttft, tpot)
    assert (keys["concurrency"], keys["output_tokens"] >= tokens) == (streams, True)
    assert 40 < seconds <= 60
    assert all(count >= 2 * level for level, count in zip(streams, keys["requests"], strict=True))


def test_it_stays_below_a_load_at_which_requests_fail():
    assert sweep(256, 30, 8, failing_from=16)[0]["concurrency"] == [1, 2, 4]


def test_what_the_user_chose_is_kept_however_long_it_takes():
    keys, seconds = sweep(1, 100, 20, concurrency=[32], output_tokens=500)
    assert (keys["concurrency"], keys["output_tokens"], keys["requests"], seconds > 600) == ([32], 500, [64], True)


def test_an_open_loops_arrivals_fill_the_time():
    keys, _ = sweep(256, 30, 8, rate=[5, 10])
    assert 40 < 3 * 2 * keys["duration_s"] <= 60
