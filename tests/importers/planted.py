"""A folder of each kind of file that can be imported, with a fresh random word in each place that is private.

Each function takes `word`, which gives the next one, and returns the files by their names.
"""

import gzip
import io
import json

import yaml
from openpyxl.comments import Comment

from tests.importers import results
from tests.importers.formats import test_aiperf_server as aiperf_server_files
from tests.importers.formats import test_evalscope as evalscope_files
from tests.importers.formats import test_formats as other_files
from tests.importers.formats import test_genai_bench as genai_bench_files
from tests.importers.formats import test_genai_perf as genai_perf_files
from tests.importers.formats import test_inference_perf as inference_perf_files
from tests.importers.formats import test_inferencex as inferencex_files
from tests.importers.formats import test_llama_benchy as llama_benchy_files
from tests.importers.formats import test_llama_tables as llama_files
from tests.importers.formats import test_llm_d as llm_d_files
from tests.importers.formats import test_llm_inference_bench as llm_inference_bench_files
from tests.importers.formats import test_llmperf as llmperf_files
from tests.importers.formats import test_lm_eval as lm_eval_files
from tests.importers.formats import test_trtllm_bench as trtllm_files
from tests.importers.parsing.tables.test_workbook import book

KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


def home(word):
    return f"/home/{word()}/models/tiny"


def strewn(value, word):
    """With a key that no importer knows in every object."""
    if isinstance(value, dict):
        return {key: strewn(item, word) for key, item in value.items()} | {word(): {word(): [word()]}}
    return [strewn(item, word) for item in value] if isinstance(value, list) else value


def lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


def logged(text, word):
    """As in a terminal, among other output."""
    return f"{word()}@{word()}:{home(word)}$ ./bench {word()}\n{text}Saved to {home(word)}\n"


def details(word):
    return {
        "ttfts": [0.1, 0, 0],
        "itls": [[0.02], [], []],
        "input_lens": [9, 9, 9],
        "output_lens": [2, 0, 0],
        "generated_texts": [word(), "", ""],
        "errors": ["", f"Bad Request: {word()}", f"Traceback:\n  {home(word)}\nTimeoutError: {word()}"],
    }


@kind
def vllm(word):
    paths = {"model_id": home(word), "tokenizer_id": f"C:\\Users\\{word()} {word()}\\tiny"}
    of_fork = {"prompts": [word(), word(), word()], "seen": [word(), word(), word()], "system_prompt": word()}
    metadata = {"notes": word(), "author": word(), "env": {"HOOK": word(), "NCCL_DEBUG": "INFO"}, "up": word()}
    return {"a.json": f"// {word()}\n" + lines(results.vllm(prompts=3) | details(word) | paths | of_fork | metadata)}


@kind
def vllm_as_yaml_and_packed(word):
    result = results.vllm(1e-5, prompts=3, model_id=f"/Users/{word()}/tiny") | details(word)
    text = f"# {word()}\n{yaml.safe_dump(result)}---\n{yaml.safe_dump(results.vllm(prompts=3))}# {word()}\n"
    return {"a.yaml.gz": gzip.compress(text.encode())}


@kind
def sglang(word):
    server = {"model_path": home(word), "download_dir": home(word), "host": word(), "internal_states": [word()]}
    return {"a.jsonl": lines(results.sglang(completed=1, server_info=strewn(server, word)) | details(word))}


@kind
def console(word):
    text = (
        f"Namespace(model='{home(word)}', num_prompts=4, result_dir='{word()}', header='{word()}')\n"
        f"INFO {word()} Maximum request concurrency: 4\n============ Serving Benchmark Result ============\n"
        f"Successful requests: 4\nWARNING {word()}\n[{word()}] Benchmark duration (s): 2.00\nReply: {word()}\n"
        f"Output token throughput (tok/s): 200.00\n{'=' * 50}\n"
    )
    return {"a.log": logged(text, word)}


@kind
def console_table(word):
    return {"a.csv": f"Successful requests,Benchmark duration (s),Total generated tokens,Notes\n4,2.00,400,{word()}\n"}


@kind
def aiperf(word):
    failed = other_files.aiperf_record(0, 200) | {"error": {"code": 400, "type": word(), "message": word()}}
    as_text = other_files.aiperf_record(0, 200) | {"error": word()}
    records = [other_files.aiperf_record(0, 100), failed, as_text]
    return {
        "profile_export_aiperf.json": lines(strewn(other_files.AIPERF, word) | other_files.AIPERF_CONFIG),
        "profile_export_aiperf.csv": f"{other_files.AIPERF_CSV}\nEndpoint,GPU,Metric,avg\n{word()},{word()},Power,9\n",
        "profile_export.jsonl": lines(*strewn(records, word)),
    }


