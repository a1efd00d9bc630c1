"""Patterns such as `{variant}/c{concurrency}-r{round}.json`, which cut fields out of a path or a name."""

import re

_PART = re.compile(r"\{([^{}]*)\}|(\*\*/?|\*)|([^{}*]+)|(.)")
_DIGITS = dict.fromkeys(("concurrency", "round", "length", "depth", "gpus"), r"(\d+)") | {
    "rate": r"(\d+(?:\.\d+)?|inf)"
}
# Matching takes time that grows with the name's length to the power of the number of wildcards.
_MOST_WILDCARDS = 12
_LONGEST_TEXT = 1000


class Pattern:
    """`{name}` takes as little text as it can, and `*` skips some. In a path neither crosses `/`, but `**` does."""

    def __init__(self, text: str, path: bool = False) -> None:
        """Raises ValueError."""
        self.text = text
        self.names: list[str] = []
        parts = _PART.findall(text.replace("\\", "/").removeprefix("./") if path else text)
        if sum(not literal for _, _, literal, _ in parts) > _MOST_WILDCARDS:
            raise ValueError(f"a pattern has at most {_MOST_WILDCARDS} fields and stars.")
        body = "".join(self._piece("[^/]" if path else ".", *part) for part in parts)
        self._regex = re.compile(("(?:.*/)?" if path else "") + body, re.IGNORECASE | re.DOTALL)

    def match(self, text: str) -> dict[str, str] | None:
        """The fields. A path pattern has to match the end of the path, and any other the whole text."""
        found = self._regex.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
        return dict(zip(self.names, found.groups(), strict=True)) if found else None

    def field_for(self, key: str) -> str:
        """The field that gives a key its value: the one of that name, or the only one. Raises ValueError."""
        if key not in self.names and len(self.names) != 1:
            raise ValueError(f"the pattern needs a field {{{key}}}.")
        return key if key in self.names else self.names[0]

    def _piece(self, anything: str, name: str, stars: str, literal: str, stray: str) -> str:
        if literal:
            return re.escape(literal)
        if stars:
            return f"{anything}*?" if stars == "*" else ".*?"
        if stray or not re.fullmatch(r"[\w.-]+", name):
            raise ValueError("write each field as {name}, and `*` for text to skip.")
        if name in self.names:
            raise ValueError(f"{{{name}}} is there twice. Write `*` for one of them.")
        self.names.append(name)
        return _DIGITS.get(name, f"({anything}+?)")
