"""A variant wins nothing by doing other work than was asked, and sound experiments are not accused of it."""

import pytest
from msgspec import structs

from benchproof.analysis.compare.model_names import could_be_alike, identity
from tests.support.gateway import gateway
from tests.support.lab import DESIGN
from tests.support.traffic import traffic

CODES = {"truncated-prompts", "other-model", "degenerate-replies", "disputed-usage"}
FORCED = {"input_tokens": 400, "output_tokens": 16, "ignore_eos": True, "concurrency": 2, "requests": 8, "warmup": 0}
OWN_PROMPTS = {"dataset": "builtin:chat", "api": None, "input_tokens": None, "ignore_eos": None}
TWO_MODELS = {"variants": {"a": {"model": "big-1"}, "b": {"model": "other-2"}}, "varies": ["model"]}


@pytest.fixture
def measure(workspace, serve):
    def run(*models, rounds=1, **keys):
        workspace.spec(
            engine={"driver": "openai", "url": serve(gateway()).url, "tokenizer": "words"},
            variants={name: {"model": model} for name, model in zip("ab", models, strict=True)},
            workloads={"w": FORCED},
            **{"baseline": "a", "varies": ["model"], "rounds": rounds} | keys,
        )
        workspace.cli("run", "r")
        return workspace.export()

    return run


def outcome(export):
    """The rules about replies that fired, and whether the throughputs have a ratio."""
    change = next(row for row in export["comparisons"] if row["metric"] == "output_tok_s")
    return CODES & {found["code"] for found in export["limitations"]}, change["change_pct"] is not None


@pytest.mark.parametrize(
    ("model", "codes", "has_ratio"),
    [
        ("window=100", {"truncated-prompts"}, False),
        ("loop=1", {"degenerate-replies"}, True),
        ("other=2", {"other-model"}, False),
        ("usage=0.5", {"disputed-usage"}, True),
        ("details=0.5", set(), True),
    ],
)
def test_a_gateways_fault_is_found_and_no_text_is_kept(measure, workspace, model, codes, has_ratio):
    found = measure("plain", model)
    assert outcome(found) == (codes, has_ratio)
    assert [cell["output_tokens"] for cell in found["cells"]] == [8 * 16] * 2
    assert "garden" not in workspace.stored_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "words"),
    [("window=100", "only part of the prompts"), ("other=2", "another model"), ("loop=1", "repeat a few words")],
)
def test_the_opening_names_the_fault_and_no_claim_is_certain(measure, workspace, fault, words):
    claims = [{"variant": "b", "metric": "output_tok_s", "better_by_pct": 20}]
    found = measure("ttft=20 tpot=4", f"ttft=5 tpot=1 {fault}", rounds=3, claims=claims)
    [claim], headline = found["claims"], found["headline"]
    assert claim["status"] == "not-shown"
    assert words in headline["text"]
    workspace.cli("render")


def replies(*fields):
    """For `Lab.run`: the requests of each round take these fields in turn."""

    def requests(number):
        made = traffic(8, streams=4, tokens=5, seed=number)
        return [structs.replace(request, **fields[index % len(fields)]) for index, request in enumerate(made)]

    return {"requests": requests}


def naming(asked, *given, are_replicas=False):
    return replies(
        *({"asked_model": asked, "model": name, "replica": at * are_replicas} for at, name in enumerate(given))
    )


def counting(*tokens, words=1000, **fields):
    return replies(*({"prompt_words": words, "prompt_tokens": count} | fields for count in tokens))


def looping(of_eight):
    return replies(*({"repetition": 0.95 if index < of_eight else 0.1} for index in range(8)))


