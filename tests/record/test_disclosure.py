"""Text that is private by default reaches neither runs/ nor the site, whatever it looks like, until the spec asks."""

import hashlib
import json
import platform
import random
import shutil
import string
import sys
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchproof.engines.hosts.facts import this_host
from benchproof.record.quotes import message_before_quote
from benchproof.record.types import TextKind
from benchproof.scoring import fidelity
from tests.support.model_server import reply, scoring_model
from tests.support.scripted import DONE, delta, event, healthy, plain, stream, usage, while_file_exists

ALPHABETS = (string.ascii_lowercase, string.ascii_letters + string.digits, string.digits, "абвгдежзиклмнопрст")
WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}}
# This engine prints its variables, and each request that it gets.
TALKATIVE_ENGINE = """
import http.server, os, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        print("Received", self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
        self.do_GET()
        self.wfile.write(b'data: {"choices": [{"delta": {"content": "a b"}, "finish_reason": "stop"}]}\\n\\n')

print("Starting with", os.environ["SSHPASS"], os.environ["HOOK"], flush=True)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


class Planter:
    """Makes random strings, and remembers the place of each."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._alphabet = ALPHABETS[seed % len(ALPHABETS)]
        self.places = {}

    def __call__(self, place):
        text = "".join(self._random.choices(self._alphabet, k=self._random.randint(10, 24)))
        self.places[text] = place
        return text

    def found_in(self, text):
        spellings = {planted: (planted, json.dumps(planted)[1:-1]) for planted in self.places}
        return {self.places[planted] for planted in self.places if any(map(text.__contains__, spellings[planted]))}


def quoting_server(plant):
    """Answers each timed request in the way that its prompt's first word says, and mostly by quoting it."""
    said = plant("a reply")

    def script(request):
        if not request.body:
            return reply({"data": [{"id": "m"}]})
        prompt = request.body["messages"][-1]["content"]
        if not request.body.get("stream"):
            if prompt.startswith("refuse"):
                return plain(400, f"Could not answer {prompt}".encode())
            return reply({"choices": [{"message": {"content": said}, "finish_reason": "stop"}]})
        return {
            "text": plain(400, f"Bad input: {prompt}".encode()),
            "json": plain(400, json.dumps({"error": {"message": f"Invalid value '{prompt}'"}}).encode()),
            "whole": plain(422, json.dumps({"detail": [{"input": request.body, "msg": "Field required"}]}).encode()),
            "event": stream(delta(content=said), event(error={"message": f"Stopped at {said} for {prompt}"})),
            "stray": stream(f"data: {prompt}\n\n".encode()),
        }.get(prompt.split()[0], stream(delta(content=said), delta("stop"), usage(1), DONE))

    return script


def measure_with_private_text(workspace, serve, plant, **keys):
    """Measures three reports that have a random string in every place that is private by default."""
    url = serve(while_file_exists(workspace.root / "is-up", quoting_server(plant))).url
    ways = ("text", "json", "whole", "event", "stray", "valid")
    prompts = (json.dumps({"prompt": f"{way} is how to answer {plant('a prompt')} this time"}) for way in ways * 3)
    workspace.write("prompts.jsonl", "\n".join(prompts))
    questions = [
        {"name": plant("a case's name"), "question": f"{start} {plant('a question')}", "answer": plant("an answer")}
        for start in ("refuse", "answer")
    ]
    workspace.write("questions.jsonl", "\n".join(map(json.dumps, questions)))
    workspace.write("cases.jsonl", json.dumps({"prompt": plant("a case"), "schema": {"const": plant("a schema")}}))
    for name in ("up", "down"):
        workspace.write(f"{name}.txt", plant("output"))
    workspace.write("engine.py", TALKATIVE_ENGINE)

    shared = {"rounds": 1, "page": {"charts": []}} | keys
    own_prompts = {"w": {"dataset": "prompts.jsonl", "requests": 12, "warmup": 6}}
    deployed = {
        "driver": "openai",
        "url": url,
        "model": "m",
        "tokenizer": "words",
        "up": f": sshpass -p {plant('up')}; cat up.*; touch is-up",
        "down": f": curl -u me:{plant('down')}; cat down.*; rm is-up; exit 1",
        "env": {"SSHPASS": plant("a variable")},
    }
    checks = {"answers": {"file": "questions.jsonl"}, "json": {"file": "cases.jsonl"}}
    path = workspace.spec("deployed", engine=deployed, workloads=own_prompts, checks=checks, **shared)
    path.write_text(f"# was: docker login -p {plant('a comment')}\n{path.read_text()}", encoding="utf-8")
    workspace.cli("run", "deployed", "--set", f'engine.env.OTEL_HEADERS="{plant("a variable")}"', expect=1)

    launched = {"driver": "command", "command": [sys.executable, "engine.py", "{port}"], "tokenizer": "words"}
    variants = {"a": {"matrix": {"env": [{"HOOK": f"https://hooks.example/{plant('a variable')}"} for _ in "12"]}}}
    launched |= {"env": {"SSHPASS": plant("a variable")}}
    workspace.spec("launched", engine=launched, variants=variants, workloads=own_prompts, **shared)
    workspace.cli("run", "launched")

    workspace.spec("failed", engine=deployed | {"up": "cat up.*; exit 3"}, workloads=WORKLOADS, **shared)
    workspace.cli("run", "failed", expect=1)


