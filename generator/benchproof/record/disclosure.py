"""What may be public. A record keeps what a stranger needs to check a number, and the rest only if the spec asks.

The writer applies this to all that it stores. A build applies it again to runs that hold more than their spec allows
today, as older runs do. Nothing here depends on the machine, so that every build gives the same site.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from benchproof.record.quotes import message_before_quote
from benchproof.record.secrets import MASK, plain_name
from benchproof.record.types import BUILTIN, Case, Check, Launch, Request, TextKind
from benchproof.record.variables import is_public_variable

LOG_TAIL = "Its log ends:"  # in a message about a process, the end of its output follows these words
WARM_UP_FAILURE = "warm-up requests failed"  # in a round's note, the first error follows these words
_OUR_CHECKS = ("json", "tools", "retrieval", "fidelity")
_COMMAND_KEYS = ("up", "down")
_NESTED_ENGINES = ("router", "prefill", "decode", "<<")
_OWN_WORDS = ("connect", "timeout", "truncated", "client")  # in these failures the message is the client's alone
_STATUS = re.compile(r"HTTP \d+")


@dataclass(frozen=True)
class Disclosure:
    kinds: frozenset[TextKind] = frozenset()
    shown_names: frozenset[str] = frozenset()  # variables that the spec's `masking.show` makes public, as plain names
    keeps_prompts: bool = False  # the workloads' prompts and replies, which the spec asks for with `store_text`

    @classmethod
    def of(cls, kinds: Iterable[TextKind], shown: Iterable[str], keeps_prompts: bool = False) -> "Disclosure":
        """A spec that stores prompts and replies has no reason to keep them out of errors."""
        implied: list[TextKind] = ["errors"] if keeps_prompts else []
        shown_names = frozenset(plain_name(name.rpartition(".")[2]) for name in shown)
        return cls(frozenset((*kinds, *implied)), shown_names, keeps_prompts)

    def engine(self, keys: Any, hide: Callable[[Any], Any] = lambda _: MASK) -> Any:
        """An engine's keys, as a spec writes them or a launch stores them, with `hide` applied to what is private."""
        if isinstance(keys, list):  # YAML can merge several maps
            return [self.engine(item, hide) for item in keys]
        if not isinstance(keys, dict):
            return keys
        return {key: self._setting(key.lower(), value, hide) for key, value in keys.items()}

    def hides(self, key: str, value: Any) -> bool:
        """Whether an engine's key has a private value, or one inside it."""
        return bool(self.engine({key: value}) != {key: value})

    def launch(self, launch: Launch) -> Launch:
        """The launch without its private values. The caller records their tags."""
        processes = [structs.replace(process, **self.engine({"env": process.env})) for process in launch.processes]
        launch = structs.replace(launch, settings=self.engine(launch.settings), processes=processes)
        if not launch.is_brought_up:
            return launch
        if "commands" not in self.kinds:
            launch = structs.replace(launch, commands=[[MASK] for _ in launch.commands])
        return launch if "command-output" in self.kinds else without_log_tails(launch)

    def error(self, request: Request) -> str | None:
        """A failed request's message, as far as it is known to quote nothing of the request or of a reply.

        That is known only while the request still has its `prompt`.
        """
        if "errors" in self.kinds or request.error is None or request.failure in _OWN_WORDS:
            return request.error
        if request.failure == "stream-error":
            return self.server_words("the server reported an error", request.error, request.prompt, request.text)
        own_words, _, body = request.error.partition(": ")
        if _STATUS.fullmatch(own_words):
            return self.server_words(own_words, body, request.prompt, request.text)
        # What follows these is a reply that could not be read.
        return own_words if request.failure in ("malformed", "empty") else None

    def server_words(self, introduction: str, body: str, prompt: Any, reply: str | None = None) -> str:
        """`introduction`, and what may be public of the error that a server gave for `prompt`."""
        if "errors" in self.kinds or not body:
            return f"{introduction}: {body}" if body else introduction
        if prompt is None:
            return introduction
        message, is_whole = message_before_quote(body, [prompt, reply])
        ending = "" if is_whole else "[the rest may quote the request]"
        return f"{introduction}: {message} {ending}".replace("  ", " ").rstrip(": ")

    def hides_cases(self, check_name: str, file_names: Iterable[str]) -> bool:
        """Only the cases that benchproof itself makes up or ships are public by default."""
        is_ours = check_name in _OUR_CHECKS and all(name.startswith(BUILTIN) for name in file_names)
        return not is_ours and "questions" not in self.kinds

    def check(self, check: Check) -> Check:
        """Of the user's own cases only the verdicts stay, with the hashes by which two variants' cases are paired."""
        if not self.hides_cases(check.suite or check.name, [check.source] if check.source else []):
            return check
        return structs.replace(check, cases=[_verdict_of(case, number) for number, case in enumerate(check.cases, 1)])

    def _setting(self, key: str, value: Any, hide: Callable[[Any], Any]) -> Any:
        if key in _COMMAND_KEYS and "commands" not in self.kinds and value not in (None, "", "null", "~"):
            return hide(value)
        if key == "env" and "variables" not in self.kinds:
            return self._variables(value, hide)
        if key == "matrix" and isinstance(value, dict):
            return {axis: self._axis(axis.lower(), values, hide) for axis, values in value.items()}
        return self.engine(value, hide) if key in _NESTED_ENGINES else value

    def _axis(self, key: str, values: Any, hide: Callable[[Any], Any]) -> Any:
        """A matrix lists a key's values. `--set` reaches one of them by its number, as if in a map."""
        if isinstance(values, dict):
            return {number: self._setting(key, value, hide) for number, value in values.items()}
        return [self._setting(key, value, hide) for value in values] if isinstance(values, list) else values

    def _variables(self, env: Any, hide: Callable[[Any], Any]) -> Any:
        if isinstance(env, list):
            return [self._variables(item, hide) for item in env]
        if not isinstance(env, dict):
            return env if env in (None, "", "null", "~") else hide(env)
        public = {}
        for name, value in env.items():
            if name == "<<":
                public[name] = self._variables(value, hide)
            elif (
                value in (None, "null") or plain_name(name) in self.shown_names or is_public_variable(name, str(value))
            ):
                public[name] = value
            else:
                public[name] = hide(value)
        return public


def log_kind(launch: Launch) -> TextKind | None:
    """The private kind of text that a launch's logs are. None for an engine's own log, which is public."""
    return "command-output" if launch.is_brought_up else None


def without_log_tails(launch: Launch) -> Launch:
    def cut(message: str) -> str:
        return message.partition(LOG_TAIL)[0].rstrip()

    return structs.replace(launch, error=launch.error and cut(launch.error), notes=[*map(cut, launch.notes)])


def _verdict_of(case: Case, number: int) -> Case:
    if case.passed:
        reason = "it passed"
    elif case.cut_off:
        reason = "the reply was cut off at max_tokens"
    elif case.unmarked:
        reason = "it did not mark an answer"
    elif case.reply is not None:
        reason = "it failed"
    else:
        status = _STATUS.match(case.reason)
        reason = f"it got {status[0] if status else 'no answer'}"
    return Case(
        name=f"case {number}",
        passed=case.passed,
        reason=reason,
        reply=None if case.reply is None else MASK,
        cut_off=case.cut_off,
        unmarked=case.unmarked,
        fingerprint=case.fingerprint,
    )
