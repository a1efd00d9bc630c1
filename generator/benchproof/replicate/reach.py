"""All that a spec would start, reach and read. It is found from the spec alone: no variable or file is read for it.

Every piece of text in the spec's model is looked at, whatever its key. Text that is not shown as a command, an address,
a variable or a file is shown as it stands, so a key that this module has never heard of can't go unseen.
"""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import structs

from benchproof.engines.gpus.pool import Pool
from benchproof.engines.hosts.machines import Machines
from benchproof.engines.placeholders import Placeholders
from benchproof.engines.registry import make_deployment
from benchproof.engines.validate import engine_problems
from benchproof.engines.weights import is_path
from benchproof.record.types import BUILTIN
from benchproof.replicate.files import Named
from benchproof.replicate.mentions import ADDRESS, FILE_KEYS, MODEL_KEYS, VARIABLE, paths_in
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload

# These decide how results are judged and worded, and nothing acts on them.
_INERT = keys_with(Spec, Role.JUDGEMENT, Role.DESCRIPTIVE) | {"variants", "workloads"}
_INERT_IN_A_WORKLOAD = keys_with(Workload, Role.DESCRIPTIVE)
_VARIABLE_KEYS = ("api_key_env", "basic_auth_env")
_ADDRESS_KEYS = ("url", "metrics_urls")
_NOT_LOCAL = ("extra_body", "headers", "instruction", "ready_path", "driver")  # a path in these is no local file
_OWN_TOKENIZERS = ("words", "common-words")
_SCRIPTS = (".sh", ".bash", ".py", ".yml", ".yaml", ".json", ".toml", ".env")
_MOST_SCRIPT_BYTES = 2**20

Uses = dict[str, dict[str, None]]  # each thing, with the keys or variants that bring it, in order


@dataclass(frozen=True)
class Reach:
    commands: Uses = field(default_factory=dict)
    addresses: Uses = field(default_factory=dict)
    variables: Uses = field(default_factory=dict)
    files: Uses = field(default_factory=dict)
    others: Uses = field(default_factory=dict)  # the values that nothing above shows


def reach_of(file: SpecFile, root: Path, folder: str, copied: Mapping[str, Named]) -> Reach:
    """`copied` are their files, which are to lie in `folder` of the project at `root`."""
    spec, reach = file.spec, Reach()
    _refuse_mistakes(file, root)
    for command, where in _all_commands(spec, root):
        _add(reach.commands, command, where)
    if spec.executor == "ray":
        _add(reach.addresses, "the Ray cluster at $RAY_ADDRESS, or this machine's", "executor")
    texts = list(dict.fromkeys(_texts(spec)))
    for path, text in texts:
        _classify(reach, path, text)
    for place, named in copied.items():
        _of_their_file(reach, PurePosixPath(folder, place), named)
    shown = {thing for uses in (reach.addresses, reach.variables, reach.files) for thing in uses}
    shown |= {word for command in reach.commands for word in (command, *command.split())}
    for path, text in texts:
        if text not in shown:
            _add(reach.others, text, ".".join(path))
    own = {name: uses for name, uses in reach.files.items() if not os.path.normpath(name).startswith(f"{folder}/")}
    return replace(reach, files=own)


def _refuse_mistakes(file: SpecFile, root: Path) -> None:
    """Without `model_config`, which could not be checked unread."""
    variants = {
        name: structs.replace(variant, engine=structs.replace(variant.engine, model_config=None))
        for name, variant in file.spec.variants.items()
    }
    file.document.fail_on(engine_problems(replace(file, spec=structs.replace(file.spec, variants=variants)), root))


def _all_commands(spec: Spec, root: Path) -> Iterator[tuple[str, str]]:
    for name, variant in spec.variants.items():
        yield from ((command, name) for command in _commands(variant.engine, root, spec))
    if command := _lm_eval(spec):
        yield command, "checks.lm_eval"
    yield from ((f"the check '{name}', if a package of yours has it", "checks") for name in spec.checks.added)