def published_text(workspace):
    workspace.cli("build")
    single_files = (workspace.cli("export", name, "--format", "html").stdout for name in workspace.project.reports())
    return "\n".join((workspace.stored_text("site"), *single_files))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(ALPHABETS)))
def test_random_strings_in_private_places_reach_neither_runs_nor_the_site(workspace, serve, seed):
    plant = Planter(seed)
    measure_with_private_text(workspace, serve, plant)
    assert plant.found_in(workspace.stored_text()) == set()
    assert plant.found_in(published_text(workspace)) == set()


@pytest.mark.slow
def test_a_site_leaves_out_what_a_run_holds_and_its_spec_no_longer_discloses(workspace, serve):
    plant = Planter(0)
    measure_with_private_text(workspace, serve, plant, disclose=list(get_args(TextKind)))
    # This shows that the strings do reach every place that the test above searches.
    assert set(plant.places.values()) - plant.found_in(workspace.stored_text()) == {"a comment", "a case"}
    before = {name: workspace.export(name) for name in workspace.project.reports()}
    sealed = workspace.stored_text()

    for name in before:
        path = workspace.root / f"specs/{name}.yml"
        path.write_text(path.read_text().partition("disclose:")[0])
    assert plant.found_in(site := published_text(workspace)) == set()
    assert workspace.stored_text() == sealed
    assert all(digest in site for digest in workspace.runs("deployed")[0].sums.values())
    after = workspace.export("deployed")
    assert after["cells"] == before["deployed"]["cells"]
    assert [check["passed"] for check in after["checks"]] == [check["passed"] for check in before["deployed"]["checks"]]


@pytest.mark.parametrize(
    ("kind", "places"),
    [
        ("commands", {"up"}),
        ("command-output", {"output"}),
        ("variables", {"a variable"}),
        ("errors", {"a prompt"}),
        ("questions", {"a question"}),
    ],
)
def test_a_kind_discloses_its_own_text_and_no_other(workspace, serve, kind, places):
    plant = Planter(0)
    url = serve(while_file_exists(workspace.root / "is-up", quoting_server(Planter(1)))).url
    workspace.write("up.txt", plant("output"))
    workspace.write("prompts.jsonl", json.dumps({"prompt": f"text {plant('a prompt')}"}))
    workspace.write("questions.jsonl", json.dumps({"question": plant("a question"), "answer": 1}))
    engine = {"driver": "openai", "url": url, "model": "m", "tokenizer": "words", "down": "rm is-up"}
    workspace.spec(
        engine=engine | {"up": f": {plant('up')}; cat up.*; touch is-up", "env": {"HOOK": plant("a variable")}},
        workloads={"w": {"dataset": "prompts.jsonl", "requests": 1, "warmup": 0}},
        checks={"answers": {"file": "questions.jsonl"}},
        rounds=1,
        disclose=[kind],
    )
    workspace.cli("run", "r", expect=1)
    assert plant.found_in(workspace.stored_text()) == places


