"""Tells where a failed request was sent, and which key of the spec may be at fault."""

from benchproof.measure.apis.openai import API_PATHS
from benchproof.measure.run.target import Target
from benchproof.record.types import Request


def whereabouts(request: Request, target: Target, api: str) -> str:
    """Words to follow the request's error. A launched server's address is benchproof's own choice, and no clue."""
    engine, words = target.driver.engine, ""
    if engine.url:
        words += f"; sent to {target.endpoints[request.replica or 0].address(API_PATHS[api])}"
    if request.status in (401, 403) and engine.api_key_env:
        words += "; check the key in the variable that `api_key_env` names"
    elif request.status in (401, 403):
        words += "; if it needs a key, set `api_key_env` to the name of a variable that holds it"
    return words
