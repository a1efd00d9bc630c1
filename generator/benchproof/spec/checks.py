"""The spec's keys for quality checks, which run once for each variant."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from benchproof.spec.fields import Count, Counts, Name, Positive, Section, doc

JSON_CASES = 24
TOOL_CASES = 8

Cases = Annotated[int, Meta(ge=1, le=100_000)]
Depths = Annotated[
    tuple[Annotated[int, Meta(ge=0, le=100)], ...], Meta(min_length=1, extra_json_schema={"uniqueItems": True})
]


class JsonCheck(Section, frozen=True, kw_only=True):
    cases: Annotated[Cases | None, doc(f"How many cases. Default: {JSON_CASES}, or all of `file`.")] = None
    file: Annotated[str | None, doc("Your own cases: JSONL with `prompt` or `messages`, and `schema`.")] = None
    constrain: Annotated[bool, doc("Send each schema as `response_format`, for the engine to enforce.")] = True
    max_tokens: Annotated[Count, doc("The most tokens in a reply.")] = 512


class ToolCheck(Section, frozen=True, kw_only=True):
    cases: Annotated[Cases | None, doc(f"How many cases. Default: {TOOL_CASES}, or all of `file`.")] = None
    file: Annotated[str | None, doc("Your own cases: JSONL with `prompt` or `messages`, `tools` and `call`.")] = None
    required: Annotated[bool, doc("Send `tool_choice: required`, so that the engine forces some call.")] = False
    max_tokens: Annotated[Count, doc("The most tokens in a reply.")] = 512


class RetrievalCheck(Section, frozen=True, kw_only=True):
    file: Annotated[
        str | None, doc("Your own cases, in place of hidden secrets: JSONL with `prompt` or `messages`, and `answer`.")
    ] = None
    lengths: Annotated[
        Counts | None, doc("Prompt lengths in tokens. Default: a quarter, half and 98% of what the context allows.")
    ] = None
    depths_pct: Annotated[Depths, doc("How far into the text the secret stands.")] = (10, 50, 90)
    max_tokens: Annotated[Count, doc("The most tokens in a reply.")] = 64


class FidelityCheck(Section, frozen=True, kw_only=True):
    reference: Annotated[Name | None, doc("The variant to compare with. Default: the baseline.")] = None
    run: Annotated[Name | None, doc("Take the reference's scores from this earlier run of the report.")] = None
    file: Annotated[str, doc("The text to score: JSONL with `text` or `prompt`.")] = "builtin:passages"
    positions: Annotated[Cases, doc("The most positions to score, shared among the passages.")] = 512


AnyCheck = JsonCheck | ToolCheck | RetrievalCheck | FidelityCheck


class Checks(Section, frozen=True, kw_only=True):
    """A check that is named with nothing after it runs with its defaults."""

    json: Annotated[JsonCheck | UnsetType | None, doc("Replies parse as JSON and satisfy their schema.")] = UNSET
    tools: Annotated[ToolCheck | UnsetType | None, doc("The right tool is called, with the right arguments.")] = UNSET
    retrieval: Annotated[RetrievalCheck | UnsetType | None, doc("A secret is found in a long text.")] = UNSET
    fidelity: Annotated[
        FidelityCheck | UnsetType | None, doc("KL divergence and top-1 agreement against a reference.")
    ] = UNSET
    extra_body: Annotated[
        dict[str, Any], doc("Further fields for the JSON, tool and retrieval requests. A null removes a field.")
    ] = {}
    timeout_s: Annotated[Positive, doc("The longest that one request of a check may take.")] = 600

    def chosen(self) -> list[AnyCheck]:
        written: tuple[AnyCheck | UnsetType | None, ...] = (self.json, self.tools, self.retrieval, self.fidelity)
        defaults: tuple[AnyCheck, ...] = (JsonCheck(), ToolCheck(), RetrievalCheck(), FidelityCheck())
        return [check or default for check, default in zip(written, defaults, strict=True) if check is not UNSET]

    def summary(self) -> list[str]:
        """A line for each check, for the plan."""
        return [_summary(check) for check in self.chosen()]


def _summary(check: AnyCheck) -> str:
    if isinstance(check, FidelityCheck):
        reference = (check.reference or "the baseline") + (f" in run {check.run}" if check.run else "")
        return f"fidelity: up to {check.positions} positions of {check.file}, against {reference}"
    if isinstance(check, RetrievalCheck) and check.file:
        return f"retrieval: all of the cases in {check.file}"
    if isinstance(check, RetrievalCheck):
        lengths = len(check.lengths) if check.lengths else 3
        return f"retrieval: {lengths * len(check.depths_pct)} cases, up to " + (
            f"{max(check.lengths):,} tokens" if check.lengths else "near the context's limit"
        )
    name, usual = ("json", JSON_CASES) if isinstance(check, JsonCheck) else ("tools", TOOL_CASES)
    if check.file:
        return f"{name}: {f'up to {check.cases}' if check.cases else 'all'} of the cases in {check.file}"
    return f"{name}: {check.cases or usual} generated cases"