SOUND, NAMED = (set(), True), ({"other-model"}, False)
CUT, LOOPS = ({"truncated-prompts"}, False), ({"degenerate-replies"}, True)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (naming("gpt-4o", "gpt-4o"), naming("gpt-4o", "gpt-4o-2024-05-13", "openai/gpt-4o-2024-08-06"), SOUND),
        (naming("qwen3-8b", "qwen3-8b"), naming("llama-3-70b", "Meta-Llama-3-70B-Instruct"), SOUND),
        (naming("fast", "qwen3-8b"), naming("default", "llama-3-70b"), SOUND),
        (naming("m", "m"), naming("m", "/models/q8.gguf"), SOUND),
        (naming("m", "left", "right", are_replicas=True), naming("m", "left", "right", are_replicas=True), SOUND),
        (naming("chat-v1", "qwen3-8b"), naming("team2-default", "gpt-4o-2024-08-06"), SOUND),
        (naming("qwen3-8b", "qwen3-8b"), naming("llama3-prod-2", "Meta-Llama-3-70B-Instruct"), SOUND),
        (naming("qwen3-8b", "qwen3-8b"), naming("qwen3-8b", "Qwen3-8B-Q4_K_M.gguf"), SOUND),
        (naming("qwen3-8b", "qwen3-8b"), naming("qwen3-8b", "Qwen3-8B-AWQ"), NAMED),
        (naming("chat-v1", "gpt-4o"), naming("chat-v1", "claude-haiku-4-5"), NAMED),
        (naming("qwen3-8b", "qwen3-8b"), naming("gpt-5", "llama-3-8b"), NAMED),
        (naming("gpt-4o", "gpt-4o"), naming("gpt-4o", "gpt-4o-mini"), NAMED),
        (naming("big", "small"), naming("big", "big"), NAMED),
        (naming("big-1", "big-1"), naming("big-2", "standby"), NAMED),
        (naming("m", "m"), naming("m", "m", "m-awq"), NAMED),
        (naming("m", "m"), naming("m", "m", "standby", are_replicas=True), NAMED),
        (naming("llama3", "llama3:70b"), naming("llama3", "llama3:8b"), NAMED),
        (naming("llama-70b", "llama-8b"), naming("llama-70b", "llama-8b"), ({"other-model"}, True)),
    ],
)
def test_the_names_in_the_replies(lab, a, b, expected):
    lab.spec(rounds=1).run(a=a, b=b)
    assert outcome(lab.export()) == expected


def test_the_side_with_the_model_that_was_asked_is_not_accused(lab):
    lab.spec(rounds=1).run(a=naming("llama-70b", "llama-70b"), b=naming("llama-70b", "llama-8b"))
    [found] = [one for one in lab.export()["limitations"] if one["code"] == "other-model"]
    assert [cell["variant"] for cell in found["cells"]] == ["b"]


def test_an_alias_can_be_declared_after_the_run(lab):
    lab.run(a=naming("big-1", "big-1"), b=naming("gpt-4", "llama-70b"))
    assert outcome(lab.export()) == NAMED
    lab.spec(variants=DESIGN["variants"] | {"b": {"max_num_seqs": 64, "answers_as": "llama-70b"}})
    assert (outcome(lab.export()), "spec-changed" in lab.limitations()) == (SOUND, False)


@pytest.mark.parametrize(
    ("a", "b", "keys", "expected"),
    [
        (counting(1900), counting(1000), TWO_MODELS, SOUND),  # another tokenizer
        (counting(1000), counting(900), TWO_MODELS, SOUND),
        (counting(1400), counting(1005), {}, SOUND),  # a gateway's system prompt
        (counting(1000), counting(200, cached_tokens=800), {}, SOUND),
        (counting(2100, 2200, 2300), counting(2048), TWO_MODELS, SOUND),  # trimmed to one tokenizer's length
        (counting(1400, 1900), counting(1100, 1600), {}, SOUND),
        (counting(1400, 1900), counting(1120, 1520), TWO_MODELS, SOUND),
        (counting(1400, 1900), counting(1120, 1520), {}, CUT),  # a fifth of each is dropped
        (counting(1000), counting(900), {}, CUT),
        (counting(1000), counting(1000, 1000, 1000, 500), TWO_MODELS, CUT),
        (counting(250), counting(500), TWO_MODELS, CUT),
        (counting(1500, 2500, 3000), counting(1500, 2048, 2048), {}, CUT),  # code, with many tokens to a word
        (counting(500), counting(510), {}, ({"truncated-prompts"}, True)),
    ],
)
def test_the_counts_of_the_prompts(lab, a, b, keys, expected):
    lab.spec(OWN_PROMPTS, rounds=1, **keys).run(a=a, b=b)
    assert outcome(lab.export()) == expected


