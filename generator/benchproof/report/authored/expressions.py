"""Reads one reference, such as `{{ value('output_tok_s', variant='b') / 8 }}`.

Jinja parses it, and nothing runs it: the few kinds of node that are allowed are worked out here.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from benchproof.errors import InputError, suggest
from benchproof.report.authored.cited import Amount, Cited

MOST_CHARACTERS = 4000
PLACE = ("group", "variant", "workload", "concurrency", "rate", "length", "depth")
_SELECTORS = (*PLACE, "part", "label", "report")
THRESHOLDS = ("better_by_pct", "no_worse_than_pct", "at_most", "at_least")
# For each function, the keys that can be given without their names, and then the others.
SIGNATURES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "value": (("metric",), _SELECTORS),
    "change": (("metric",), _SELECTORS),
    "passed": (("name",), (*_SELECTORS, "metric")),
    "claim": (("text", "metric"), (*_SELECTORS, *THRESHOLDS, "indicative")),
    "chart": (("name",), (*PLACE, "report", "metric", "x", "y", "title")),
    "table": ((), (*PLACE, "report", "metric", "metrics", "title")),
}

_FUNCTION = rf"(?:{'|'.join(SIGNATURES)})\s*\("
OWN_CALL = re.compile(rf"\{{\{{[\s\d.(+*/-]{{0,200}}{_FUNCTION}")
# Braces around anything else that doesn't start with a name are text.
_OPENING = re.compile(rf"{OWN_CALL.pattern}|\{{\{{\s{{0,200}}[A-Za-z_]")
_WHOLE = re.compile(r"""\{\{(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[^"'}]|\}(?!\}))*+\}\}""", re.DOTALL)
_OPERATORS = {nodes.Add: operator.add, nodes.Sub: operator.sub, nodes.Mul: operator.mul, nodes.Div: operator.truediv}
_ADVICE = (
    "write value(...), change(...), passed(...), claim(...), chart(...) or table(...), with quoted names. "
    "Figures can be joined by + - * and /. For plain braces write \\{{."
)
_IN_A_TABLE = " In a table, write `\\| round`."
_PARSER = Environment()


@dataclass(frozen=True)
class Call:
    function: str
    keys: dict[str, Any]

    @classmethod
    def of(cls, function: str, *unnamed: Any, **named: Any) -> "Call":
        """Raises LookupError for a key that the function doesn't take."""
        leading, others = SIGNATURES[function]
        if unknown := sorted(named.keys() - {*leading, *others}):
            raise LookupError(f"there is no selector '{unknown[0]}'. {suggest(unknown[0], (*leading, *others))}")
        if len(unnamed) > len(leading) or named.keys() & leading[: len(unnamed)]:
            raise LookupError("give each selector with its name, as in variant='b'.")
        keys = dict(zip(leading, unnamed, strict=False)) | named
        for key in (key for key in ("metric", "name", "text", "report", "x", "y", "title") if key in keys):
            if not isinstance(keys[key], str):
                raise LookupError(f"`{key}` must be text in quotes.")
        return cls(function, keys)

    def needed(self, key: str) -> str:
        if not self.keys.get(key):
            raise LookupError(f"{self.function}(...) needs its `{key}`.")
        return str(self.keys[key])

    def among(self, *names: str) -> dict[str, Any]:
        return {key: value for key, value in self.keys.items() if key in names}


Answerer = Callable[[Call], Cited]


def reference_at(text: str, start: int, end: int) -> str | None:
    """The reference that starts there, if one does. A call that is never closed is given too, so as to be refused."""
    if not _OPENING.match(text, start, end):
        return None
    end = min(end, start + MOST_CHARACTERS)
    closing = text.find("}}", start, end)
    if closing < 0:
        return text[start:end].partition("\n")[0] if OWN_CALL.match(text, start) else None
    whole = _WHOLE.match(text, start, end)
    return whole[0] if whole else text[start : closing + 2]


def evaluate(reference: str, answer: Answerer) -> Cited:
    """Raises LookupError if it refers to nothing, and InputError if its arithmetic makes no sense."""
    if not reference.endswith("}}"):
        raise LookupError(
            f"it has no closing }}}} within its paragraph and {MOST_CHARACTERS:,} characters.{_IN_A_TABLE}"
        )
    try:
        (output,) = _PARSER.parse(reference).body
        (root,) = output.iter_child_nodes()
        result = _value(root, answer)
    except TemplateSyntaxError as error:
        cause = str(error.message).rstrip(".")
        raise LookupError(f"it can't be read: {cause}.{_quoting_advice(reference, cause)}") from None
    except (ValueError, RecursionError):
        raise LookupError(_ADVICE) from None
    if not isinstance(result, Cited):
        raise LookupError(_ADVICE)
    return result


def _quoting_advice(reference: str, cause: str) -> str:
    if re.search("[“”\u2018\u2019]", cause):
        return " Use straight quotes."
    return " Put text with an apostrophe in double quotes." if re.search(r"\w'\w", reference) else ""


def _value(node: nodes.Node, answer: Answerer) -> Cited | float:
    match node:
        case nodes.Call(node=nodes.Name(name=name), dyn_args=None, dyn_kwargs=None) if name in SIGNATURES:
            named = {keyword.key: _constant(keyword.value) for keyword in node.kwargs}
            if len(named) < len(node.kwargs):
                raise LookupError("it gives a key twice.")
            return answer(Call.of(name, *map(_constant, node.args), **named))
        case nodes.Const(value=int() | float()):
            return float(node.value) if abs(node.value) < 1e100 else float("inf")
        case nodes.Neg():
            return -_operand(node.node, answer)
        case nodes.BinExpr() if type(node) in _OPERATORS:
            left, right = _operand(node.left, answer), _operand(node.right, answer)
            try:
                result: Amount | float = _OPERATORS[type(node)](left, right)
            except ZeroDivisionError:
                raise InputError("it divides by zero.") from None
            return result
        case nodes.Filter(name="round", node=nodes.Expr() as inner, kwargs=[], args=[] | [_]):
            places = _constant(node.args[0]) if node.args else 0
            if not isinstance(amount := _operand(inner, answer), Amount):
                raise InputError("`| round` takes only what is just before it. Put the whole sum in brackets.")
            if isinstance(places, int):
                return round(amount, places)
    raise LookupError(_ADVICE)


def _operand(node: nodes.Node, answer: Answerer) -> Amount | float:
    if not isinstance(value := _value(node, answer), Amount | float):
        raise InputError("only value(...) and change(...) can be part of a sum.")
    return value


def _constant(node: nodes.Node) -> Any:
    match node:
        case nodes.Const():
            return node.value
        case nodes.Neg(node=nodes.Const(value=int() | float() as number)):
            return -number
        case nodes.List() | nodes.Tuple() if all(isinstance(item, nodes.Const) for item in node.items):
            return [*map(_constant, node.items)]
        case nodes.Name(name=name):
            raise LookupError(f"put {name} in quotes.")
    raise LookupError(_ADVICE)
