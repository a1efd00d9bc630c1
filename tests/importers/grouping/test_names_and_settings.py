"""Numbers in names that make no variant, addresses, GPU counts, and workloads that don't join."""

import pytest

from benchproof.importers.facts import canonical
from tests.importers.grouping.test_folders import folder, rounds_by_variant
from tests.importers.results import columns, notes, vllm


def at_depth(depth):
    return {"n_prompt": 0, "n_gen": 128, "n_depth": depth, "avg_ts": 50 - depth / 1000, "model_type": "tiny"}


@pytest.mark.parametrize(
    ("files", "rounds"),
    [
        ({"bs8.json": 8, "bs16.json": 16}, [2]),
        ({"x_batch_8.json": 8, "x_batch_16.json": 16}, [2]),
        ({"vllm8.json": 8, "vllm16.json": 16, "sglang8.json": 8, "sglang16.json": 16}, [2, 2]),
        ({"ctx4k.json": vllm(tokens=(4000, 128)), "ctx32k.json": vllm(tokens=(32768, 128))}, [2]),
        ({"d0.json": at_depth(0), "d4096.json": at_depth(4096)}, [2]),
        (
            {"a-8k.json": at_depth(8192), "a-16k.json": at_depth(16384), "b-8k.json": at_depth(8192) | {"avg_ts": 9}},
            [1, 2],
        ),
        ({"c4_h200-nv_0.json": 4, "c8_h200-nv_3.json": 8, "c16_h200-nv_0.json": 16}, [3]),
        ({"node07_c4.json": 4, "node12_c8.json": 8, "node07_c16.json": 16}, [3]),
        ({"runner-3/c8.json": 8, "runner-9/c8.json": 8}, [2]),
        # These only look alike.
        ({"fp8.json": 8, "fp16.json": 16}, [1, 1]),
        ({"bs8.json": 8, "bs16.json": 8}, [1, 1]),
        ({"c4_draft_3.json": 4, "c8_draft_3.json": 8, "c16_draft_3.json": 16, "c8_draft_5.json": 8}, [1, 3]),
    ],
    ids=lambda value: ",".join(map(str, value)),
)
@pytest.mark.slow
def test_a_number_that_repeats_the_file_or_numbers_a_runner_makes_no_variant(workspace, files, rounds):
    export, _ = folder(workspace, files)
    assert sorted(rounds_by_variant(export).values()) == rounds


@pytest.mark.parametrize(
    "names",
    [
        ("vllm_0_10_1", "vllm_0_10_2"),
        ("v1-2-0", "v1-2-1"),
        ("sglang-0.4.6.post4", "sglang-0.4.6.post5"),
        ("trt-1.0", "trt-2.0"),
    ],
)
@pytest.mark.slow
def test_a_version_stays_whole(workspace, names):
    export, _ = folder(workspace, [f"{name}.json" for name in names])
    variants = sorted(rounds_by_variant(export))
    assert len(variants) == 2
    assert all(
        variant.endswith(name[name.index(next(filter(str.isdigit, name))) :])
        for variant, name in zip(variants, names, strict=True)
    )


def test_a_providers_address_names_the_variant_and_parts_no_workload(workspace):
    def llmperf(host, speed):
        return {
            "num_concurrent_requests": 4,
            "mean_input_tokens": 100,
            "mean_output_tokens": 50,
            "results_num_requests_started": 8,
            "results_mean_output_throughput_token_per_s": speed,
            "additional_sampling_params_api_base": f"https://{host}/openai/v1",
        }

    export, _ = folder(workspace, {"1.json": llmperf("a.example", 100), "2.json": llmperf("b.example", 150)})
    assert columns(export["comparisons"], "variant", "baseline", "change_pct") == [("b.example", "a.example", 50)]


def test_only_an_address_leaves_the_workload():
    keys = ["workload.extra_body.provider.order", "workload.base_url", "workload.dataset_url", "workload.min_p"]
    assert [*map(canonical, keys)] == ["provider.order", "base_url", "workload.dataset_url", "workload.min_p"]


def per_gpu(export):
    return dict(columns(export["cells"], "variant", "output_tok_s_per_gpu"))


def test_names_that_differ_only_in_tp_count_the_gpus_and_the_page_says_so(workspace):
    export, _ = folder(workspace, {"m_tp2.json": vllm(400), "m_tp4.json": vllm(600)})
    assert per_gpu(export) == {"tp2": 200, "tp4": 150}
    assert "the names do: 2 for tp2 and 4 for tp4" in " ".join(notes(workspace))


@pytest.mark.parametrize("names", [("vllm_tp2", "sglang_tp4"), ("dp2_tp2", "dp2_tp4")])
@pytest.mark.slow
def test_otherwise_the_count_is_only_offered(workspace, names):
    files = {f"{name}.json": vllm(400 * number) for number, name in enumerate(names, 1)}
    export, printed = folder(workspace, files)
    assert set(per_gpu(export).values()) == {None} and "--set 'gpus={tp}'" in printed
    counted, _ = folder(workspace, files, "--set", "gpus={tp}")
    assert per_gpu(counted) == dict.fromkeys(per_gpu(export), 200)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.json": vllm(temperature=0), "b.json": vllm(600, temperature=1)}, "differ in temperature (1 against 0)."),
        (
            {"sglang.json": vllm(), "vllm.json": vllm(600, backend="openai-chat")},
            "vllm is not compared with sglang, since their workloads differ in api (chat against completions).",
        ),
    ],
)
def test_workloads_that_do_not_join_say_how_they_differ(workspace, files, words):
    assert words in folder(workspace, files)[1]
