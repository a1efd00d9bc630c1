"""What a launch or an import stores for its ceiling."""

import json

import gguf
import numpy as np
import pytest

from benchproof.engines.ceiling.configs import shape_of
from benchproof.engines.ceiling.peaks import find_gpu
from benchproof.engines.ceiling.roofline import find_roofline
from benchproof.record.types import Launch
from benchproof.spec.engine import GpuPeak
from tests.support.models import DEEPSEEK_V3, LLAMA_8B, QWEN3_30B, TINY, roofline

WORKLOAD = {"api": "completions", "input_tokens": 8, "output_tokens": 4, "concurrency": 1, "requests": 2}


def llama_tensors(layer_bytes):
    layers = {f"model.layers.{layer}.mlp.qweight": layer_bytes for layer in range(32)}
    return layers | {"model.embed_tokens.weight": 10**9, "lm_head.weight": 10**9}


@pytest.mark.parametrize(("config", "active", "total"), [(QWEN3_30B, 3.3, 30.5), (DEEPSEEK_V3, 37.4, 671)])
def test_a_shape_adds_up_to_the_sizes_that_its_makers_state(config, active, total):
    shape = shape_of(config)
    ends = 2 * shape.head_parameters
    assert (shape.active_parameters + ends) / 1e9 == pytest.approx(active, rel=0.02)
    assert (shape.dense_parameters + shape.experts * shape.expert_parameters + ends) / 1e9 == pytest.approx(total, 2e-3)


@pytest.mark.parametrize(
    ("keys", "windowed"),
    [
        ({"model_type": "mistral"}, 32),
        ({"model_type": "mistral", "sliding_window": None}, 0),
        ({"model_type": "qwen2", "use_sliding_window": False}, 0),
        ({"model_type": "gemma2"}, 16),
        ({"model_type": "gemma3_text"}, 27),
        ({"layer_types": ["sliding_attention"] * 3 + ["full_attention"] * 29}, 3),
    ],
)
def test_the_layers_with_a_window(keys, windowed):
    assert shape_of(LLAMA_8B | {"head_dim": 128, "sliding_window": 512} | keys).windowed_layers == windowed


@pytest.mark.parametrize(
    ("config", "launch", "reason"),
    [
        ({"model_type": "qwen3_next"}, {}, "qwen3_next"),
        ({"model_type": ["llama"]}, {}, "names no architecture"),
        ({"layer_types": ["linear_attention"] * 32}, {}, "neither full nor sliding"),
        (DEEPSEEK_V3 | {"index_topk": 2048}, {}, "sparse"),
        ({"hidden_size": "4096"}, {}, "hidden_size"),
        ({}, {"gpu": "NVIDIA Test"}, "no NVIDIA Test"),
        ({}, {"settings": {"args": ["--cpu-offload-gb", "10"]}}, "offloaded"),
        ({}, {"settings": {"args": ["-ngl", "20"]}}, "offloaded"),
        ({}, {"reported": {"gpu_share": 0.6}}, "offloaded"),
        ({}, {"settings": {"args": ["--hf-overrides", '{"num_hidden_layers": 2}']}}, "change the model's config"),
        ({}, {"settings": {"prefill": {"replicas": 1}, "decode": {"replicas": 1}}}, "different GPUs"),
    ],
)
def test_what_is_not_understood_has_no_ceiling(config, launch, reason):
    assert reason in roofline(LLAMA_8B | config, **launch).why_none


@pytest.mark.parametrize(
    ("name", "bandwidth"),
    [
        ("NVIDIA H100 80GB HBM3", 3350),
        ("NVIDIA H100 PCIe", 2000),
        ("NVIDIA H200", 4800),
        ("NVIDIA A100-SXM4-40GB", 1600),
        ("AMD Instinct MI300X OAM", 5300),
        ("NVIDIA GeForce RTX 4090", 1010),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
        ("NVIDIA H100 80GB HBM3 MIG 3g.40gb", None),
        ("NVIDIA H20-3e", None),
        ("H100", None),
    ],
)
def test_a_gpu_is_known_only_by_its_whole_name(name, bandwidth):
    assert getattr(find_gpu(name), "bandwidth_gb_s", None) == bandwidth


