"""Small result files, in the shapes that other tools write."""

import json

from pytest import approx


def vllm(throughput=500.0, concurrency=8, prompts=16, tokens=(1024, 128), **keys):
    """A summary whose figures agree with one another."""
    duration = prompts * tokens[1] / throughput
    return {
        "date": "20260102-030405",
        "backend": "openai",
        "model_id": "org/tiny",
        "num_prompts": prompts,
        "request_rate": "inf",
        "max_concurrency": concurrency,
        "duration": duration,
        "completed": prompts,
        "total_input_tokens": prompts * tokens[0],
        "total_output_tokens": prompts * tokens[1],
        "request_throughput": prompts / duration,
        "output_throughput": throughput,
        "median_ttft_ms": 50.5,
        "p99_ttft_ms": 80.25,
        "median_tpot_ms": 10.0,
    } | keys


def sglang(concurrency=8, completed=100, throughput=800.0, **keys):
    """A summary of 128 tokens in and 64 out."""
    return {
        "backend": "sglang",
        "dataset_name": "random",
        "request_rate": None,
        "max_concurrency": concurrency,
        "random_input_len": 128,
        "random_output_len": 64,
        "random_range_ratio": 1.0,
        "duration": completed * 64 / throughput,
        "completed": completed,
        "total_input_tokens": completed * 128,
        "total_output_tokens": completed * 64,
        "total_output_tokens_retokenized": completed * 64,
        "output_throughput": throughput,
    } | keys


def save(workspace, name, *objects):
    """One object is a JSON file, and several are JSON Lines."""
    workspace.write(name, "".join(json.dumps(one) + "\n" for one in objects).encode())
    return name


def imported(workspace, *args):
    workspace.cli("import", *args, "--report", "r")
    return workspace.export()


def refusal(workspace, *args):
    """The message of an import that is refused, and leaves nothing behind."""
    message = workspace.cli("import", *args, "--report", "r", expect=2).stderr
    assert not (workspace.root / "runs").exists()
    assert not (workspace.root / "specs" / "r.yml").exists()
    return message


def notes(workspace):
    """What the page says of the newest import."""
    return workspace.runs()[-1].manifest.notes


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) if len(keys) > 1 else row[keys[0]] for row in rows]


def limitation(export, code):
    return next((one["text"] for one in export["limitations"] if one["code"] == code), None)


def settings(export):
    """Those of the first variant."""
    return export["runs"][0]["launches"][0].get("settings", {})


def has(row, **figures):
    """Checks some of a row's figures."""
    assert {name: row[name] for name in figures} == approx(figures)
