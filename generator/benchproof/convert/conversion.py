"""From what was pasted to the text of a spec that `plan` accepts."""

import json
import re
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from benchproof.convert.assemble import assemble
from benchproof.convert.benchmarks.aiperf import convert_aiperf
from benchproof.convert.benchmarks.benchmark import KEY_VARIABLE, Benchmark
from benchproof.convert.benchmarks.sglang import convert_sglang_bench
from benchproof.convert.benchmarks.vllm import convert_vllm_bench
from benchproof.convert.commands.programs import PastedTool, Tool, tool_calls
from benchproof.convert.commands.script import known
from benchproof.convert.credentials import has_secret
from benchproof.convert.remarks import Remarks
from benchproof.convert.servers.server import ConvertedServer, convert_server, without_followers
from benchproof.engines.validate import engine_problems
from benchproof.errors import InputError
from benchproof.spec.fields import Problem
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.parsing.document import Document
from benchproof.spec.parsing.variants import Data
from benchproof.spec.schema import spec_schema
from benchproof.spec.workload_rules import workload_problems
from benchproof.text import wording

_BENCHMARKS = {
    Tool.VLLM_BENCH: convert_vllm_bench,
    Tool.SGLANG_BENCH: convert_sglang_bench,
    Tool.VLLM_SCRIPT: convert_vllm_bench,
    Tool.AIPERF: convert_aiperf,
}
_WIDTH = 120
_PLAIN_TEXT = re.compile(r"(--?)?[A-Za-z_/~][ -~]*|\.\.?/[ -~]*")


@dataclass(frozen=True)
class Conversion:
    spec: str  # YAML, with the remarks as comments
    remarks: str


def convert(script: str) -> Conversion:
    remarks = Remarks()
    calls = list(tool_calls(script, remarks))
    of_servers = {name for call in calls if call.tool not in _BENCHMARKS for name in call.env} - {KEY_VARIABLE}
    steps = without_followers([_step(call, of_servers, remarks) for call in calls], remarks)
    if not steps:
        tools = wording.listing([f"`{tool.value}`" for tool in Tool], len(Tool))
        raise InputError(f"No server or benchmark was found. benchproof converts {tools}.")
    data = assemble(steps, remarks)
    _check_texts(data)
    text = yaml.dump(data, Dumper=_SpecDumper, sort_keys=False, allow_unicode=True, width=_WIDTH)
    _check_spec(text)
    lines = [line for heading, items in remarks.sections().items() for line in (heading, *map(_wrapped, items))]
    told = "".join(f"{line}\n" for line in lines)
    return Conversion(textwrap.indent(told, "# ") + text, told)


def _step(call: PastedTool, of_servers: set[str], remarks: Remarks) -> ConvertedServer | Benchmark:
    """A variable that was exported for a server reaches a benchmark too, and needs no second mention."""
    if call.tool not in _BENCHMARKS:
        return convert_server(call, remarks)
    for name in (*call.wrap[:1], *([call.container.runtime] if call.container else ())):
        remarks.leave_out(name, "it ran the benchmark, and benchproof sends the load itself.")
    env = {name: value for name, value in call.env.items() if name not in of_servers}
    return _BENCHMARKS[call.tool](replace(call, env=env), remarks)


def _wrapped(remark: str) -> str:
    options: dict[str, Any] = {"break_on_hyphens": False, "break_long_words": False}
    return textwrap.fill(remark, _WIDTH - 2, initial_indent="- ", subsequent_indent="  ", **options)


def _check_texts(data: Data) -> None:
    """The last guard: no unknown variable and no secret may reach the spec, under any key."""

    def check(value: Any) -> None:
        if isinstance(value, str):
            known(value)
        for item in (*value, *value.values()) if isinstance(value, dict) else value if isinstance(value, list) else ():
            check(item)

    check(data)
    try:
        json.dumps(data, ensure_ascii=False).encode()
    except UnicodeError:
        raise InputError("The command holds bytes that are not UTF-8.") from None
    for section in (data.get("engine", {}), *data.get("variants", {}).values(), *data["workloads"].values()):
        for key in (key for key, value in section.items() if has_secret(value, key)):
            raise InputError(f"The spec's `{key}` would hold what looks like a secret. Take that out of the command.")


def _check_spec(text: str) -> None:
    """All that `plan` checks without reading a file."""
    try:
        spec, document = parse_spec(text), Document(text, "spec.yml", spec_schema())
        own = [
            (name, problem)
            for name, keys in spec.workloads.items()
            for problem in workload_problems(keys, spec.workloads)
        ]
        problems = [Problem(("workloads", name, *one.path), one.message) for name, one in own]
        document.fail_on(problems or engine_problems(SpecFile("spec", text, text.encode(), document, spec), Path()))
    except InputError as error:
        reasons = re.sub(r"(?m)^spec\.yml:\d+:\d+: ", "  ", str(error))
        raise InputError(f"The command gives a spec that benchproof would refuse:\n{reasons}") from None


class _SpecDumper(yaml.SafeDumper):
    """Lists go on one line, and no text can be read back as a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        node = super().represent_data(data)
        if isinstance(node, yaml.SequenceNode):
            node.flow_style = True
        elif isinstance(node, yaml.MappingNode):
            node.flow_style = all(isinstance(value, int | float) for value in data.values()) and len(data) < 4
        elif isinstance(node, yaml.ScalarNode) and isinstance(data, str) and not _PLAIN_TEXT.fullmatch(data):
            node.style = "'" if data.isprintable() else '"'
        return node