def test_a_given_peak_overrules_the_table():
    found = roofline(LLAMA_8B, bandwidth_gb_s=3000)
    assert (found.bandwidth_gb_s, found.tflops) == (3000, 989)


@pytest.mark.parametrize(("method", "tflops"), [("awq", 989), ("fp8", 1979), ("unheard-of", 1979)])
def test_quantised_weights_take_their_bytes_from_the_headers(method, tflops):
    config = LLAMA_8B | {"quantization_config": {"quant_method": method}}
    unread = {"model.layers.32.mtp.weight": 10**9, "vision_tower.layers.0.weight": 10**9}
    found = roofline(config, tensors=llama_tensors(120_000_000) | unread)
    assert (found.weight_bytes, found.tflops) == (32 * 120_000_000 + 10**9, tflops)
    assert "were not at hand" in roofline(config).why_no_mbu


def test_files_in_32_bits_are_loaded_in_16_or_fewer():
    tensors = llama_tensors(872_415_232)
    assert roofline(LLAMA_8B, tensors=tensors).weight_bytes == pytest.approx(15.01e9, rel=1e-3)
    assert "as it loads" in roofline(LLAMA_8B, tensors=tensors, settings={"args": ["--quantization=fp8"]}).why_no_mbu


@pytest.mark.parametrize(
    ("settings", "has_mbu"), [({"args": ["--config", "a.yaml"]}, False), ({"config": {"a": 1}}, True)]
)
def test_a_file_of_flags_may_quantise_the_weights(settings, has_mbu):
    assert (roofline(LLAMA_8B, settings=settings).why_no_mbu is None) == has_mbu


def test_routed_experts_are_counted_apart_and_a_tied_embedding_is_the_head():
    tensors = {"model.embed_tokens.weight": 7}
    for layer in range(48):
        tensors |= {f"model.layers.{layer}.mlp.experts.down": 1280, f"model.layers.{layer}.mlp.shared_experts.up": 5}
    found = roofline(QWEN3_30B, tensors=tensors)
    assert (found.weight_bytes, found.expert_bytes) == (48 * 5 + 7, 48 * 10)


@pytest.mark.parametrize(
    ("config", "launch", "element_bytes"),
    [
        (LLAMA_8B, {"settings": {"args": ["--kv-cache-dtype", "fp8_e4m3"]}}, 1),
        (LLAMA_8B, {"reported": {"cache_dtype": "fp8"}}, 1),
        (LLAMA_8B, {"reported": {"cache_dtype": "auto"}}, 2),
        (LLAMA_8B, {"settings": {"args": ["-ctk", "q8_0", "-ctv", "q4_0"]}}, 0.5),
        (LLAMA_8B, {"settings": {"env": {"OLLAMA_KV_CACHE_TYPE": "q8_0"}}}, 1),
        (LLAMA_8B, {"settings": {"options": {"kv_cache_config": {"dtype": "nvfp4"}}}}, 0.5),
        (LLAMA_8B, {"gpus": 8, "settings": {"tensor_parallel": 8}}, 2),
        (QWEN3_30B, {"gpus": 8, "settings": {"tensor_parallel": 8}}, 4),
        (DEEPSEEK_V3, {"gpus": 8, "settings": {"tensor_parallel": 8}}, 16),
        (DEEPSEEK_V3, {"gpus": 8, "settings": {"tensor_parallel": 8, "args": ["--enable-dp-attention"]}}, 2),
    ],
)
def test_the_cache_goes_by_its_type_and_by_its_copies(config, launch, element_bytes):
    assert roofline(config, **launch).kv_element_bytes == element_bytes


