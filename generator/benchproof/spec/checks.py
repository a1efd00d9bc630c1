"""The spec's keys for quality checks, which run once for each variant."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType, to_builtins

from benchproof.spec.fields import Count, Counts, Name, Positive, Section, Whole, doc

BUILT_IN = ("json", "tools", "retrieval", "fidelity", "answers", "lm_eval")
JSON_CASES = 24
TOOL_CASES = 8

Cases = Annotated[int, Meta(ge=1, le=100_000)]
AnswerKind = Literal["number", "choice", "text"]
Concurrency = Annotated[int, Meta(ge=1, le=1024), doc("Requests at once. More than 1 can change replies.")]
Depths = Annotated[
    tuple[Annotated[int, Meta(ge=0, le=100)], ...], Meta(min_length=1, extra_json_schema={"uniqueItems": True})
]


class CaseKeys(Section, frozen=True, kw_only=True):
    """What every pass-or-fail check takes. A check with more keys has a subclass."""

    max_tokens: Annotated[Count, doc("The most tokens in a reply.")] = 512


class JsonKeys(CaseKeys, frozen=True, kw_only=True):
    cases: Annotated[Cases | None, doc(f"How many cases. Default: {JSON_CASES}, or all of `file`.")] = None
    file: Annotated[str | None, doc("Your own cases: JSONL with `prompt` or `messages`, and `schema`.")] = None
    constrain: Annotated[bool, doc("Send each schema as `response_format`, for the engine to enforce.")] = True


class ToolKeys(CaseKeys, frozen=True, kw_only=True):
    cases: Annotated[Cases | None, doc(f"How many cases. Default: {TOOL_CASES}, or all of `file`.")] = None
    file: Annotated[str | None, doc("Your own cases: JSONL with `prompt` or `messages`, `tools` and `call`.")] = None
    required: Annotated[bool, doc("Send `tool_choice: required`, so that the engine forces some call.")] = False


class RetrievalKeys(CaseKeys, frozen=True, kw_only=True):
    file: Annotated[str | None, doc("Your own cases: JSONL with `prompt` or `messages`, and `answer`.")] = None
    lengths: Annotated[
        Counts | None, doc("Prompt lengths in tokens. Default: a quarter, half and 98% of what the context allows.")
    ] = None
    depths_pct: Annotated[Depths, doc("How far into the text the number is hidden.")] = (10, 50, 90)
    max_tokens: Annotated[Count, doc("The most tokens in a reply.")] = 64


class FidelityKeys(Section, frozen=True, kw_only=True):
    reference: Annotated[Name | None, doc("The variant to compare with. Default: the baseline.")] = None
    run: Annotated[Name | None, doc("Take the reference's scores from this earlier run of the report.")] = None
    file: Annotated[str, doc("The text to score: JSONL with `text` or `prompt`.")] = "builtin:passages"
    positions: Annotated[Cases, doc("The most positions to score, shared among the passages.")] = 512


class AnswerKeys(CaseKeys, frozen=True, kw_only=True):
    file: Annotated[str, doc("Your questions: JSONL with `question`, `prompt` or `messages`, and `answer`.")]
    cases: Annotated[Cases | None, doc("Ask only this many questions, from the top of the file. Default: all.")] = None
    kind: Annotated[
        AnswerKind | None, doc("How answers are compared. Default: judged from each question's right answer.")
    ] = None
    instruction: Annotated[
        str | None,
        doc(
            "Text to add after each question. A request for a final answer follows it, unless the text already "
            "asks for a marked answer."
        ),
    ] = None
    concurrency: Concurrency = 1
    max_tokens: Annotated[Count, doc("The most tokens in a reply. One that is cut off fails.")] = 2048


class LmEvalKeys(Section, frozen=True, kw_only=True):
    tasks: Annotated[Annotated[list[Name], Meta(min_length=1)], doc("lm-eval's tasks or groups, by name.")]
    include_path: Annotated[str | None, doc("A folder of the project with your own task files.")] = None
    limit: Annotated[Cases | None, doc("Ask only this many of each task's cases.")] = None
    num_fewshot: Annotated[Whole | None, doc("Examples before each question. Default: the task's own.")] = None
    api: Annotated[
        Literal["chat", "completions", "logprobs"],
        doc("`logprobs` is `completions` with the variant's tokenizer, for tasks that rank choices by likelihood."),
    ] = "chat"
    add_bos_token: Annotated[bool, doc("With `logprobs`, add the tokenizer's BOS token, if it has one.")] = True
    max_tokens: Annotated[Count | None, doc("The most tokens in a reply. Default: the task's own, else 256.")] = None
    concurrency: Concurrency = 1
    executable: Annotated[str | None, doc("The `lm_eval` of another environment, in place of the extra.")] = None


class Checks(Section, frozen=True, kw_only=True):
    """A check that is named with nothing after it runs with its defaults."""

    json: Annotated[JsonKeys | UnsetType | None, doc("Replies parse as JSON and satisfy their schema.")] = UNSET
    tools: Annotated[ToolKeys | UnsetType | None, doc("The right tool is called, with the right arguments.")] = UNSET
    retrieval: Annotated[
        RetrievalKeys | UnsetType | None, doc("The model finds a number that is hidden in a long text.")
    ] = UNSET
    fidelity: Annotated[
        FidelityKeys | UnsetType | None, doc("KL divergence and top-1 agreement against a reference.")
    ] = UNSET
    answers: Annotated[AnswerKeys | UnsetType, doc("Your own questions, scored by the marked answer.")] = UNSET
    lm_eval: Annotated[LmEvalKeys | UnsetType, doc("Tasks of lm-evaluation-harness. It needs that extra.")] = UNSET
    extra_body: Annotated[
        dict[str, Any], doc("Further fields for every check's requests but fidelity's. A null removes a field.")
    ] = {}
    timeout_s: Annotated[Positive, doc("The longest that one request of a check may take.")] = 600
    added: dict[str, dict[str, Any]] = {}  # other packages' checks, which stand beside these in the file

    def chosen(self) -> dict[str, dict[str, Any]]:
        """Each check that is named, with its keys as they were given."""
        own = {name: getattr(self, name) for name in BUILT_IN if getattr(self, name) is not UNSET}
        return {name: to_builtins(keys) or {} for name, keys in own.items()} | self.added
