"""The spec's keys for an engine, which every variant can override."""

import base64
import os
import re
from typing import Annotated, Any, Literal

import msgspec

from benchproof.spec.fields import Applier, Count, Name, NonNegative, Positive, Role, Section, Whole, doc, traits

MAX_REPLICAS = 256
SGLANG_ROUTER = "sglang-router"
URL_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)  # in a query, it stands for a secret

Urls = Annotated[list[str], msgspec.Meta(min_length=1, extra_json_schema={"uniqueItems": True})]
Hosts = Annotated[list[Name], msgspec.Meta(min_length=1, max_length=MAX_REPLICAS)]
StageName = Literal["prefill", "decode"]


class Speculative(Section, frozen=True, kw_only=True):
    method: Annotated[Name, doc("`ngram`, `draft`, `mtp`, `eagle3`, or the engine's own name for a method.")]
    tokens: Annotated[Count | None, doc("Tokens drafted at a time.")] = None
    model: Annotated[Name | None, doc("The draft model, for methods that use one.")] = None
    revision: Annotated[str | None, doc("The draft model's branch, tag or commit.")] = None
    options: Annotated[dict[str, Any], doc("`vllm` and `trtllm`: further keys of their speculative config.")] = {}


class PowerExporter(Section, frozen=True, kw_only=True):
    url: Annotated[Name, doc("The address of a Prometheus exporter's page, such as `http://node:9400/metrics`.")]
    metric: Annotated[Name | None, doc("A gauge of watts for each GPU. Default: that of a well-known exporter.")] = None
    labels: Annotated[dict[str, str | list[str]], doc("Picks the variant's GPUs, such as `gpu: [0, 1]`.")] = {}


class GpuPeak(Section, frozen=True, kw_only=True):
    bandwidth_gb_s: Annotated[Positive | None, doc("The peak bandwidth of its memory, in GB/s.")] = None
    tflops: Annotated[Positive | None, doc("Its peak dense TFLOPS, in the precision that the model computes in.")] = (
        None
    )


class Router(Section, frozen=True, kw_only=True):
    command: Annotated[
        str | list[str], doc("`sglang-router`, or any command with `{port}` and `{urls}` in it.", secret="words")
    ] = SGLANG_ROUTER
    executable: Annotated[str | None, doc("`sglang-router`: its program, if not the one on PATH.")] = None
    args: Annotated[list[str], doc("Further arguments for it. Text is split as a shell would.")] = []
    env: Annotated[dict[str, str], doc("Further environment variables for it.")] = {}
    ready_path: Annotated[str | None, doc("The path that answers 200 once it has its workers.")] = None


class Stage(Section, frozen=True, kw_only=True):
    """The workers of prefill, or of decode. What a stage leaves out is the engine's."""

    replicas: Annotated[Count | None, doc("Workers in this stage.")] = None
    tensor_parallel: Annotated[Count | None, doc("GPUs that one worker is split over.")] = None
    gpus: Annotated[Whole | None, doc("GPUs over all its workers. Default: `tensor_parallel` for each.")] = None
    devices: Annotated[list[Name], doc("The GPUs to use, by index or UUID.")] = []
    hosts: Annotated[Literal["slurm"] | Hosts | None, doc("Where its workers run.")] = None
    nodes: Annotated[Count | None, doc("Hosts that one worker is split over.")] = None
    max_num_seqs: Annotated[Count | None, doc("The most requests that one worker serves at once.")] = None
    max_num_batched_tokens: Annotated[Count | None, doc("The most tokens in one step.")] = None
    args: Annotated[list[str], doc("Arguments after the engine's own `args`. Text is split as a shell would.")] = []
    env: Annotated[dict[str, str], doc("Variables beside the engine's own `env`.")] = {}


