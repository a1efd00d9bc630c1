from pathlib import Path

import pytest

from benchproof.record.masking import Masker
from benchproof.record.tags import same_value
from benchproof.record.types import Launch


@pytest.fixture
def masker(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("SOME_API_KEY", "from-the-environment")
    return Masker(Path("/home/ada/bench"), ["given-secret"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("key given-secret.", "key REDACTED."),
        ("from-the-environment", "REDACTED"),
        ("serve --api-key planted1 --port 1", "serve --api-key REDACTED --port 1"),
        ("Args(api_key='planted1', x=1)", "Args(api_key='REDACTED', x=1)"),
        ("{'api_key': ['planted1']}", "{'api_key': ['REDACTED']}"),
        (
            "{'api_key': ['planted1', 'planted2'], 'x': ['kept']}",
            "{'api_key': ['REDACTED', 'REDACTED'], 'x': ['kept']}",
        ),
        ("['--api-key', 'planted1', '--port', '1']", "['--api-key', 'REDACTED', '--port', '1']"),
        ("redis://:p@ss@host:6379/0", "redis://REDACTED@host:6379/0"),
        ("OPENAI_KEY_PROD=plain-words DB_PWD=123456", "OPENAI_KEY_PROD=REDACTED DB_PWD=REDACTED"),
        (r'"{\"accessKey\": \"planted1\"}"', r'"{\"accessKey\": \"REDACTED\"}"'),
        ("AccountName=me;AccountKey=abc+/de==;Suffix=x", "AccountName=me;AccountKey=REDACTED;Suffix=x"),
        ("routing_key=Zk3v9QxT7bLm2Rw8", "routing_key=REDACTED"),
        ("password=planted1, and then planted1.", "password=REDACTED, and then REDACTED."),
        ('{"hf_token": "planted1"}', '{"hf_token": "REDACTED"}'),
        ("Authorization: Bearer planted1", "Authorization: Bearer REDACTED"),
        ("http://me:planted1@host/v1?token=planted2&a=1", "http://REDACTED@host/v1?token=REDACTED&a=1"),
        ("with hf_" + "a" * 30, "with REDACTED"),
        ("/home/ada/bench/specs /home/ada/.cache /home/adam /x/home/ada", "./specs ~/.cache /home/adam /x/home/ada"),
    ],
)
def test_secrets_and_folders_are_masked(masker, text, expected):
    assert masker.text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "max_num_batched_tokens=1638400 tokenizer: a/b-model",
        "api_key_env: OPENAI_API_KEY",
        "api_key=None eos_token='<|im_end|>'",
        "CACHE_KEY=20261225 MAX_PREFILL_TOKEN=131072 --routing-key session",
        "config_key: dsr1-fp8-mi355x-sglang model_key=Qwen3-30B-A3B-Instruct-2507 hardware_key=h200_vllm",
        "the api_key expired yesterday; unexpected token: bracket",
    ],
)
def test_ordinary_settings_are_left(masker, text):
    assert masker.text(text) == text


def test_a_setting_is_masked_by_its_own_name_and_only_free_text_by_value(masker):
    settings = {
        "env": {"HF_TOKEN": "planted1", "FI_MODE": "given-secret"},
        "args": ["--api-key", "planted2", "-n", "1"],
    }
    launch = Launch(id="given-secret", variant="given-secret", mode="launched", settings=settings, error="given-secret")
    masked = masker.record(launch)
    assert masked.settings == {
        "env": {"HF_TOKEN": "REDACTED", "FI_MODE": "given-secret"},
        "args": ["--api-key", "REDACTED", "-n", "1"],
    }
    assert (masked.id, masked.variant, masked.error) == ("given-secret", "given-secret", "REDACTED")
    assert list(masked.masked) == ["env.HF_TOKEN", "args"]


def test_tags_tell_equal_values_only_under_one_key(monkeypatch, tmp_path):
    def tag(value):
        return Masker(tmp_path).fields({"password": value})["password"]

    here = tag("hunter22")
    assert (same_value(here, tag("hunter22")), same_value(here, tag("hunter23"))) == (True, False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    elsewhere = tag("hunter22")
    assert (same_value(here, elsewhere), here[8:] == elsewhere[8:]) == (None, False)
    assert (tmp_path / "benchproof/masking.key").stat().st_mode & 0o077 == 0


def test_with_nowhere_to_keep_a_key_values_are_still_told_apart(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    a, again, b = Masker(tmp_path).fields({"a_pwd": "first", "b_pwd": "first", "c_pwd": "second"}).values()
    assert a == again != b


def test_a_log_with_more_secrets_than_are_searched_for_keeps_none(masker):
    secrets = [f"Zk3v9QxT{number}bLm2Rw8" for number in range(3000)]
    assert set(masker.knowing(secrets).text(" ".join(secrets)).split()) == {"REDACTED"}