def _commands(engine: Engine, root: Path, spec: Spec) -> list[str]:
    if not engine.url:
        return make_deployment(engine, root, spec.checks.chosen()).outline(Machines(Pool()))
    fill = Placeholders(engine, for_shell=True).fill
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in engine.env.items())
    commands = (command for command in (engine.up, engine.down) if command)
    return [variables + (fill(one) if isinstance(one, str) else shlex.join(map(fill, one))) for one in commands]


def _lm_eval(spec: Spec) -> str | None:
    if (keys := spec.checks.chosen().get("lm_eval")) is None:
        return None
    included = [f"--include_path={keys['include_path']}"] if keys.get("include_path") else []
    words = [keys.get("executable") or "lm_eval", f"--tasks={','.join(keys['tasks'])}", *included]
    return f"{shlex.join(words)} ... (a task can fetch data, and run code of its own)"


def _texts(spec: Spec) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each with its keys. Those of an engine are the same in every variant."""
    data = msgspec.to_builtins(spec)
    for variant in spec.variants.values():
        yield from _leaves(msgspec.to_builtins(variant.engine), ())
    for workload in data.get("workloads", {}).values():
        yield from _leaves({key: value for key, value in workload.items() if key not in _INERT_IN_A_WORKLOAD}, ())
    yield from _leaves({key: value for key, value in data.items() if key not in _INERT}, ())


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, path)
    elif isinstance(value, str):
        yield path, value


def _classify(reach: Reach, path: tuple[str, ...], text: str) -> None:
    key, where = path[-1], ".".join(path)
    if (key == "tokenizer" and text in _OWN_TOKENIZERS) or (key in FILE_KEYS and text.startswith(BUILTIN)):
        return
    if any(part in _NOT_LOCAL for part in path):
        _mentions(reach, text, where, with_paths=False)
    elif key in _VARIABLE_KEYS:
        _add(reach.variables, text, where)
    elif key in _ADDRESS_KEYS:
        _add(reach.addresses, text, where)
        for name in VARIABLE.findall(text):
            _add(reach.variables, name, where)
    elif key == "hosts":
        _add(reach.addresses, text, f"{where}, through srun")
    elif key == "image":
        _add(reach.addresses, text, "image, from its registry")
        _add(reach.variables, "HF_TOKEN", "image")
    elif key in MODEL_KEYS and not is_path(text) and not text.endswith(".json"):
        _add(reach.addresses, text, f"{where}, from the Hugging Face Hub or a folder of that name")
        _add(reach.variables, "HF_TOKEN", "for the Hub")
    elif key in FILE_KEYS or key in MODEL_KEYS:
        _add(reach.files, text, where)
    else:
        _mentions(reach, text, where)


def _mentions(reach: Reach, text: str, where: str, with_paths: bool = True) -> None:
    for address in ADDRESS.findall(text):
        _add(reach.files if address.startswith("file:") else reach.addresses, address, where)
    for name in VARIABLE.findall(text):
        _add(reach.variables, name, where)
    for word in paths_in(text) if with_paths else ():
        _add(reach.files, word, where)


def _of_their_file(reach: Reach, place: PurePosixPath, named: Named) -> None:
    for image in named.images:
        if ADDRESS.match(image) and not image.startswith("file:"):
            _add(reach.addresses, "/".join(image.split("/")[:3]), f"images in {place.name}, which the server fetches")
        else:
            is_whole = image.startswith(("file:", "~"))
            _add(
                reach.files, image if is_whole else os.path.normpath(place.parent / image), f"an image in {place.name}"
            )
    for name, copy in () if named.is_data else named.copies.items():
        is_text = len(copy.data) <= _MOST_SCRIPT_BYTES and b"\0" not in copy.data
        if is_text and (copy.is_program or name.endswith(_SCRIPTS)):
            text = copy.data.decode(errors="replace")
            _mentions(reach, text, f"in {PurePosixPath(name).name}", with_paths=False)
            for word in paths_in(text.partition("\n")[2] if text.startswith("#!") else text):
                if word.startswith(("/", "~", "../")):
                    _add(reach.files, word, f"in {PurePosixPath(name).name}")


def _add(uses: Uses, thing: str, where: str) -> None:
    uses.setdefault(thing, {})[where] = None