class Engine(Section, frozen=True, kw_only=True):
    driver: Annotated[Name | None, doc("Which driver starts the engine, or attaches to it.", by="client")] = None
    model: Annotated[
        str | None, doc("A Hugging Face repository, a path, or the server's name for it.", by="client")
    ] = None
    revision: Annotated[str | None, doc("The model's branch, tag or commit.", by="portable")] = None
    tokenizer: Annotated[
        str | None,
        doc(
            "The tokenizer that counts prompt lengths: a repository or a tokenizer.json. `common-words` needs no "
            "download, and uses words that are one token in most models. `words` is for `sim`. Default: the "
            "model's.",
            Role.PROCEDURE,
            by="client",
        ),
    ] = None
    url: Annotated[
        str | Urls | None,
        doc(
            "The address of a running server, or of one of its endpoints. Several addresses share the load. "
            "`${NAME}` in the query is replaced by that environment variable.",
            Role.PROCEDURE,
            by="client",
            secret="url",
        ),
    ] = None
    exact_url: Annotated[
        bool | None,
        doc("Send every request to `url` as it stands, whatever its path ends in.", Role.PROCEDURE, by="client"),
    ] = None
    ca_file: Annotated[
        str | None, doc("A PEM file of further certificate authorities to trust.", Role.PROCEDURE, by="client")
    ] = None
    max_tokens_field: Annotated[
        Literal["max_tokens", "max_completion_tokens"] | None,
        doc("What the server's chat API calls a reply's limit. Default: `max_tokens`.", Role.PROCEDURE, by="client"),
    ] = None
    answers_as: Annotated[
        str | list[str] | None,
        doc("The model names that replies may carry, if `model` is a gateway's alias.", Role.DESCRIPTIVE, by="client"),
    ] = None
    metrics_urls: Annotated[
        Urls | None,
        doc(
            "The addresses of the workers behind a gateway at `url`, from which telemetry is read.",
            Role.PROCEDURE,
            by="client",
            secret="url",
        ),
    ] = None
    up: Annotated[
        str | list[str] | None,
        doc("With `url`: a command that brings the server up, before each launch.", by="client", secret="words"),
    ] = None
    down: Annotated[
        str | list[str] | None,
        doc("The command that takes it down, however a launch ends.", Role.PROCEDURE, by="client", secret="words"),
    ] = None
    api_key_env: Annotated[
        str | None,
        doc(
            "The environment variable that holds the API key. A launched engine is given it too.",
            Role.PROCEDURE,
            by="client",
        ),
    ] = None
    basic_auth_env: Annotated[
        str | None,
        doc(
            "With `url`: the environment variable that holds a login, as `user:password`.", Role.PROCEDURE, by="client"
        ),
    ] = None
    headers: Annotated[
        dict[str, str], doc("Further HTTP headers for every request.", by="client", secret="headers", merged=True)
    ] = {}
    command: Annotated[
        str | list[str] | None, doc("`command` driver: what to run, with `{port}` where the port goes.", secret="words")
    ] = None
    executable: Annotated[str | None, doc("The engine's program, if not the one on PATH.")] = None
    image: Annotated[
        Name | None, doc("A container image to run the engine in. Its digest is recorded.", by="place")
    ] = None
    container_runtime: Annotated[
        Literal["docker", "podman"] | None,
        doc("What runs the image. Default: Docker if installed, else Podman.", by="place"),
    ] = None
    container_args: Annotated[list[str], doc("Further arguments for `docker run` or `podman run`.", by="place")] = []
    wrap: Annotated[
        str | list[str] | None,
        doc(
            "A command to start the engine behind, such as `apptainer exec --nv vllm.sif`.", by="place", secret="words"
        ),
    ] = None
    hosts: Annotated[
        Literal["slurm"] | Hosts | None,
        doc(
            "Where the engine runs: `slurm` for the allocation's other nodes, or a list of nodes, by name or by "
            "index from 0.",
            Role.PROCEDURE,
            by="place",
        ),
    ] = None
    nodes: Annotated[Count | None, doc("Hosts that one replica is split over.")] = None
    node_args: Annotated[
        list[list[str]], doc("Further arguments for each node of a replica, as one list for each rank.", by="place")
    ] = []
    router: Annotated[
        str | list[str] | Router | None,
        doc("A gateway in front of the replicas: `sglang-router`, or a command.", by="place", secret="words"),
    ] = None
    prefill: Annotated[Stage | None, doc("Workers that only prefill. It needs `decode` and `router`.")] = None
    decode: Annotated[Stage | None, doc("Workers that only decode.")] = None
    args: Annotated[
        list[str], doc("Further arguments for the engine. Text is split as a shell would.", by="launch")
    ] = []
    env: Annotated[dict[str, str], doc("Further environment variables for the engine.", by="launch", merged=True)] = {}
    ready_path: Annotated[
        str | None, doc("The path that answers 200 once the engine is ready.", Role.PROCEDURE, by="launch")
    ] = None
    startup_timeout_s: Annotated[
        Positive, doc("How long the engine may take to get ready.", Role.DESCRIPTIVE, by="launch")
    ] = 1800
    startup_s: Annotated[
        NonNegative | None, doc("How long a start takes, for estimates of a run's time.", Role.DESCRIPTIVE, by="launch")
    ] = None
    version: Annotated[str | None, doc("The engine's version, where it doesn't report one.", by="author")] = None
    hardware: Annotated[str | None, doc("The hardware, where benchproof can't see it.", by="author")] = None
    model_config: Annotated[
        Name | None,
        doc(
            "The model's config.json, or its GGUF file, for `mbu` and `mfu`. Default: that of a launched model.",
            Role.DESCRIPTIVE,
            by="author",
        ),
    ] = None
    gpu_peak: Annotated[
        GpuPeak | None,
        doc(
            "The peak bandwidth and TFLOPS of one GPU, or of a whole CPU server, for `mbu` and `mfu`. Default: "
            "from a table of known GPUs.",
            Role.DESCRIPTIVE,
            by="author",
        ),
    ] = None
    unrepresentative: Annotated[
        Name | None,
        doc(
            "The reason why this set-up's speeds don't reflect real use. The page opens with it, and compares no "
            "speeds.",
            Role.PROCEDURE,
            by="author",
        ),
    ] = None
    gpus: Annotated[
        Whole | None,
        doc(
            "GPUs over all replicas. Default: `tensor_parallel` for each.",
            Role.PROCEDURE,
            by="author",
            alters_replies=False,
        ),
    ] = None
    devices: Annotated[
        list[Name],
        doc("The GPUs to use, by index or UUID. With `url`: this machine's GPUs that the server uses.", by="place"),
    ] = []
    power_exporter: Annotated[
        PowerExporter | None,
        doc("Where to read the power of another machine's GPUs.", Role.PROCEDURE, by="client", alters_replies=False),
    ] = None
    usd_per_gpu_hour: Annotated[
        Positive | None, doc("The price of one GPU for an hour.", Role.PROCEDURE, by="author", alters_replies=False)
    ] = None
    usd_per_hour: Annotated[
        Positive | None,
        doc(
            "The price of the whole variant for an hour, such as a CPU server's. It overrules `usd_per_gpu_hour`.",
            Role.PROCEDURE,
            by="author",
            alters_replies=False,
        ),
    ] = None
    dtype: Annotated[str | None, doc("The type of the weights, such as `bfloat16`.", by="portable")] = None
    tensor_parallel: Annotated[Count | None, doc("GPUs that one replica is split over.", by="portable")] = None
    replicas: Annotated[Count | None, doc("Servers that share the load.", by="launch", alters_replies=False)] = None
    max_model_len: Annotated[Count | None, doc("The most tokens in one request, prompt and output.", by="portable")] = (
        None
    )
    max_num_seqs: Annotated[
        Count | None, doc("The most requests that one replica serves at once.", by="portable", alters_replies=False)
    ] = None
    max_num_batched_tokens: Annotated[
        Count | None, doc("The most tokens in one step.", by="portable", alters_replies=False)
    ] = None
    prefix_caching: Annotated[bool | None, doc("Whether the engine caches prompt prefixes.", by="portable")] = None
    speculative: Annotated[Speculative | None, doc("Speculative decoding.", by="portable")] = None
    continuous_batching: Annotated[bool | None, doc("`transformers` and `llama.cpp`: batch requests.")] = None
    ttft_ms: Annotated[
        NonNegative | None, doc("`sim` driver: the time to the first token. Default: 50.", alters_replies=False)
    ] = None
    tpot_ms: Annotated[
        NonNegative | None, doc("`sim` driver: the time between tokens. Default: 10.", alters_replies=False)
    ] = None
    options: Annotated[
        dict[str, Any], doc("`trtllm`: further keys of its config. Also for other packages' drivers.", merged=True)
    ] = {}
    assumed: Annotated[list[Name], doc("Keys whose values are guesses about an imported run.", Role.DESCRIPTIVE)] = []

    @property
    def urls(self) -> list[str]:
        """The servers to attach to. A launched engine has none."""
        return [self.url] if isinstance(self.url, str) and self.url else list(self.url or [])

    @property
    def draft_model(self) -> str | None:
        return self.speculative.model if self.speculative else None

    @property
    def draft_revision(self) -> str | None:
        """A drafter in the target's own repository, as MTP's is, goes with the target's revision."""
        if not self.speculative or self.speculative.method.lower().startswith(("ngram", "suffix")):
            return None
        return self.speculative.revision or (self.revision if self.draft_model in (None, self.model) else None)

    @property
    def gateway(self) -> Router | None:
        return Router(command=self.router) if isinstance(self.router, str | list) else self.router

    def stages(self) -> dict[StageName, "Engine"]:
        """The whole engine of each stage's workers. Empty where every server does both."""
        stages: dict[StageName, Stage | None] = {"prefill": self.prefill, "decode": self.decode}
        return {name: self._in(stage) for name, stage in stages.items() if stage}

    def _in(self, stage: Stage) -> "Engine":
        own = msgspec.to_builtins(stage) | {"args": [*self.args, *stage.args], "env": self.env | stage.env}
        return msgspec.structs.replace(self, prefill=None, decode=None, **own)

    def secrets(self) -> list[str]:
        """The secrets that it takes from the environment, in each form that a server could repeat them in."""
        in_urls = (name for url in (*self.urls, *(self.metrics_urls or ())) for name in URL_VARIABLE.findall(url))
        found = [os.environ.get(name, "").strip() for name in (self.api_key_env, *in_urls) if name]
        if login := os.environ.get(self.basic_auth_env or "", "").strip():
            found += [login, login.partition(":")[2], basic_credentials(login)]
        return found

    def settings(self) -> dict[str, Any]:
        """The keys that were set, as plain data."""
        settings: dict[str, Any] = msgspec.to_builtins(self)
        settings.pop("assumed", None)
        return settings


def basic_credentials(login: str) -> str:
    """What follows `Basic` in a request's header."""
    user, _, password = login.partition(":")
    return base64.b64encode(os.fsencode(f"{user}:{password}")).decode()


def applied_by(*appliers: Applier) -> frozenset[str]:
    return frozenset(key for key, own in traits(Engine).items() if own.by in appliers)


CEILING_KEYS = ("model_config", "gpu_peak")
MERGED_KEYS = tuple(key for key, own in traits(Engine).items() if own.merged)
SECRET_FORMS = {key: own.secret for key, own in traits(Engine).items() if own.secret}
