"""A script for a server with the faults of gateways. The request's model name sets them, as in `loop=1 usage=0.5`."""

import random
import re
from collections import Counter

from tests.support.scripted import DONE, event, plain, stream

KNOBS = {
    "ttft": 0,  # ms
    "tpot": 0,
    "loop": 0,  # the reply repeats the same so many words
    "usage": 1,  # usage gives this multiple of the tokens that were streamed
    "details": 0,  # this share of the tokens come first, and only as `reasoning_details`
    "window": 0,  # prompts are cut to this many words, and usage counts what is left
    "other": 0,  # one reply in so many comes from another model, four times as fast, and says so
}
WORDS = "river stone market early window garden paper music winter road simple table light story water green".split()  # noqa: SIM905


def gateway():
    seen = Counter()

    def script(request):
        if not request.body:
            return plain(404)
        name, prompt = request.body["model"], " ".join(message["content"] for message in request.body["messages"])
        knobs = KNOBS | {key: float(value) for key, value in re.findall(r"(\w+)=([\d.]+)", name)}
        seen[name] += 1
        model, scale = (
            ("small-standby", 0.25e-3) if knobs["other"] and seen[name] % knobs["other"] == 0 else (name, 1e-3)
        )
        count, choose, parts = request.body["max_tokens"], random.Random(prompt).choice, []
        for index in range(count):
            word = " " + (WORDS[index % int(knobs["loop"])] if knobs["loop"] else choose(WORDS))
            is_reasoning = index < count * knobs["details"]
            delta = (
                {"reasoning_details": [{"type": "reasoning.text", "text": word}]} if is_reasoning else {"content": word}
            )
            choice = {"index": 0, "delta": delta, "finish_reason": "length" if index == count - 1 else None}
            parts += [knobs["tpot" if index else "ttft"] * scale, event(model=model, choices=[choice])]
        words = len(prompt.split())
        usage = {
            "prompt_tokens": int(min(words, knobs["window"] or words)),
            "completion_tokens": round(count * knobs["usage"]),
        }
        return stream(*parts, event(model=model, choices=[], usage=usage), DONE)

    return script