def test_a_gguf_file_gives_its_own_shape_and_bytes(tmp_path):
    writer = gguf.GGUFWriter(path := tmp_path / "model.gguf", "llama")
    writer.add_block_count(2)
    writer.add_embedding_length(64)
    writer.add_feed_forward_length(128)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_token_list([f"token{number}" for number in range(96)])
    writer.add_token_types([1] * 96)
    kind = gguf.GGMLQuantizationType.Q8_0
    for name, rows in {"token_embd": 96, "blk.0.ffn_up": 128, "blk.1.ffn_up": 128}.items():
        writer.add_tensor(f"{name}.weight", gguf.quantize(np.ones((rows, 64), np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    launch, peak = Launch(id="a", variant="a", mode="launched"), GpuPeak(bandwidth_gb_s=50)
    found = find_roofline(launch, None, peak, path)
    assert (found.shape, found.weight_bytes, found.devices) == (shape_of(TINY), (96 + 256) * 2 * 34, 1)
    for length in (0, 3, 200, 3000):
        (cut := tmp_path / "cut.gguf").write_bytes(path.read_bytes()[:length])
        assert "could not be read" in find_roofline(launch, None, peak, cut).why_none


@pytest.mark.slow
def test_a_launched_engine_finds_its_shape_and_the_run_keeps_it(workspace, vllm):
    config = workspace.write("weights/config.json", json.dumps(LLAMA_8B))
    variants = {"a": {"gpu_peak": {"bandwidth_gb_s": 1e9, "tflops": 1e9}}, "b": {}}
    workspace.spec(engine=vllm, variants=variants, baseline="a", workloads={"w": WORKLOAD}, rounds=1)
    workspace.cli("run", "r")
    config.unlink()
    assert [bool(cell.get("mfu")) for cell in workspace.export()["cells"]] == [True, False]
    assert not {"undeclared-difference", "no-ceiling"} & {*workspace.codes()}


@pytest.mark.parametrize(
    ("content", "message"), [(None, "does not exist"), ("[1]", "one JSON object"), ("{", "c.json")]
)
def test_a_config_that_cant_be_read_stops_the_plan(workspace, content, message):
    if content:
        workspace.write("c.json", content)
    workspace.spec(engine={"driver": "sim", "model_config": "c.json"}, workloads={"w": WORKLOAD})
    assert message in workspace.cli("plan", "r", expect=2).stderr


class TestImports:
    @pytest.fixture(autouse=True)
    def results(self, workspace):
        workspace.write("config.json", b"\xef\xbb\xbf" + json.dumps(LLAMA_8B).encode())
        for name, speed in (("run1", 100), ("run2", 101)):
            columns = "concurrency,input_tokens,output_tokens,output_tok_s,tpot_mean_ms"
            workspace.write(f"{name}.csv", f"{columns}\n1,1000,49,{speed},9.04\n")

    def add(self, workspace, name, *settings, expect=0):
        words = (word for setting in settings for word in ("--set", setting))
        return workspace.cli("import", f"{name}.csv", "--report", "r", *words, expect=expect)

    @pytest.mark.parametrize(
        "peak", ["gpu_peak.bandwidth_gb_s=3350", "gpu_peak={bandwidth_gb_s: 3350, tflops: 989}", "hardware=H100 SXM"]
    )
    def test_it_is_given_both(self, workspace, peak):
        self.add(workspace, "run1", "model_config=config.json", "gpus=1", peak)
        (workspace.root / "config.json").unlink()
        assert workspace.export()["cells"][0]["mbu"] == pytest.approx(0.5, abs=0.001)

    def test_the_spec_can_give_them_and_a_second_import_takes_them_up(self, workspace):
        self.add(workspace, "run1")
        workspace.spec(engine={"model_config": "config.json", "gpu_peak": {"bandwidth_gb_s": 3350}})
        self.add(workspace, "run1")
        assert workspace.export()["cells"][0]["mbu"] == pytest.approx(0.5, abs=0.001)

    def test_gpus_that_are_named_must_be_counted(self, workspace):
        self.add(workspace, "run1", "model_config=config.json", "hardware=H200")
        assert workspace.export()["cells"][0]["mbu"] is None
        assert "no-ceiling" in workspace.codes()

    def test_they_make_no_new_variant(self, workspace):
        self.add(workspace, "run1")
        self.add(workspace, "run2", "model_config=config.json", "gpu_peak.tflops=989")
        assert len(workspace.export()["cells"]) == 1

    @pytest.mark.parametrize("setting", ["gpu_peak=fast", "gpu_peak.tflops=-1", "gpu_peak.flops=1", "model_config=no"])
    def test_a_bad_value_is_refused(self, workspace, setting):
        said = self.add(workspace, "run1", setting, expect=2).stderr
        assert setting.partition("=")[0].partition(".")[0] in said
