"""A server that is ready for load."""

from dataclasses import dataclass, field
from functools import cached_property

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.errors import InputError
from benchproof.measure.prompts.tokenizer import Tokenizer, tokenizer_for
from benchproof.record.quotes import SentTexts
from benchproof.record.types import Request


@dataclass
class Target:
    deployment: Deployment  # one that has been started
    seen: set[str] = field(default_factory=set)  # the hashes of the prompts that it has been sent
    private_texts: SentTexts = field(default_factory=SentTexts)  # the user's prompts, which its log may not show
    salt: str | None = None  # for its workloads' prompts, if its cache may hold them

    @property
    def driver(self) -> Driver:
        return self.deployment.driver

    @property
    def endpoints(self) -> list[Endpoint]:
        return self.deployment.endpoints

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        try:
            return tokenizer_for(self.driver, self.deployment.root)
        except InputError:
            return None

    def count_tokens(self, text: str) -> int | None:
        return self.tokenizer.count(text) if self.tokenizer else None

    def whereabouts(self, request: Request, path: str) -> str:
        """Words to follow a failed request's error: where it was sent, and which key of the spec may be at fault."""
        endpoint = self.endpoints[request.replica]
        # Any other address is benchproof's own choice, and no clue.
        sent_to = f"sent to {endpoint.address(path)}" if self.driver.engine.urls else None
        return "".join(f"; {words}" for words in (sent_to, self._advice(request, endpoint)) if words)

    def _advice(self, request: Request, endpoint: Endpoint) -> str | None:
        engine, error = self.driver.engine, request.error or ""
        if request.status in (401, 403) and engine.api_key_env:
            return "check the key in the variable that `api_key_env` names"
        if request.status in (401, 403) and engine.secrets():
            return "check the login, or the key in its address"
        if request.status in (401, 403):
            return "if it needs a key, set `api_key_env` to the name of a variable that holds it"
        if request.status == 400 and "max_completion_tokens" in error and not engine.max_tokens_field:
            return "set `max_tokens_field: max_completion_tokens`"
        if request.status == 400 and "temperature" in error:
            return "if the model takes no `temperature`, remove that key from the workload"
        if request.status in range(300, 400):
            return "redirects are not followed, as the detour would be timed: give the final address as `url`"
        if request.status in (404, 405) and endpoint.prefix and endpoint.base is endpoint.exact is None:
            return "if `url` is the whole address, set `exact_url: true`"
        if request.failure == "connect" and "CERTIFICATE_VERIFY_FAILED" in error:
            return "if a private authority signed it, give that authority's certificate as `ca_file`"
        if request.failure == "client" and "open files" in error.lower():
            return "raise the limit (`ulimit -n`), or cap the load with `max_concurrency`"
        return endpoint.unused_proxy if request.failure == "connect" and engine.urls else None
