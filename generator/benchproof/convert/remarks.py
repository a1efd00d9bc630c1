"""What the user is told of a conversion: what is not in the spec, and where it will do something else."""

from dataclasses import dataclass, field

from benchproof.convert.credentials import quotable


@dataclass
class Remarks:
    left_out: dict[str, dict[str, None]] = field(default_factory=dict)  # by reason: flags, variables and programs
    differences: dict[str, None] = field(default_factory=dict)

    def leave_out(self, name: str, reason: str) -> None:
        """Give the name alone, since a value may be a secret."""
        self.left_out.setdefault(reason, {})[quotable(name)] = None

    def mind(self, difference: str) -> None:
        self.differences[difference] = None

    def sections(self) -> dict[str, list[str]]:
        left_out = [f"{', '.join(names)}: {reason}" for reason, names in self.left_out.items()]
        sections = {"Not carried over:": left_out, "Notes:": list(self.differences)}
        return {heading: items for heading, items in sections.items() if items}