@pytest.mark.parametrize(
    ("a", "b", "workload", "expected"),
    [
        (8, 8, {}, SOUND),
        (2, 7, {}, SOUND),
        (0, 2, {}, SOUND),
        (8, 0, {}, LOOPS),
        (0, 3, OWN_PROMPTS, LOOPS),
        (8, 8, OWN_PROMPTS, LOOPS),
    ],
)
def test_loops_are_ordinary_only_where_the_workload_invites_them(lab, a, b, workload, expected):
    lab.spec(workload).run(a=looping(a), b=looping(b))
    assert outcome(lab.export()) == expected


@pytest.mark.parametrize(
    "fault", [{"prompt_tokens": 25, "prompt_words": 100}, {"asked_model": "big-1", "model": "standby"}]
)
def test_a_variant_that_did_other_work_wins_no_ranking_and_meets_no_bound(lab, fault):
    variants = {name: {"max_num_seqs": slots} for name, slots in zip("abc", (8, 16, 32), strict=True)}
    claims = [{"variant": "c", "metric": "ttft_p50_ms", "at_most": 50}]
    lab.spec(variants=variants, claims=claims, goal={"metric": "output_tok_s"})
    lab.run(b={"speed": 2}, c={"speed": 4, "request": fault})
    found = lab.export()
    assert found["claims"][0]["status"] == "not-shown"
    assert found["headline"]["text"].startswith(("Use b", "Ship b")), found["headline"]["text"]


def test_a_variant_that_loops_is_not_recommended_and_the_opening_says_why(lab):
    variants = {name: {"max_num_seqs": slots} for name, slots in zip("abc", (8, 16, 32), strict=True)}
    claims = [
        {"variant": "c", "metric": "ttft_p50_ms", **threshold} for threshold in ({"at_most": 500}, {"better_by_pct": 5})
    ]
    lab.spec(variants=variants, claims=claims, goal={"metric": "output_tok_s"})
    sound, stuck = ({"request": {"repetition": share}} for share in (0.1, 0.95))
    lab.run(a=sound, b={"speed": 2} | sound, c={"speed": 4} | stuck)
    found = lab.export()
    assert [claim["status"] for claim in found["claims"]] == ["not-shown"] * 2
    opening = found["headline"]["text"]
    assert opening.startswith(("Use b", "Ship b")), opening
    assert "Of the replies of c, 100% repeat a few words" in opening


@pytest.mark.parametrize(("chars", "is_padded"), [(5, True), (15, False)], ids=["hidden or miscounted", "speculation"])
def test_three_tokens_for_each_event_need_the_text_of_three(lab, chars, is_padded):
    plain = {"tokens_from": "usage", "events": 5, "output_tokens": 5, "forced_tokens": None, "chars": [5] * 5}
    lab.spec(OWN_PROMPTS, rounds=1).run(
        a=replies(plain), b=replies(plain | {"output_tokens": 15, "chars": [chars] * 5})
    )
    assert ("unseen-tokens" in lab.limitations()) == is_padded
    changes = {row["metric"]: row["change_pct"] for row in lab.export()["comparisons"]}
    assert (changes["output_tok_s"] is None) == is_padded


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4-5-20250929"),
        ("mistral-large-latest", "mistral-large-2411"),
        ("gemini-1.5-pro", "models/gemini-1.5-pro-002"),
        ("llama3", "llama3:latest"),
        ("Qwen/Qwen3-8B@main", "/hub/models--Qwen--Qwen3-8B/snapshots/b968826d"),
        ("C:\\weights\\q8.gguf", "q8"),
    ],
)
def test_names_of_one_model(name, other):
    assert identity(name) == identity(other)


@pytest.mark.parametrize(
    ("name", "other"), [("gemini-2.5-flash", "gemini-2.5-flash-lite"), ("gpt-5", "gpt-5.1"), ("Qwen3-32B", "Qwen3-8B")]
)
def test_names_of_two_models(name, other):
    assert not could_be_alike(name, other)
