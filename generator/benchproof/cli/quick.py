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
    "--model", "models", multiple=True, metavar="NAME", help="If a server has several. Repeat it for each URL."
)
@click.option("--api", type=_APIS, help="Default: the first that answers, from chat on.")
@click.option(
    "--concurrency", "-c", type=Numbers(int), metavar="N,...", help="Streams at once. Default: 1 to 64, as fits."
)
@click.option("--rate", type=Numbers(float), metavar="R,...", help="Requests a second, in an open loop.")
@click.option("--max-concurrency", type=_COUNT, metavar="N", help="With --rate: the most requests open at once.")
@click.option("--requests", "-n", type=_COUNT, metavar="N", help="Requests in a round. Default: as many as fit.")
@click.option("--input-tokens", type=Numbers(int), metavar="N,...", help="Random prompts of this length.")
@click.option("--prefix-tokens", type=_COUNT, metavar="N", help="A prefix that all prompts share.")
@click.option("--dataset", metavar="FILE", help="Your own prompts. Default: short chat prompts.")
@click.option("--output-tokens", type=_COUNT, metavar="N", help="A reply's length. Default: 16 to 128, as fits.")
@click.option("--ignore-eos/--no-ignore-eos", default=None, help="Force that length. Default: where the server can.")
@click.option(
    "--batch-size", type=_COUNT, metavar="N", help="Texts in a request for embeddings, or documents to rerank."
)
@click.option("--slo-ttft-ms", type=_MS, metavar="MS", help="The longest time to the first token, for goodput.")
@click.option("--slo-tpot-ms", type=_MS, metavar="MS", help="The longest time per token.")
@click.option("--slo-e2e-ms", type=_MS, metavar="MS", help="The longest time for a reply.")
@click.option("--rounds", type=_COUNT, default=3, metavar="N", help="Default: 3, the fewest that give an interval.")
@click.option(
    "--time", "seconds", type=Duration(), default="60s", metavar="T", help="The time to aim for. Default: 60s."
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
