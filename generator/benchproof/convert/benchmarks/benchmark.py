"""What the benchmarks have in common. vLLM's and SGLang's share many flags too, since one grew out of the other."""

import math
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from benchproof.convert.commands.arguments import GivenFlags
from benchproof.convert.commands.programs import PastedTool
from benchproof.convert.commands.script import known, variable_named
from benchproof.convert.credentials import has_secret, names_a_secret, quotable
from benchproof.convert.remarks import Remarks
from benchproof.engines.url_secrets import without_secrets
from benchproof.errors import InputError
from benchproof.spec.parsing.variants import Data

KEY_VARIABLE = "OPENAI_API_KEY"  # both tools read it
_SLO_KEYS = {"ttft": "ttft_ms", "tpot": "tpot_ms", "e2el": "e2e_ms", "e2e": "e2e_ms"}
# Request fields that have a key of their own.
_FIELD_KEYS = {
    **{name: name for name in ("temperature", "top_p", "top_k", "ignore_eos")},
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "output_tokens"),
}
_FIELDS_OF_BENCHPROOF = ("model", "prompt", "messages", "input", "stream")
ONLY_RESULTS = "it changes only the tool's output. benchproof stores every request: see `benchproof export`."
SHARED_REASONS = {
    r"--profile.*": "benchproof starts no profiler.",
    r"--lora-.*": "benchproof names one model in all requests. To measure an adapter, make it the engine's `model`.",
    r"--ready-check-timeout-sec": "benchproof waits only for a server that it starts.",
    r"--(save-.*|append-result|result-.*|output-(file|details)|metadata|label|tag|plot-.*|timeline-.*)": ONLY_RESULTS,
    r"--(disable-tqdm|.*percentile.*|print-requests|cache-report|steady-state-.*)": ONLY_RESULTS,
}


@dataclass(kw_only=True)
class Benchmark:
    """One command of a benchmark, while it is being converted and after."""

    options: GivenFlags
    remarks: Remarks
    name: str = ""  # for its workload
    seed: int = 0
    repeats: int = 1
    engine: Data = field(default_factory=dict)  # how its server is reached
    workload: Data = field(default_factory=dict)

    def aim(self, default_port: int, path: str = "") -> None:
        """`path` is needed only where it is not the API's usual one."""
        options = self.options
        if (root := options.text("--base-url")) is None:
            host = options.text("--host").strip("[]")
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            root = f"http://{f'[{host}]' if ':' in host else host}:{options.integer('--port') or default_port}"
        self.aim_at(root, path)

    def aim_at(self, root: str, path: str) -> None:
        try:
            url = urlsplit(root.rstrip("/") + path)
            url.port  # noqa: B018  (it raises for a port that is no number)
        except ValueError:
            raise InputError("The server's address can't be read. Write it as http://HOST:PORT.") from None
        variables: dict[str, str] = {}
        self.engine |= without_secrets(url.geturl(), variables)
        if variables:
            reason = f"a spec should hold no secret. Export each as the spec names it: {', '.join(variables)}."
            self.remarks.leave_out("The address's password or key", reason)

    def name_model(self) -> None:
        model, tokenizer = self.options.text("--model"), self.options.text("--tokenizer")
        served = self.options.text("--served-model-name") or model
        self.engine |= {"model": served, "tokenizer": tokenizer or (model if model != served else None)}

    def add_environment(self, call: PastedTool) -> None:
        for name in call.env:
            if name == KEY_VARIABLE:
                self.engine["api_key_env"] = name
            else:
                self.remarks.leave_out(name, "it was set for the benchmark's own process. Export it if it is needed.")

    def add_headers(self, call: PastedTool) -> None:
        self.add_environment(call)
        for header in self.options.words("--header"):
            name, equals, value = (part.strip() for part in header.partition("="))
            if not equals or not re.fullmatch(r"[\w-]+", name):
                raise InputError("`--header`: expected NAME=VALUE, in quotes if it has a space.")
            self.add_header(name, value)

    def add_header(self, name: str, value: str) -> None:
        if name.lower() == "authorization" and value.lower().startswith("bearer "):
            self.engine["api_key_env"] = variable_named(value[len("bearer ") :].strip()) or KEY_VARIABLE
        elif names_a_secret(name) or has_secret({name: value}, "headers") or variable_named(value):
            how = f"Give it with `--set engine.headers.{quotable(name)}=VALUE`, which a run stores masked."
            self.remarks.leave_out(f"--header {name}", f"it may be a secret. {how}")
        else:
            self.engine.setdefault("headers", {})[name] = value

    def add_load(self, requests: int, burstiness: float = 1) -> None:
        """At the default rate, which is infinite, every request that may be open is sent at once."""
        rate, cap = self.options.number("--request-rate", 0), self.options.integer("--max-concurrency", 0)
        if math.isinf(rate):
            self.workload |= {"concurrency": min(cap or requests, requests), "requests": requests}
            return
        self.workload |= {"rate": _plain(rate), "requests": requests}
        if math.isinf(burstiness):
            self.workload["arrivals"] = "constant"
        elif burstiness != 1:
            self.workload |= {"arrivals": "gamma", "burstiness": _plain(burstiness)}
        self.add_cap(cap)

    def add_cap(self, cap: int | None) -> None:
        if cap:
            self.workload["max_concurrency"] = cap
            self.remarks.mind("benchproof's latencies include the wait for `max_concurrency`. The original's do not.")

    def add_slo(self) -> None:
        for pair in self.options.words("--goodput"):
            name, _, limit = known(pair).partition(":")
            try:
                self.workload.setdefault("slo", {})[_SLO_KEYS[name]] = _plain(float(limit))
            except (KeyError, ValueError):
                expected = "ttft, tpot or e2el with milliseconds, as in `ttft:500`"
                raise InputError(f"`--goodput`: expected {expected}, but found '{quotable(pair)}'.") from None

    def add_fields(self, fields: Data) -> None:
        """Fields of every request."""
        for name, value in fields.items():
            if name in _FIELD_KEYS:
                self.workload[_FIELD_KEYS[name]] = _plain(value)
            elif name in _FIELDS_OF_BENCHPROOF or (name == "n" and value != 1):
                self.remarks.leave_out(f"The request's `{name}`", "benchproof sets it, and times one streamed reply.")
            elif has_secret(value, name):
                self.remarks.leave_out(f"The request's `{name}`", "a spec should hold no secret.")
            elif value is not None:
                self.workload.setdefault("extra_body", {})[name] = value

    def add_lengths(self, key: str, low: int, high: int) -> None:
        # A prompt of one token has no room for text after a tokenizer's BOS.
        low = max(low, min(high, 2) if key == "input_tokens" else 1)
        self.workload[key] = high if low >= high else {"min": low, "max": high}

    def add_dataset(self, output_tokens: int | None) -> None:
        self.workload |= {"dataset": self.options.text("--dataset-path"), "output_tokens": output_tokens or "dataset"}
        self.remarks.mind("The dataset's path starts at the project's folder. Other entries will be drawn from it.")

    def stand_in(self, why: str, output_tokens: int | None = None, flag: str = "--dataset-name") -> None:
        """For prompts that benchproof can't send. The page will say so too."""
        original, self.name = self.name, "stand-in"
        description = f"The built-in prompts, in place of the original's `{original}`."
        self.workload |= {"description": description, "dataset": "builtin:chat", "output_tokens": output_tokens}
        reason = f"{why} `builtin:chat` STANDS IN, so lengths differ. Set `dataset` to a file of the real prompts."
        self.remarks.leave_out(f"{flag} {original}", reason)


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value