@kind
def aiperf_server(word):
    server = aiperf_server_files.of_vllm()
    server["metrics"]["vllm:num_preemptions"]["series"][0] |= {"endpoint_url": word(), "labels": {"pod": word()}}
    return {
        "profile_export_aiperf.json": lines(aiperf_server_files.summary()),
        "server.json": lines(strewn(server, word)),
    }


@kind
def printed_by_other_tools(word):
    block = other_files.BLOCK.format("", 4)
    return {
        "a.txt": logged(f"ollama run a:8b '{word()}'\n### {word()}\n{word()}\neval rate: 40.00 tokens/s\n", word),
        "b.txt": logged("MLPerf Results Summary\nScenario : Offline\nTokens per second: 90\nResult is : VALID\n", word),
        "c.txt": logged("Throughput: 2.00 requests/s, 4000.00 total tokens/s, 2000.00 output tokens/s\n", word),
        "d.json": lines({"stdout": logged(block, word)}),
    }


@kind
def llm_d(word):
    return {"a.yaml": yaml.safe_dump(llm_d_files.report() | {"run": {"user": word(), "description": word()}})}


@kind
def own_export(word):
    rounds = [{"variant": "a", "concurrency": 1, "output_tok_s": 90.5}]
    return {"a.json": lines({"report": word(), "cells": [], "rounds": rounds, "limitations": [{"text": word()}]})}


@kind
def guidellm(word):
    sent = {"prompt_tokens": 9, "output_tokens": 2, "request_latency": 0.2, "time_to_first_token_ms": 100}
    requests = {
        "successful": [sent | {"request_args": word(), "output": word()}],
        "errored": [{"info": {"error": word()}}, {"info": {"error": {"detail": word()}}}],
    }
    totals = {"successful": 1, "errored": 2, "total": 3}
    whole = {"type_": "generative_benchmark", "duration": 1.0, "request_totals": totals, "requests": requests}
    sampled = whole | {"request_totals": totals | {"successful": 5, "total": 7}}
    return {"a.json": lines(strewn({"benchmarks": [whole, sampled], "args": {"model": home(word)}}, word))}


@kind
def genai_perf(word):
    return {
        "a_genai_perf.json": lines(strewn(genai_perf_files.EXPORT, word)),
        "a_genai_perf.csv": f"{genai_perf_files.TABLE}{word()},1\n",
        "inputs.json": lines({"data": [word()]}),
        "a.json": lines({"experiments": [word()], "service_kind": word()}),
    }


@kind
def genai_bench(word):
    requests = [*genai_bench_files.REQUESTS[:2], {"error_code": 503, "error_message": word()}]
    return {
        "run.json": lines(strewn(genai_bench_files.run(requests), word)),
        "experiment_metadata.json": lines(genai_bench_files.METADATA | {"cmd": word(), "dataset_path": home(word)}),
    }


@kind
def llmperf(word):
    responses = [*llmperf_files.RESPONSES[:2], llmperf_files.RESPONSES[2] | {"error_msg": word()}]
    return {
        "a_summary.json": lines(llmperf_files.SUMMARY | {"name": word(), "model": home(word)}),
        "a_individual_responses.json": lines(strewn(responses, word)),
    }


@kind
def inference_perf(word):
    return {
        "stage_0_lifecycle_metrics.json": lines(strewn(inference_perf_files.report(concurrency=2), word)),
        "per_request_lifecycle_metrics.json": lines([{"request": word(), "response": word()}]),
        "config.yaml": yaml.safe_dump(strewn(inference_perf_files.CONFIG, word)),
    }


@kind
def evalscope(word):
    return {
        "benchmark_summary.json": lines(strewn(evalscope_files.LATEST, word)),
        "benchmark_percentile.json": lines(strewn(evalscope_files.IN_MS, word)),
        "benchmark_args.json": lines(evalscope_files.ARGUMENTS | {"outputs_dir": word(), "prompt": word()}),
        "benchmark.log": f"2026 - evalscope - {word()}\n",
    }


@kind
def llm_inference_bench(word):
    report = {"metadata": {"model": home(word)}, "results": [llm_inference_bench_files.cell(1, 50.0)]}
    return {"a.json": lines(strewn(report | {"summary_table": word()}, word))}


@kind
def llama_benchy(word):
    header, *rows = llama_benchy_files.CSV.splitlines()
    return {
        "a.json": lines(strewn(llama_benchy_files.report([40.0, 50.0, 60.0, 70.0], [50.0] * 4), word)),
        "b.txt": logged(llama_benchy_files.TABLE.replace("4.00 ± 0.10", word()), word),
        "c.csv": f"{header},{word()}\n" + "".join(f"{row},{word()}\n" for row in rows),
    }


@kind
def trtllm_bench(word):
    printed = trtllm_files.PRINTED.format(tp=2).replace("Quantization", f"Model Path: {word()}\nQuantization")
    return {"a.txt": logged(printed, word), "b.json": lines(strewn(trtllm_files.SAVED, word))}


