"""Workloads that bring a very small model to call a tool and to reason."""

import json

CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Paris"}}\n</tool_call>'
_CITY = {"type": "object", "properties": {"city": {"type": "string", "enum": ["Paris"]}}, "required": ["city"]}
# It does not choose to call a tool, but it can copy a call.
TASK = json.dumps(
    {
        "prompt": f"Repeat this exactly, and write nothing else:\n{CALL}",
        "tools": [{"type": "function", "function": {"name": "weather", "parameters": _CITY}}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
    }
)
ONE = {"requests": 1, "warmup": 0, "temperature": 0}
AGENT = ONE | {"dataset": "task.jsonl", "turns": 2, "output_tokens": 40, "tool_result_tokens": 50}
STREAMED = ("chat", "responses", "messages")
# ChatML that opens the reasoning itself.
THINKING_TEMPLATE = """\
{%- for message in messages -%}
<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif -%}
{{ message.content }}<|im_end|>
{% endfor -%}
{%- if add_generation_prompt -%}
<|im_start|>assistant
<think>
{%- endif -%}
"""
