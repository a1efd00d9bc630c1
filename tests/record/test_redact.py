from pathlib import Path

import pytest

from benchproof.record.redact import Redactor


@pytest.fixture
def redactor(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("SOME_API_KEY", "from-the-environment")
    return Redactor(Path("/home/ada/bench"), ["given-secret"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("key given-secret.", "key REDACTED."),
        ("from-the-environment", "REDACTED"),
        ("serve --api-key planted1 --port 1", "serve --api-key REDACTED --port 1"),
        ("Args(api_key='planted1', x=1)", "Args(api_key='REDACTED', x=1)"),
        ("{'api_key': ['planted1']}", "{'api_key': ['REDACTED']}"),
        ('{"hf_token": "planted1"}', '{"hf_token": "REDACTED"}'),
        ("Authorization: Bearer planted1", "Authorization: Bearer REDACTED"),
        ("http://me:planted1@host/v1?token=planted2&a=1", "http://REDACTED@host/v1?token=REDACTED&a=1"),
        ("with hf_" + "a" * 30, "with REDACTED"),
        ("/home/ada/bench/specs /home/ada/.cache /home/adam /x/home/ada", "./specs ~/.cache /home/adam /x/home/ada"),
    ],
)
def test_secrets_and_folders_are_masked(redactor, text, expected):
    assert redactor.text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "max_num_batched_tokens=1638400 tokenizer: a/b-model",
        "api_key_env: OPENAI_API_KEY",
        "api_key=None eos_token='<|im_end|>'",
        "the api_key expired yesterday; unexpected token: bracket",
    ],
)
def test_ordinary_settings_are_left(redactor, text):
    assert redactor.text(text) == text


def test_a_secret_found_by_its_key_is_masked_everywhere_in_the_data(redactor):
    data = {"env": {"HF_TOKEN": "planted1"}, "args": ["--api-key", "planted2"], "error": "planted1 planted2", "n": 1}
    masked = {"env": {"HF_TOKEN": "REDACTED"}, "args": ["--api-key", "REDACTED"], "error": "REDACTED REDACTED", "n": 1}
    assert redactor.data(data) == masked
