"""Checks that building a project's site will run none of the project's own code."""

from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.text import textfile

_SAFE_NAMES = ("material.extensions.emoji.", "pymdownx.superfences.fence_", "pymdownx.emoji.")
_SAFE_PLUGINS = frozenset({"search", "tags", "offline"})
_SAFE_EXTENSIONS = frozenset(
    {"abbr", "admonition", "attr_list", "def_list", "footnotes", "md_in_html", "tables", "toc"}
)
# These can read files, or the network, wherever their options point.
_READERS = {"pymdownx.snippets": {"base_path": ["docs"], "check_paths": True}, "pymdownx.b64": None}


class _Loader(yaml.SafeLoader):
    pass


def _name(loader: yaml.SafeLoader, suffix: str, node: yaml.Node) -> str:
    if not suffix.startswith(_SAFE_NAMES) or "._" in suffix:
        raise yaml.constructor.ConstructorError(None, None, f"it names Python code, {suffix}", node.start_mark)
    return suffix


_Loader.add_multi_constructor("tag:yaml.org,2002:python/name:", _name)


def refuse_code(project: Project) -> None:
    """MkDocs can be told to run hooks, plugins and templates. In a stranger's project, that takes consent."""
    name = project.show(project.inside(project.config))
    text = textfile.decode(textfile.read_bytes(project.config, name, 1), name)
    try:
        reasons = _reasons(yaml.load(text, _Loader), name)
    except yaml.constructor.ConstructorError as error:
        reasons = [f"a YAML tag ({error.problem})"]
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not valid YAML: {' '.join(str(error).split())}") from None
    if reasons:
        raise InputError(
            f"{name} has {', '.join(reasons)}, which can run code or read files outside the project. "
            "If you trust this project, pass --trust-config."
        )


def _reasons(config: Any, file_name: str) -> list[str]:
    if not isinstance(config, dict):
        raise InputError(f"{file_name}: it has no keys. Delete it, and `benchproof init` writes a new one.")
    reasons = [f"`{key}`" for key in ("hooks", "INHERIT", "extra_templates", "watch") if config.get(key)]
    if isinstance(theme := config.get("theme"), dict):
        reasons += [f"`theme.{key}`" for key in ("custom_dir", "static_templates") if theme.get(key)]
    reasons += [f"the plugin {name}" for name in _entries(config.get("plugins")) if name not in _SAFE_PLUGINS]
    for name, options in _entries(config.get("markdown_extensions")).items():
        known = name in _SAFE_EXTENSIONS or name.startswith("pymdownx.")
        if not known or (name.partition(":")[0] in _READERS and options != _READERS.get(name)):
            reasons.append(f"the extension {name} with its own options" if known else f"the extension {name}")
    return reasons + (["`mdx_configs`"] if config.get("mdx_configs") else [])


def _entries(listed: Any) -> dict[str, Any]:
    """MkDocs takes a mapping, or a list of names and one-key mappings."""
    items = listed if isinstance(listed, list) else [listed] if listed else []
    entries: dict[str, Any] = {}
    for item in items:
        entries |= {str(name): value for name, value in item.items()} if isinstance(item, dict) else {str(item): {}}
    return entries
