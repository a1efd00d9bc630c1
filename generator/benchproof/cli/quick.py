"""`benchproof quick`."""

import sys
from string import ascii_lowercase
from typing import Any

import click

from benchproof.cli.options import Duration, Numbers

MOST_SERVERS = 8
_COUNT = click.IntRange(min=1)
_MS = click.FloatRange(min=0, min_open=True)
_APIS = click.Choice(["chat", "completions", "responses", "messages", "embeddings", "rerank"])


@click.command()
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="The model to request, if a server has several. Repeat it to give one for each URL.",
)
@click.option("--api", type=_APIS, help="The API to call. Default: the first one that answers.")
@click.option(
    "--concurrency",
    "-c",
    type=Numbers(int),
    metavar="N,...",
    help="Concurrent requests. Default: a sweep from 1 to 64, or as far as the time allows.",
)
@click.option(
    "--rate",
    type=Numbers(float),
    metavar="R,...",
    help="Send requests at this many a second, however the server keeps up (an open loop).",
)
@click.option("--max-concurrency", type=_COUNT, metavar="N", help="With --rate: the most requests open at once.")
@click.option(
    "--requests", "-n", type=_COUNT, metavar="N", help="Requests in a round. Default: as many as the time allows."
)
@click.option("--input-tokens", type=Numbers(int), metavar="N,...", help="Send random prompts of this many tokens.")
@click.option(
    "--prefix-tokens", type=_COUNT, metavar="N", help="Start every prompt with the same prefix of this many tokens."
)
@click.option("--dataset", metavar="FILE", help="A JSON Lines file of your own prompts. Default: short chat prompts.")
@click.option(
    "--output-tokens",
    type=_COUNT,
    metavar="N",
    help="The most tokens in a reply. Default: 16 to 128, as the time allows.",
)
@click.option(
    "--ignore-eos/--no-ignore-eos",
    default=None,
    help="Force every reply to its full length. Default: on, if the server supports it.",
)
@click.option(
    "--batch-size", type=_COUNT, metavar="N", help="Texts in a request for embeddings, or documents to rerank."
)
@click.option("--slo-ttft-ms", type=_MS, metavar="MS", help="The SLO's limit on the time to the first token.")
@click.option("--slo-tpot-ms", type=_MS, metavar="MS", help="The SLO's limit on the time per output token.")
@click.option("--slo-e2e-ms", type=_MS, metavar="MS", help="The SLO's limit on the time for a whole reply.")
@click.option(
    "--rounds",
    type=_COUNT,
    default=3,
    metavar="N",
    help="How many times each load is measured. Default: 3, the fewest that give an interval.",
)
@click.option(
    "--time",
    "seconds",
    type=Duration(),
    default="60s",
    metavar="T",
    help="Roughly how long to measure, such as 90s or 5m. Default: 60s.",
)
@click.option("--api-key-env", metavar="NAME", help="The environment variable that holds the API key.")
@click.option("--ca-file", metavar="FILE", help="A PEM file of further certificate authorities to trust.")
@click.option("--tokenizer", metavar="NAME", help="A repository or a tokenizer.json, for prompts of an exact length.")
@click.option("--name", metavar="REPORT", help="What to call the spec. Default: quick, quick-2 and so on.")
def quick(
    urls: tuple[str, ...], models: tuple[str, ...], rounds: int, seconds: float, name: str | None, **flags: Any
) -> None:
    """Measure a running server in about a minute, with no spec.

    It finds the model and the engine, and leaves a spec and a run to build on. Several URLs are compared with the
    first, in interleaved rounds.
    """
    from benchproof.cli.summary import finish_run
    from benchproof.project import Project
    from benchproof.quick import Wishes, measure, public_addresses
    from benchproof.text.terminal import printable

    if len(urls) > MOST_SERVERS:
        raise click.UsageError(f"Give at most {MOST_SERVERS} URLs.")
    keys = {key: value for key, value in flags.items() if value is not None}
    engine: dict[str, Any] = {key: keys.pop(key) for key in ("api_key_env", "ca_file", "tokenizer") if key in keys}
    if slo := {key.removeprefix("slo_"): keys.pop(key) for key in list(keys) if key.startswith("slo_")}:
        keys["slo"] = slo
    if len(keys.get("input_tokens", ())) == 1:
        [keys["input_tokens"]] = keys["input_tokens"]
    addresses, variables = public_addresses(urls)
    wishes = Wishes(
        addresses=addresses, models=[*models], engine=engine, workload=keys, rounds=rounds, seconds=seconds, name=name
    )
    done = measure(Project.here(), wishes, variables, lambda line: print(printable(line), file=sys.stderr, flush=True))
    named = zip(ascii_lowercase, addresses, strict=False)
    legend = "".join(f"{name} is {printable(address['url'])}. " for name, address in named) if len(urls) > 1 else ""
    lines = [
        f"{legend}The spec is specs/{done.report}.yml.",
        f"`benchproof run {done.report}` measures it again.",
    ]
    if variables:
        lines.append(f"The spec has none of the address's secrets, so export those as {', '.join(variables)}.")
    finish_run(done, "\n".join(lines))
