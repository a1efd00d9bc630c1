"""Replies as hosted APIs and engines give them at their edges. Every token takes 10 ms, whether it is seen or not.

Each is a list of events and pauses, which `stream` sends and `recorded` decodes without waiting.
"""

from benchproof.measure.apis import APIS
from benchproof.measure.client.exchange import Exchange, Job
from tests.support.dialects import named
from tests.support.scripted import DONE, delta, event

TOKEN_S, WORD = 0.01, " word"


def chat(thought=0, summary=0, answer=60, ending="stop", is_counted=True):
    details = {"completion_tokens_details": {"reasoning_tokens": thought}} if is_counted else {}
    return [
        thought * TOKEN_S,
        *[delta(reasoning_details=[{"type": "reasoning.summary", "summary": WORD}]), TOKEN_S] * summary,
        *[delta(reasoning_details=[{"type": "reasoning.encrypted", "data": "abc"}])] * bool(thought),
        *[TOKEN_S, delta(content=WORD)] * answer,
        delta(ending),
        event(choices=[], usage={"prompt_tokens": 20, "completion_tokens": thought + answer} | details),
        DONE,
    ]


def responses(thought=0, summary=0, answer=60, ending="completed", is_counted=True):
    usage = {"input_tokens": 20, "output_tokens": thought + answer}
    usage |= {"output_tokens_details": {"reasoning_tokens": thought}} if is_counted else {}
    item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    return [
        thought * TOKEN_S,
        *[named(type="response.reasoning_summary_text.delta", delta=WORD), TOKEN_S] * summary,
        *[named(type="response.output_item.done", item=item)] * bool(thought),
        *[TOKEN_S, named(type="response.output_text.delta", delta=WORD)] * answer,
        named(type="response.completed", response={"status": ending, "usage": usage, "model": "served"}),
    ]


def messages(thought=0, summary=0, answer=60, ending="end_turn", is_counted=True):
    def piece(index, **fields):
        return named(type="content_block_delta", index=index, delta=fields)

    thinking = [
        named(type="content_block_start", index=0, content_block={"type": "thinking", "thinking": "", "signature": ""}),
        thought * TOKEN_S,
        *[piece(0, type="thinking_delta", thinking=WORD), TOKEN_S] * summary,
        piece(0, type="signature_delta", signature="abc"),
    ]
    usage = {"output_tokens": thought + answer}
    usage |= {"output_tokens_details": {"thinking_tokens": thought}} if is_counted else {}
    return [
        named(type="message_start", message={"model": "served", "usage": {"input_tokens": 20, "output_tokens": 1}}),
        *(thinking if thought else ()),
        *[TOKEN_S, piece(1, type="text_delta", text=WORD)] * answer,
        named(type="message_delta", delta={"stop_reason": ending}, usage=usage),
        named(type="message_stop"),
    ]


REPLIES = {"chat": chat, "responses": responses, "messages": messages}


def recorded(api, parts, max_tokens=1000, keep_events=True):
    """The record of a request whose reply came exactly on time."""
    exchange, now_ns = Exchange(Job("", b"", max_tokens, APIS[api].reply), 0, print), 0
    for part in parts:
        if isinstance(part, bytes):
            exchange.raw += [now_ns, part]
        else:
            now_ns += round(part * 1e9)
    exchange.status, exchange.whole, exchange.read_ns, exchange.end_ns = 200, True, now_ns, now_ns
    return exchange.record(0, keep_text=True, keep_events=keep_events)
