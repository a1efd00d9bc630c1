"""One reply in the words of each streamed API, in the shapes that llama.cpp and vLLM give them.

A reply is pauses in seconds, and pieces: `("text", ...)`, `("reasoning", ...)` and `("call", name, arguments)`.
"""

from tests.support.scripted import DONE, delta, event, stream

PROMPT_TOKENS, CACHED_TOKENS = 40, 30


def named(**payload):
    return b"event: %s\n%s" % (payload["type"].encode(), event(**payload))


def chat(index, kind, text, arguments=None):
    if kind != "call":
        return delta(**{"content" if kind == "text" else "reasoning_content": text})
    opening = {"index": index, "id": f"id{index}", "type": "function", "function": {"name": text}}
    pieces = ({"index": index, "function": {"arguments": piece}} for piece in (arguments[:3], arguments[3:]))
    return b"".join(delta(tool_calls=[call]) for call in (opening, *pieces))


def responses(index, kind, text, arguments=None):
    if kind != "call":
        return named(type=f"response.{'output' if kind == 'text' else 'reasoning'}_text.delta", delta=text)
    item = {"type": "function_call", "id": f"fc{index}", "call_id": f"id{index}", "name": text, "arguments": ""}
    return b"".join(
        (
            named(type="response.output_item.added", item=item),
            named(type="response.function_call_arguments.delta", item_id=f"fc{index}", delta=arguments[:3]),
            named(type="response.function_call_arguments.delta", item_id=f"fc{index}", delta=arguments[3:]),
            named(type="response.output_item.done", item=item | {"arguments": arguments}),
        )
    )


def messages(index, kind, text, arguments=None):
    def piece(**fields):
        return named(type="content_block_delta", index=index, delta=fields)

    if kind != "call":
        return piece(type="text_delta", text=text) if kind == "text" else piece(type="thinking_delta", thinking=text)
    block = {"type": "tool_use", "id": f"id{index}", "name": text, "input": {}}
    pieces = (piece(type="input_json_delta", partial_json=part) for part in (arguments[:3], arguments[3:]))
    return named(type="content_block_start", index=index, content_block=block) + b"".join(pieces)


def edges(api, tokens):
    """The events before the first piece, and those after the last."""
    if api == "chat":
        details = {"prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": tokens} | details
        return delta(role="assistant", content=None), delta("stop") + event(choices=[], usage=usage) + DONE
    if api == "responses":
        details = {"input_tokens_details": {"cached_tokens": CACHED_TOKENS}}
        ended = {"status": "completed", "usage": {"input_tokens": PROMPT_TOKENS, "output_tokens": tokens} | details}
        opening = named(type="response.created", response={"status": "in_progress"})
        return opening, named(type="response.completed", response=ended)
    usage = {
        "input_tokens": PROMPT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": 0,
    }
    opening = named(type="message_start", message={"usage": usage}) + named(type="ping")
    opening += named(type="content_block_start", index=0, content_block={"type": "text", "text": ""})
    ending = named(type="message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": tokens})
    return opening, ending + named(type="message_stop")


PIECES = {"chat": chat, "responses": responses, "messages": messages}


def reply(api, *script):
    opening, ending = edges(api, sum(isinstance(one, tuple) for one in script))
    body = (PIECES[api](index, *one) if isinstance(one, tuple) else one for index, one in enumerate(script))
    return stream(opening, *body, ending)


def run(workspace, server, workload, engine=(), expect=0, **keys):
    """One round of a workload with no warm-up, unless the keys say otherwise. Returns what the command printed."""
    usual = {"driver": "openai", "url": server.url, "model": "m", "tokenizer": "words"}
    workloads = {"w": {"warmup": 0} | workload} | keys.pop("others", {})
    workspace.spec(engine=usual | dict(engine), workloads=workloads, **{"rounds": 1} | keys)
    return workspace.cli("run", "r", expect=expect).output