@kind
def inferencex(word):
    header = inferencex_files.HEADER.format("s").rstrip()
    row = "m,1024,1024,h200,vllm,8,4,2026-01-02,100,50,0.1,0.01,false,0,0"
    job = {"hw": "h200", "conc": 4, "tp": 8, "tput_per_gpu": 90.5, "model": home(word), "job_id": word()}
    return {"a.csv": f"# {word()}\n{header},{word()}\n{row},{word()}\n", "b.json": lines(job)}


@kind
def llama_bench(word):
    test = {"n_prompt": 512, "n_gen": 0, "avg_ts": 90.5, "model_filename": home(word), "stddev_ts": word()}
    return {
        "a.json": lines([test]),
        "b.txt": logged(llama_files.BENCH.format(1, 7).replace("a log line", word()).replace("VMM", word()), word),
        "c.md": f"# {word()}\n\n" + llama_files.BATCHED.replace("main", word()),
    }


@kind
def lm_eval(word):
    def sample(number):
        texts = {"doc": {word(): word()}, "target": word(), "arguments": [word()], "filtered_resps": [word()]}
        scores = {"exact_match": float(number), "bleu": [word(), word()]}
        return lm_eval_files.sample(number, scores) | texts | {"resps": [[word()]], "doc_hash": word()}

    user = word()
    scores = {
        "results": {"quiz": {"exact_match,none": 0.5}},
        "n-shot": {"quiz": 0},
        "n-samples": {"quiz": {"original": 2, "effective": 2}},
        "model_name": f"/home/{user}/tiny",
        "configs": {"quiz": {"description": word()}},
        "pretty_env_info": word(),
    }
    folder = f"__home__{user}__tiny"
    return {f"{folder}/results.json": lines(scores), f"{folder}/samples_quiz.jsonl": lines(sample(0), sample(1))}


@kind
def table(word):
    header = "variant;output_tok_s;ttft_p50_ms;model;notes;prompt;error;env.HOOK;Author;launch"
    cells = ";".join((home(word), *(word() for _ in range(6))))
    rows = f"a;1,234;7;{cells}\n# {word()}\nAverage ({word()});1,234;7;;;;;;;\n"
    return {"a.csv": f"{word()}\n{header}\n{rows}{word()}\n\n{word()};{word()}\n{word()};3,5\n"}


@kind
def markdown(word):
    def speeds(title):
        rows = f"| a\\|\\*b\\* | 100 | {word()} |\n<!-- {word()} -->\n| c | 200 | {word()} |\n"
        return f"## {title}\n\n{word()}\n\n| variant | output_tok_s | comment |\n|-|-|-|\n{rows}\n"

    prices = f"## {word()}\n\n| {word()} | {word()} |\n|-|-|\n| {word()} | 3 |\n"
    return {"a.md": f"# {word()}\n\nBy {word()}.\n\n{speeds('H100')}{speeds('H200')}{prices}"}


@kind
def workbook(word):
    header = ["variant", "concurrency", "output_tok_s", "notes", word()]
    rows = [[word()], header, ["-O3", 1, 100, word(), word()], [word(), 1, 5], [], [word()]]
    made = book(**{word(): rows, word(): [header, [word(), 1, 9]], word(): [[word(), word()], [word(), 3.5]]})
    made.worksheets[1].sheet_state = "veryHidden"
    made.active.row_dimensions[4].hidden = made.active.column_dimensions["E"].hidden = True
    made.active["C3"].comment = Comment(word(), word())
    made.active["A3"].hyperlink = f"https://{word()}.example"
    made.properties.creator, made.properties.title = word(), word()
    made.save(data := io.BytesIO())
    return {"a.xlsx": data.getvalue()}


@kind
def mapped_table(word):
    model = home(word)
    rows = [("ours", 0.1, 0.3, ""), ("ours", 0, 0, f"{word()} timed out"), (word(), 0.2, 0.4, word())]
    text = "".join(f"{team},{model},{first},{last},{error},{word()}\n" for team, first, last, error in rows)
    requests = "{ttft: {from: first, unit: s}, e2e: {from: last, unit: s}, error: problem}"
    part = f"{{where: {{team: ours, model: {model}}}, facts: {{model: model}}, requests: {requests}}}"
    return {
        "a.csv": f"team,model,first,last,problem,{word()}\n{text}",
        "map.yml": f"# {word()}\nversion: 1\nset: {{env.HOOK: {word()}, concurrency: 1}}\nread: [{part}]\n",
    }


@kind
def mapped_json(word):
    unread = word()
    runs = [{"row": [word(), "a", speed], unread: word()} for speed in (100.5, 110.5)]
    part = "{each: 'runs[]', facts: {variant: 'row[1]'}, figures: {output_tok_s: 'row[2]'}}"
    return {"a.json": lines(strewn({"runs": runs}, word)), "map.yml": f"version: 1\nread: [{part}]\n"}
