"""Makes up the requests of a round, as a server with slots and known timing would have answered them."""

import heapq
import random
from itertools import pairwise

from benchproof.record.types import Request


def traffic(count, streams=None, rate=None, slots=1000, ttft=50, tpot=10, tokens=20, noise=0, seed=0, **flaws):
    """A closed loop with `streams`, or Poisson arrivals at `rate`. Times are in ms, and `tokens` may be a range.

    Its flaws are `cold`, so many requests that are three times slower, and `stall`, a start and a length.
    """
    draws, jitter = random.Random(seed), random.Random(f"{seed} {ttft} {tpot}")
    free, arrival, requests = [0.0] * slots, 0, []
    users = [0.0] * (streams or 1)
    begins, lasts = flaws.get("stall", (0, 0))
    for index in range(count):
        length = tokens if isinstance(tokens, int) else draws.randint(*tokens)
        arrival = users[0] if streams else arrival + draws.expovariate(rate) * 1e3
        slow = 3 if index < flaws.get("cold", 0) else 1
        times, now = [], max(arrival, free[0])
        pace = tpot * jitter.lognormvariate(0, noise / 2)
        for wait in (ttft * jitter.lognormvariate(0, noise), *[pace] * (length - 1)):
            now += wait * slow
            now = begins + lasts if begins <= now < begins + lasts else now
            times.append(round(now * 1e3))
        heapq.heapreplace(free, now)
        heapq.heapreplace(users, now)
        start = round(arrival * 1e3)
        requests.append(
            Request(
                start_us=start,
                end_us=times[-1],
                delay_us=None if streams else 0,
                ttft_us=times[0] - start,
                e2e_us=times[-1] - start,
                events=length,
                gaps_us=[after - before for before, after in pairwise(times)],
                chars=[4] * length,
                prompt_tokens=100,
                output_tokens=length,
                tokens_from="usage",
            )
        )
    return requests


def served(count, **keys):
    """For `Lab.run`: every round gets this traffic."""
    return {"requests": lambda number: traffic(count, **{"seed": number} | keys)}
