"""A real benchmark, and then the spec that its line converts to, each against a server that logs what it is sent."""

import ast
import json
import shlex
import subprocess
import time
from dataclasses import dataclass
from statistics import fmean

import pytest

from benchproof.convert.benchmarks import vllm
from benchproof.measure.prompts.tokenizer import load_tokenizer
from tests.support.llama_cpp import REPOSITORY
from tests.support.scripted import DONE, event, plain, stream
from tests.support.serving import FOLDER, SECOND_LANE

pytestmark = [pytest.mark.serving, SECOND_LANE]

REPLY_S = 0.5
VLLM_BENCH = f"{FOLDER}/vllm/bin/vllm bench serve --model {REPOSITORY}"


@dataclass
class Logged:
    at_s: float
    path: str
    prompt: str
    max_tokens: int
    others: dict  # the fields that decide what the server does


class Log(list):
    def __call__(self, request):
        if not request.path.endswith("completions"):
            return plain(404)
        at_s, body = time.monotonic(), dict(request.body)
        prompt = body.pop("prompt", None) or body.pop("messages")[0]["content"]
        length = body.pop("max_completion_tokens" if "chat" in request.path else "max_tokens")
        # benchproof asks to see special tokens, and vLLM gives each warm-up a cache of its own.
        others = {
            key: body[key] for key in body.keys() - {"skip_special_tokens", "cache_salt"} if body[key] is not None
        }
        self.append(
            Logged(at_s, request.path, prompt if isinstance(prompt, str) else prompt[0]["text"], length, others)
        )
        choice = {"index": 0, "text": "a", "delta": {"content": "a"}, "finish_reason": "length"}
        return stream(REPLY_S, event(choices=[choice], usage={"prompt_tokens": 1, "completion_tokens": length}), DONE)

    def figures(self, workspace, warmup):
        timed, count = self[warmup:], load_tokenizer(REPOSITORY, None, workspace.root, fetch=False).count
        times = [one.at_s for one in timed]
        return {
            "requests": len(self),
            "paths": {one.path for one in self},
            "fields": {json.dumps(one.others, sort_keys=True) for one in self},
            "prompts": sorted(count(one.prompt) for one in timed),
            "replies": sorted(one.max_tokens for one in timed),
            "openings": len({" ".join(one.prompt.split()[:3]) for one in timed}),
            "rate": (len(times) - 1) / (max(times) - min(times)),
            "most_open": max(sum(start <= other < start + REPLY_S for other in times) for start in times),
        }


@pytest.fixture
def both(workspace, serve):
    """The figures of the original's log, and of benchproof's."""

    def measured(line, warmup=0):
        theirs, ours = Log(), Log()
        subprocess.run([*shlex.split(line), "--base-url", serve(theirs).url], check=True, timeout=300)
        workspace.write("specs/r.yml", workspace.cli("convert", f"{line} --base-url {serve(ours).url}").stdout)
        workspace.cli("run", "r")
        return theirs.figures(workspace, warmup), ours.figures(workspace, warmup)

    return measured


def test_an_open_loop_has_the_same_lengths_count_and_rate(both):
    theirs, ours = both(
        f"{VLLM_BENCH} --random-input-len 100 --random-output-len 20 --random-prefix-len 30 "
        "--num-prompts 80 --request-rate 20 --num-warmups 2 --top-p 0.9",
        warmup=2,
    )
    for figures in (theirs, ours):
        assert figures.pop("rate") == pytest.approx(20, rel=0.1)
        del figures["most_open"]  # chance decides it
    assert theirs == ours
    assert (ours["requests"], ours["prompts"], ours["replies"], ours["openings"]) == (82, [130] * 80, [20] * 80, 1)


def test_a_closed_loop_of_chats_has_the_same_ranges_and_concurrency(both):
    theirs, ours = both(
        f"{VLLM_BENCH} --backend openai-chat --endpoint /v1/chat/completions --input-len 21 --output-len 10 "
        "--random-range-ratio 0.1 --num-prompts 120 --max-concurrency 20 --temperature 0"
    )
    for figures in (theirs, ours):
        del figures["rate"]  # the server decides it
        prompts, replies = figures.pop("prompts"), figures.pop("replies")
        assert (set(prompts), set(replies)) == (set(range(18, 25)), {9, 10, 11})
        assert fmean(prompts) == pytest.approx(21, abs=0.6)  # three standard errors
    assert theirs == ours
    assert (ours["requests"], ours["most_open"]) == (120, 20)


def test_the_defaults_are_those_of_vllms_own_parser():
    script = """if True:
        from argparse import ArgumentParser
        from vllm.benchmarks.serve import add_cli_args
        add_cli_args(parser := ArgumentParser())
        print({flag: repr(action.default) for flag, action in parser._option_string_actions.items()})
    """
    printed = subprocess.run([FOLDER / "vllm/bin/python", "-c", script], check=True, capture_output=True, text=True)
    real = ast.literal_eval(printed.stdout.splitlines()[-1])
    assert {flag: real[flag] for flag in vllm.DEFAULTS} == {flag: repr(value) for flag, value in vllm.DEFAULTS.items()}
    # Such a flag would be taken for an abbreviation.
    assert [flag for flag in real.keys() - vllm.DEFAULTS if any(own.startswith(flag) for own in vllm.DEFAULTS)] == []