def test_stored_prompts_leave_the_site_with_store_text(workspace, serve):
    workspace.write("prompts.jsonl", json.dumps({"prompt": "planted"}))
    keys = {"engine": {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words"}, "disclose": ["errors"]}
    keys |= {"workloads": {"w": {"dataset": "prompts.jsonl", "requests": 1}}, "rounds": 1, "page": {"charts": []}}
    workspace.spec(store_text=True, **keys)
    workspace.cli("run", "r")
    for store_text in (True, False):
        workspace.spec(store_text=store_text, **keys)
        workspace.cli("render")
        assert ("planted" in workspace.stored_text("docs")) == store_text


def test_what_a_reader_needs_of_the_variables_stays(workspace, serve):
    public = {"VLLM_USE_V1": "1", "NCCL_ALGO": "Ring", "WORKERS": "8", "DEBUG": "false"}
    private = {"VLLM_API_KEY": "planted-1", "PIN": "4815162342", "CUSTOMER": "acme"}
    engine = {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words", "env": public | private}
    workspace.spec(engine=engine, workloads=WORKLOADS, rounds=1)
    workspace.cli("run", "r")
    [launch] = workspace.runs()[0].manifest.launches
    assert launch.settings["env"] == public | dict.fromkeys(private, "REDACTED")


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (
            b'{"error": {"message": "This model\'s maximum context length is 2048 tokens.", "param": "Tell Ingrid"}}',
            "HTTP 400: This model's maximum context length is 2048 tokens.",
        ),
        (b"CUDA out of memory", "HTTP 400: CUDA out of memory"),
        (b"Blocked word: ingrid", "HTTP 400: Blocked word: [the rest may quote the request]"),
    ],
)
def test_an_error_is_kept_as_far_as_it_quotes_nothing(workspace, serve, body, kept):
    workspace.write("prompts.jsonl", json.dumps({"prompt": "Tell Ingrid that the model is late"}))
    engine = {"driver": "openai", "url": serve(plain(400, body)).url, "model": "m", "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": {"dataset": "prompts.jsonl", "requests": 1, "warmup": 0}}, rounds=1)
    workspace.cli("run", "r", expect=1)
    [request] = workspace.rounds()[0].requests
    assert (request.error, request.prompt) == (kept, None)


@given(
    private=st.text(st.characters(categories=["L", "N"]), min_size=15, max_size=40),
    before=st.text(max_size=20),
    after=st.text(max_size=20),
    spell=st.sampled_from([str, repr, ascii, json.dumps, str.upper, lambda text: json.dumps({"message": text})]),
)
def test_no_spelling_of_a_prompts_word_stays_in_an_error(private, before, after, spell):
    message, _ = message_before_quote(f"{before}{spell(private)}{after}", [f"Say {private} twice"])
    assert private.casefold() not in message.casefold()


def test_a_hosts_id_is_no_plain_hash_of_its_name(workspace, serve, monkeypatch):
    engine = {"driver": "openai", "url": serve(healthy()).url, "tokenizer": "words"}
    workspace.spec(engine=engine, workloads=WORKLOADS, rounds=1)
    for name in ("gpu-1", "gpu-1", "gpu-2"):
        monkeypatch.setattr(platform, "node", lambda name=name: name)
        this_host.cache_clear()
        workspace.cli("run", "r")
    this_host.cache_clear()
    assert len({run.manifest.client.host.id for run in workspace.runs()}) == 2
    assert hashlib.sha256(b"gpu-1").hexdigest()[:12] not in workspace.stored_text()


def test_an_older_runs_host_id_is_left_off_the_site(workspace):
    repository = Path(__file__).parents[2]
    workspace.write("specs/demo.yml", (repository / "specs/demo.yml").read_bytes())
    shutil.copytree(repository / "runs/demo/20261225-095813", workspace.root / "runs/demo/20261225-095813")
    [run] = workspace.runs("demo")
    assert run.manifest.client.host.id not in json.dumps(workspace.export("demo"))


def test_a_guess_at_a_private_value_cannot_be_tested_against_the_specs_hash(lab):
    hashes = []
    for password in ("hunter2", "hunter3"):
        lab.spec(engine={"driver": "command", "command": ["serve", "{port}"], "env": {"SSHPASS": password}}).run()
        hashes += [source["sha256"] for source in lab.export()["sources"] if source["kind"] == "spec"]
    assert hashes[0] == hashes[1]


@pytest.mark.slow
def test_the_scores_of_a_private_text_give_the_same_divergence_without_its_tokens(workspace, serve):
    workspace.write("text.jsonl", json.dumps({"text": " ".join(f"word{number}" for number in range(80))}))
    variants = {"a": {"url": serve(scoring_model("vllm")).url}, "b": {"url": serve(scoring_model("vllm", 0.3)).url}}
    divergences, token_ids = [], []
    for disclose in ([], ["questions"]):
        workspace.spec(
            engine={"driver": "openai", "model": "m"},
            variants=variants,
            baseline="a",
            checks={"fidelity": {"file": "text.jsonl", "positions": 64}},
            disclose=disclose,
        )
        workspace.cli("run", "r")
        divergences.append({f["variant"]: f["value"] for f in workspace.export()["figures"] if f["metric"] == "kl"})
        scores = fidelity.read_scores(workspace.runs()[-1], "a")
        token_ids.append({token for position in scores.positions for token in position})
    assert divergences[0] == pytest.approx(divergences[1])
    assert divergences[0]["b"] > 0
    assert not token_ids[0] & token_ids[1]
