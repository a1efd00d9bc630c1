"""The retrieval check: a secret is hidden at several depths in texts of several lengths, and asked for."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from benchproof.measure.checks.asking import Answer, Asker, NoAnswer, Unsupported
from benchproof.measure.checks.check import ByRule, CaseCheck, Question, case_name
from benchproof.measure.checks.words import FILLER
from benchproof.measure.prompts.dataset import own_prompt
from benchproof.measure.prompts.entries import require_text
from benchproof.scoring.rules import Verdict
from benchproof.spec.checks import RetrievalKeys

_SHARES = (0.25, 0.5, 0.98)  # of the context, less the reply
_TEMPLATE_TOKENS = 64  # allowed for a chat template, where only a tokenizer counts
_SECRETS = (100_000, 999_999)


class _Model(msgspec.Struct):
    id: Any = None
    max_model_len: int | None = None  # vLLM and SGLang
    meta: dict[str, Any] | None = None  # llama.cpp's holds n_ctx


class _Models(msgspec.Struct):
    data: list[_Model]


class Retrieval(CaseCheck[RetrievalKeys]):
    Keys = RetrievalKeys

    def prepare(self) -> None:
        cases = self.read_file(self.keys.file, _read_case) if self.keys.file else []
        self._from_file = [replace(case, name=case.name or f"case {n}") for n, case in enumerate(cases, 1)]

    def summary(self) -> str:
        keys = self.keys
        if keys.file:
            return f"all of the cases in {keys.file}"
        longest = f"{max(keys.lengths):,} tokens" if keys.lengths else "near the context's limit"
        return f"{len(keys.lengths or _SHARES) * len(keys.depths_pct)} cases, up to {longest}"

    def questions(self, asker: Asker) -> list[Question]:
        return [replace(question, fields=self._fields(asker)) for question in self._questions(asker)]

    def _fields(self, asker: Asker) -> dict[str, Any]:
        """A model that reasons would spend a short reply on that, and a long one has no room beside the text."""
        return asker.no_reasoning_fields if self.keys.max_tokens <= RetrievalKeys().max_tokens else {}

    def _questions(self, asker: Asker) -> list[Question]:
        if self._from_file:
            return self._from_file
        keys, limit = self.keys, _context_limit(asker)
        if not keys.lengths and not limit:
            raise Unsupported("the context's limit is unknown. Set the engine's `max_model_len`, or `lengths`.")
        lengths = keys.lengths or [int(share * ((limit or 0) - keys.max_tokens)) for share in _SHARES]
        empty, per_sentence = _token_costs(asker, self._fields(asker))
        if min(lengths) < empty:
            raise Unsupported(f"{max(0, min(lengths))} tokens can't hold the question, which takes {empty}.")
        listed = ", ".join(f"{length:,}" for length in lengths)
        self._sizes = f"Prompts of about {listed} tokens{f', in a context of {limit:,}' if limit else ''}."
        return [
            self._question(length, depth, int((length - empty) / per_sentence))
            for length in lengths
            for depth in keys.depths_pct
        ]

    def notes(self, asker: Asker, answers: list[Answer]) -> list[str]:
        asked = ["The model was asked not to reason, if it does."] if self._fields(asker) else []
        if self._from_file:
            return [f"{self.origin} A reply passes if it contains the answer.", *asked]
        return [self._sizes, "One number in repetitive text is the easiest test of a long context.", *asked]

    def _question(self, length: int, depth_pct: int, sentences: int) -> Question:
        random = self.random(length, depth_pct)
        secret = random.between(*_SECRETS)
        # Each pass uses every sentence once, so the length is known; its order is new, so no cache holds it.
        filler = [sentence for _ in range(0, sentences, len(FILLER)) for sentence in random.shuffled(FILLER)]
        prompt = _prompt(filler[:sentences], depth_pct, secret)
        return Question(f"length {length}, depth {depth_pct}%", prompt, _WithLength.of("hidden-number", answer=secret))


def _prompt(filler: list[str], depth_pct: int, secret: int) -> str:
    place = round(len(filler) * depth_pct / 100)
    text = " ".join([*filler[:place], f"The secret number is {secret}.", *filler[place:]])
    return f"Read this text.\n\n{text}\n\nWhat is the secret number? Answer with the number alone."


class _WithLength(ByRule):
    """Its reason says how long the prompt really was."""

    def __call__(self, answer: Answer) -> Verdict:
        passed, why = super().__call__(answer)
        counted = f"; the server counted {answer.prompt_tokens:,} prompt tokens" if answer.prompt_tokens else ""
        return passed, why + counted


def _read_case(fields: dict[str, Any]) -> Question:
    require_text(fields)
    answer = fields.get("answer")
    if type(answer) not in (str, int) or not str(answer).strip():
        raise ValueError("`answer` must be the text that a right reply contains")
    return Question(case_name(fields) or "", own_prompt(fields), ByRule.of("contains", answer=str(answer).strip()))


def _context_limit(asker: Asker) -> int | None:
    """The spec's word, else the server's."""
    driver = asker.target.driver
    if driver.engine.max_model_len:
        return driver.engine.max_model_len
    with suppress(NoAnswer):
        models = asker.get("/v1/models", _Models).data
        for model in models if len(models) == 1 else (m for m in models if m.id == driver.served_model):
            limit = model.max_model_len or (model.meta or {}).get("n_ctx")
            return limit if isinstance(limit, int) and limit > 0 else None
    return None


def _token_costs(asker: Asker, fields: dict[str, Any]) -> tuple[int, float]:
    """The tokens of a prompt with no filler, and of one sentence: as the server counts, else as a tokenizer does."""
    prompts = [_prompt(list(filler), 0, _SECRETS[0]) for filler in ((), FILLER)]
    try:
        # Several tokens, as a reply that ends inside a character is an error on some servers.
        empty, full = (asker.chat(prompt, 4, **fields).prompt_tokens or 0 for prompt in prompts)
    except NoAnswer as error:
        raise Unsupported(f"a short prompt got no answer: {error}") from None
    if full <= empty:
        if (tokenizer := asker.target.tokenizer) is None:
            raise Unsupported("the server counts no prompt tokens, and no tokenizer is known. Set `tokenizer`.")
        empty, full = (tokenizer.count(prompt) + _TEMPLATE_TOKENS for prompt in prompts)
    return empty, (full - empty) / len(FILLER)
