import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from benchproof.measure.client import bursts
from benchproof.measure.loads import closed_loop
from benchproof.measure.loads.load import Cue, Load
from benchproof.spec.workload import Workload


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


def test_streams_that_end_together_send_again_between_reads_and_their_wait_is_counted(monkeypatch):
    """A turn reads for 8 ms and a send takes 20 microseconds. Each wave ends in one turn."""
    now_ns, turn, sent, waiting, exchanges = [0], [0], Counter(), [], []

    def converse(job, on_end):
        now_ns[0] += 20_000
        sent[turn[0]] += 1
        waiting.append(on_end)

    def read():
        now_ns[0] += 8_000_000
        turn[0] += 1
        while len(waiting) == 500 or (waiting and len(exchanges) % 500):
            exchanges.append(SimpleNamespace(end_delay_ns=0))
            waiting.pop()(exchanges[-1])
        asyncio.get_running_loop().call_soon(read)

    async def send():
        asyncio.get_running_loop().call_soon(read)
        kind = closed_loop.ClosedLoop()
        load = Load(kind, Workload(), [], ["job"] * 1000, requests=1000, streams=500)
        await kind.send(load, SimpleNamespace(converse=converse), Cue(), 0)

    for module in (bursts, closed_loop):
        monkeypatch.setattr(module, "perf_counter_ns", lambda: now_ns[0])
    asyncio.run(send())
    assert (sent.total(), max(sent.values()), len(exchanges)) == (1000, 101, 1000)
    # The last of the first wave waited for 499 sends, and for a read between every 101 of them.
    assert exchanges[499].end_delay_ns >= 499 * 20_000 + 4 * 8_000_000
