"""Experiments with no flaw: the rules that look inside a round stay silent, and true claims hold."""

import random
import shutil
from collections import Counter

import pytest

from tests.support.traffic import traffic

FLAWS = {"stall", "cold-start", "overload", "bad-round", "unseen-tokens", "buffered-stream", "long-outputs"}
CLAIMS = [
    {"metric": "e2e_p50_ms", "better_by_pct": 5},
    {"metric": "user_tok_s", "better_by_pct": 5},
    {"metric": "tpot_p50_ms", "at_most": 60},
]


def experiment(lab, seed):
    """b is 1.5 times as fast as a. Launches differ by 2%, and requests by up to 30%."""
    draw = random.Random(seed)
    ttft, tpot = draw.choice([20, 80, 400]), draw.choice([5, 15, 30])
    shape = {"tokens": draw.choice([8, 32, (4, 48)]), "noise": draw.choice([0.02, 0.1, 0.3])}
    if seed % 3:
        streams = draw.choice([1, 4, 16])
        workload, claims = {"concurrency": [streams]}, [*CLAIMS, {"metric": "output_tok_s", "better_by_pct": 5}]
        shape |= {"streams": streams, "count": max(16, streams * draw.choice([2, 4]))}
    else:
        rate = draw.choice([0.3, 0.6]) * 8000 / (ttft + 32 * tpot)
        workload, claims = {"concurrency": None, "rate": [round(rate, 2)]}, CLAIMS
        shape |= {"rate": rate, "slots": 8, "count": draw.choice([64, 96])}

    def variant(speed):
        def requests(number):
            launch = draw.lognormvariate(0, 0.02) / speed
            return traffic(**shape, ttft=ttft * launch, tpot=tpot * launch, seed=seed * 10 + number)

        return {"requests": requests}

    lab.spec(workload, rounds=5, claims=claims).run(a=variant(1), b=variant(1.5))
    return lab.export()


@pytest.mark.slow
def test_two_hundred_clean_experiments(lab):
    fired, unheld = Counter(), []
    for seed in range(200):
        found = experiment(lab, seed)
        codes = FLAWS & {one["code"] for one in found["limitations"]}
        fired.update([*codes, "any"] if codes else [])
        unheld += [(seed, claim["parts"][0]["evidence"]) for claim in found["claims"] if claim["status"] != "holds"]
        shutil.rmtree(lab.workspace.project.runs)
    print(fired)
    assert fired["any"] < 10, fired
    assert unheld == []
