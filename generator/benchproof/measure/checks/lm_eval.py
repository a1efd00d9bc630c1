"""The lm_eval check: runs lm-evaluation-harness, as a process of its own, against a variant's server."""

import os
import ssl
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import structs

from benchproof.engines.deploy.invocation import Invocation
from benchproof.engines.deploy.process import EngineProcess, log_tail
from benchproof.engines.endpoint import Endpoint, tls_context
from benchproof.engines.programs import at_home, find_program
from benchproof.errors import EngineError, InputError
from benchproof.measure.checks.asking import Asker, NoAnswer, Unsupported
from benchproof.measure.checks.check import CheckFailed, QualityCheck
from benchproof.record.hashes import sha256
from benchproof.record.layout import LOGS, slug
from benchproof.record.reader import open_run
from benchproof.record.types import Check, Findings, Source
from benchproof.record.writer import RunWriter
from benchproof.scoring import lm_eval
from benchproof.spec.checks import LmEvalKeys
from benchproof.text import wording
from benchproof.text.json_values import json_values

MOST_TASK_FILES = 1000
_NEEDED = ("lm_eval", "aiohttp", "tenacity")
_NO_LIMIT = 10**9  # lm-eval cuts a longer prompt without a word, where a server would refuse it


class _Logprobs(msgspec.Struct):
    token_logprobs: list[float | None] = []


class _Echoed(msgspec.Struct):
    logprobs: _Logprobs | None = None


class _Echo(msgspec.Struct):
    choices: list[_Echoed]


class LmEval(QualityCheck[LmEvalKeys]):
    Keys = LmEvalKeys

    def prepare(self) -> None:
        self._program = self._find_program()
        if self.keys.include_path:
            self.sources += _task_files(self.root, self.keys.include_path)
        included = [f"--include_path={at_home(self.keys.include_path)}"] if self.keys.include_path else []
        process = self._start("validate", f"--tasks={','.join(self.keys.tasks)}", *included)
        try:
            process.ending(self.spec.checks.timeout_s)
            if not process.succeeded:
                raise InputError(f"checks.lm_eval: lm-eval does not accept `tasks`. {log_tail(process.log())}")
        finally:
            process.stop()

    def summary(self) -> str:
        limit = f"up to {self.keys.limit} cases of each" if self.keys.limit else "all their cases"
        return f"{wording.listing(self.keys.tasks, 8)}, {limit}, through lm-evaluation-harness"

    def take(self, variant: str, asker: Asker, writer: RunWriter) -> str:
        try:
            asker.require_model()
            if self.keys.api == "logprobs":
                _require_echo(asker)
            elif self.keys.api == "chat" and asker.target.driver.engine.max_tokens_field == "max_completion_tokens":
                # Its other client sends that name, but samples at temperature 1 if a model's name has a 5 in it.
                raise Unsupported("lm-eval sends `max_tokens`, and this server wants `max_completion_tokens`.")
            with tempfile.TemporaryDirectory() as folder:
                self._evaluate(variant, asker, writer, Path(folder))
                found = _read(Path(folder))
        except Unsupported as reason:
            writer.add_findings(Findings(checks=[Check(name=self.name, variant=variant, unsupported=str(reason))]))
            return f"not supported: {reason}"
        checks = [structs.replace(check, variant=variant) for check in found.checks]
        none = Check(name=self.name, variant=variant, unsupported="no metric of its tasks passes or fails each case.")
        figures = [structs.replace(figure, variant=variant) for figure in found.figures]
        writer.add_findings(Findings(checks=checks or [none], figures=figures))
        return lm_eval.outcome(found)

    def _find_program(self) -> list[str]:
        if given := self.keys.executable:
            path = at_home(given)
            if not (found := find_program(str(self.root / path) if "/" in path else path)):
                raise InputError(f"checks.lm_eval.executable: there is no program '{given}'.")
            return [found]
        if not all(map(find_spec, _NEEDED)):
            raise InputError(
                '`checks.lm_eval` needs the `lm-eval` extra: `pip install ".[lm-eval]"` in a clone of benchproof. '
                "Or give the `executable` of another environment."
            )
        if self.keys.api == "logprobs" and not find_spec("transformers"):
            raise InputError("checks.lm_eval: with `api: logprobs`, lm-eval needs `pip install transformers`.")
        return [sys.executable, "-P", "-m", "lm_eval"]

    def _start(self, *words: str, env: dict[str, str] | None = None) -> EngineProcess:
        try:
            return EngineProcess(Invocation([*self._program, *words], env or {}), self.root)
        except EngineError as error:
            raise InputError(f"checks.lm_eval: {error}") from None

    def _evaluate(self, variant: str, asker: Asker, writer: RunWriter, folder: Path) -> None:
        """The settings go in a file that only the user can read, as they hold the server's key."""
        endpoint, config = asker.target.endpoints[0], folder / "config.yml"
        config.write_text(yaml.safe_dump(self._settings(asker, endpoint) | {"output_path": str(folder)}))
        process = self._start(
            "run", "--config", str(config), env=_without_proxy(endpoint) | _trusting(endpoint, folder)
        )
        try:
            while not (ending := process.ending(1)):
                asker.target.deployment.check_alive()
        finally:
            process.stop()
            number = len(open_run(writer.folder).files(LOGS)) + 1
            writer.add_log(f"lm-eval-{slug(variant)}-{number}", process.log(), "questions")
        if not process.succeeded:
            asker.target.deployment.check_alive()
            ranks = self.keys.api != "logprobs" and "loglikelihood" in process.log()
            advice = " A task that ranks its choices by likelihood needs `api: logprobs`." if ranks else ""
            raise CheckFailed(f"lm-eval {ending}.{advice} {log_tail(writer.masker.text(process.log()))}")

    def _settings(self, asker: Asker, endpoint: Endpoint) -> dict[str, Any]:
        keys, checks, driver = self.keys, self.spec.checks, asker.target.driver
        chat = keys.api == "chat"
        path = "/v1/chat/completions" if chat else "/v1/completions"
        model: dict[str, Any] = {
            "model": driver.served_model or "default",
            "base_url": endpoint.address(path) + (f"?{endpoint.query}" if endpoint.query else ""),
            # With no header of ours, lm-eval would send the environment's OPENAI_API_KEY.
            "header": {"Content-Type": "application/json"} | endpoint.headers,
            "num_concurrent": keys.concurrency,
            "timeout": max(1, round(checks.timeout_s)),
            "max_length": _NO_LIMIT,
            "tokenizer_backend": "none",
        }
        if chat:
            model["think_end_token"] = "</think>"
        elif keys.api == "logprobs":
            engine = driver.engine
            model |= {"tokenizer_backend": "huggingface", "tokenizer": at_home(engine.tokenizer or engine.model or "")}
            # It sends token ids, to which no server adds the BOS token that it would add to text.
            model["add_bos_token"] = keys.add_bos_token
            model |= {"revision": engine.revision} if engine.revision and not engine.tokenizer else {}
        generation = {"max_gen_toks": keys.max_tokens} | checks.extra_body
        return {
            "model": "local-chat-completions" if chat else "local-completions",
            "model_args": model,
            "apply_chat_template": chat,
            "tasks": keys.tasks,
            "include_path": keys.include_path and at_home(keys.include_path),
            "limit": keys.limit,
            "num_fewshot": keys.num_fewshot,
            "gen_kwargs": {key: value for key, value in generation.items() if value is not None},
            "log_samples": True,
        }


