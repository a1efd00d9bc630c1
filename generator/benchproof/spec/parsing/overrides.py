"""Applies `--set PATH=VALUE` to a YAML file's nodes, so that the value is read and checked as if it stood there."""

import yaml

from benchproof.errors import InputError, suggest
from benchproof.spec.parsing.reader import read_nodes

_MAP, _TEXT = "tag:yaml.org,2002:map", "tag:yaml.org,2002:str"
MERGE = "tag:yaml.org,2002:merge"
# A mistyped name under these would add an entry, and leave the one that was meant as it is.
_NAMED = ("variants", "workloads")


def overridden(root: yaml.Node, override: str) -> yaml.Node:
    """A copy of what changes: an alias may share the nodes along the path."""
    path, equals, text = override.partition("=")
    parts = path.strip().split(".")
    if not equals or not all(parts):
        raise InputError("--set takes PATH=VALUE, such as `--set engine.image=vllm/vllm-openai:nightly`.")
    name = f"--set {path}"
    try:
        value = read_nodes(text if text.strip() else "null", name)
    except InputError:
        value = None
    if value is None:
        raise InputError(f"{name}: the value is not valid YAML. Put it in quotes.")
    return _put(root, parts, value, ())


def _put(node: yaml.Node | None, parts: list[str], value: yaml.Node, above: tuple[str, ...]) -> yaml.Node:
    if not parts:
        return value
    mark = value.start_mark
    if isinstance(node, yaml.SequenceNode):
        if not parts[0].isdecimal() or int(parts[0]) >= len(node.value):
            raise InputError(f"{mark.name}: {'.'.join(above)} is a list of {len(node.value)}, counted from 0.")
        items = list(node.value)
        items[int(parts[0])] = _put(items[int(parts[0])], parts[1:], value, (*above, parts[0]))
        return yaml.SequenceNode(node.tag, items, node.start_mark)
    members = _members(node, set())
    # A name may itself hold dots, as `v0.33` does.
    length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in members), 1)
    name, rest = ".".join(parts[:length]), parts[length:]
    if rest and name not in members and len(above) == 1 and above[0] in _NAMED:
        raise InputError(f"{mark.name}: {above[0]} has no '{name}'. {suggest(name, members)}")
    child = _put(members.get(name), rest, value, (*above, name))
    if not isinstance(node, yaml.MappingNode):
        node = yaml.MappingNode(_MAP, [], mark)
    entries = [(key, child if key.value == name else old) for key, old in node.value]
    if all(key.value != name for key, _ in entries):
        entries.append((yaml.ScalarNode(_TEXT, name, mark), child))
    return yaml.MappingNode(_MAP, entries, node.start_mark)


def _members(node: yaml.Node | None, seen: set[int]) -> dict[str, yaml.Node]:
    """A mapping's values by key, with those that `<<` merges in."""
    if not isinstance(node, yaml.MappingNode) or id(node) in seen:
        return {}
    seen.add(id(node))
    members = {key.value: item for key, item in node.value if isinstance(key, yaml.ScalarNode) and key.tag != MERGE}
    for merged in (item for key, item in node.value if key.tag == MERGE):
        for other in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
            members = _members(other, seen) | members
    return members
