import asyncio
from collections import Counter

import pytest

from benchproof.measure.client import bursts


@pytest.mark.parametrize(("reading_us", "sends"), [(0, 8), (8000, 101), (60_000, 201)])
def test_a_turn_sends_for_a_quarter_of_its_reading_and_at_most_4_ms(monkeypatch, reading_us, sends):
    """A send takes 20 microseconds, on a clock that the test keeps."""
    now_ns, turn, sent = [0], [0], Counter()

    def read():
        now_ns[0] += reading_us * 1000
        turn[0] += 1
        asyncio.get_running_loop().call_soon(read)

    async def send():
        asyncio.get_running_loop().call_soon(read)
        burst = bursts.Burst()
        for _ in range(1000):
            now_ns[0] += 20_000
            sent[turn[0]] += 1
            await burst.make_way()

    monkeypatch.setattr(bursts, "perf_counter_ns", lambda: now_ns[0])
    asyncio.run(send())
    assert [sent[0], sent[1], sent[2]] == [8, sends, sends]