def _task_files(root: Path, name: str) -> list[Source]:
    folder = root / at_home(name)
    if not folder.is_dir():
        raise InputError(
            f"checks.lm_eval.include_path: there is no folder '{name}'. A path is relative to the project."
        )
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = sorted(path for path in inside if not any(part.startswith((".", "__pycache__")) for part in path.parts))
    if len(files) > MOST_TASK_FILES or root.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"checks.lm_eval.include_path: give a folder of tasks alone, with up to {MOST_TASK_FILES:,} files."
        )
    return [
        Source(name=(Path(name) / path).as_posix(), kind="dataset", sha256=sha256((folder / path).read_bytes()))
        for path in files
    ]


def _require_echo(asker: Asker) -> None:
    """From a server that ignores `echo`, lm-eval would score every choice 0, and take the first."""
    body = {"prompt": "One, two, three, four.", "max_tokens": 1, "logprobs": 1, "echo": True, "temperature": 0}
    with suppress(NoAnswer):
        choices = asker.post("/v1/completions", body, _Echo).choices
        if any(choice.logprobs and len(choice.logprobs.token_logprobs) > 2 for choice in choices):
            return
    raise Unsupported("the server gives no log probabilities of a prompt, which `api: logprobs` needs.")


def _without_proxy(endpoint: Endpoint) -> dict[str, str]:
    """The server is reached directly, as by every other request. Data sets may still need the proxy."""
    hosts = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), endpoint.host)))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def _trusting(endpoint: Endpoint, folder: Path) -> dict[str, str]:
    """lm-eval takes one file of authorities. It has the system's too, for the data sets."""
    if not endpoint.authorities:
        return {}
    system = map(ssl.DER_cert_to_PEM_cert, tls_context().get_ca_certs(binary_form=True))
    (bundle := folder / "authorities.pem").write_text("\n".join((endpoint.authorities, *system)))
    return {"SSL_CERT_FILE": str(bundle), "REQUESTS_CA_BUNDLE": str(bundle)}


def _read(folder: Path) -> Findings:
    evaluation = lm_eval.Evaluation("lm-eval")
    try:
        for path in sorted(folder.glob("*/*.json*")):
            values = [(f"{path.name}:{line}", one) for line, one in json_values(path.read_text("utf-8"), path.name)]
            if path.suffix == ".jsonl":
                evaluation.samples |= lm_eval.read_samples(lm_eval.task_of(path.name), values)
            elif values:
                evaluation.results = lm_eval.read_results(values[0][1], path.name)
        if not (evaluation.samples and evaluation.results.results):
            raise CheckFailed("lm-eval ended without its results and samples.")
        return evaluation.findings()
    except InputError as error:
        raise CheckFailed(str(error)) from None
