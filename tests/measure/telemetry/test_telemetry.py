"""Counters and power, around real rounds. The engines and the GPUs' libraries are stand-ins."""

import json
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

from benchproof.engines.drivers.vllm import VllmDriver
from benchproof.engines.prometheus import read_totals
from benchproof.measure.telemetry.counters import Counted, time_figures
from benchproof.measure.telemetry.power import power_figures
from benchproof.measure.telemetry.readings import Reading, Readings
from benchproof.measure.telemetry.sources import exported_watts
from benchproof.record.types import Request
from benchproof.spec.engine import PowerExporter
from tests.support import stand_in
from tests.support.scripted import DONE, delta, event, healthy, plain, stream, usage

SPECULATIVE = {"speculative": {"method": "ngram", "tokens": 3}}
EXPORTED = "".join(f'DCGM_FI_DEV_POWER_USAGE{{gpu="{n}"}} {100 * (n + 1)}\n' for n in range(4))


def measure(workspace, engine, tokens=2):
    """The export's one round, and its stored notes. The stand-in takes 10 ms a token."""
    workloads = {"w": {"dataset": workspace.dataset(), "output_tokens": tokens, "requests": 2, "concurrency": 2}}
    workspace.spec(engine=engine, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    [row] = workspace.export()["rounds"]
    return row, " ".join(workspace.rounds()[0].notes)


def capacity(workspace):
    return [figure["value"] for figure in workspace.export()["figures"] if figure["metric"] == "kv_cache_tokens"]


@pytest.mark.slow
def test_vllms_counters_and_nvidias_energy_cover_the_round_and_every_replica(workspace, vllm, gpus):
    gpus(nvidia=3, lack="power")
    row, notes = measure(workspace, vllm | SPECULATIVE | {"replicas": 2, "usd_per_gpu_hour": 3.6}, tokens=80)
    assert (row["spec_accept_len"], row["spec_accept_rate"], row["prefix_hit_rate"]) == (1 + 12 / 10, 12 / 30, 0.25)
    assert (row["preemptions"], row["queue_depth"], notes) == (2, 2 * 3, "")
    samples = workspace.rounds()[0].samples["queue_depth"]
    assert {depth for _, depth in samples} == {2 * 3}
    assert 0 <= samples[0][0] < row["duration_s"] * 1e6
    # GPUs 0 and 1, and not the idle one.
    assert row["power_w"] == pytest.approx(100 + 200, rel=0.1)
    assert row["energy_j"] == pytest.approx(row["power_w"] * row["duration_s"])
    assert row["joules_per_token"] == pytest.approx(row["energy_j"] / 160)
    assert row["tok_s_per_kw"] == pytest.approx(1000 / row["joules_per_token"])
    assert row["usd_per_mtok"] == pytest.approx(2 * 0.001 * row["duration_s"] / 160 * 1e6)
    assert "gpu-power-only" in workspace.codes()
    assert (row["throttled_share"], row["power_capped_share"]) == (1, 0.5)


def power_of_gpus_1_and_3(workspace, serve):
    server = serve(stream(delta(content="a"), 0.6, delta("stop"), usage(1), DONE))
    workloads = {"w": {"dataset": workspace.dataset(), "requests": 1, "warmup": 0}}
    workspace.spec(engine={"driver": "openai", "url": server.url, "devices": [1, 3]}, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    return workspace.export()["rounds"][0]["power_w"]


@pytest.mark.slow
@pytest.mark.parametrize("lack", ["", "energy"])
def test_amds_power_comes_from_its_counter_or_else_from_samples(workspace, serve, gpus, lack):
    gpus(amd=4, lack=lack)
    assert power_of_gpus_1_and_3(workspace, serve) == pytest.approx(200 + 400, rel=0.1)


@pytest.mark.slow
def test_a_start_that_is_rounded_down_to_before_the_first_reading_keeps_its_power(workspace, serve, gpus, monkeypatch):
    gpus(amd=4)
    monkeypatch.setattr(
        "benchproof.measure.loads.apply.now", lambda: (datetime.now(UTC) - timedelta(seconds=0.1)).isoformat()
    )
    assert power_of_gpus_1_and_3(workspace, serve) == pytest.approx(200 + 400, rel=0.1)


@pytest.mark.slow
def test_a_library_that_is_slow_to_open_does_not_lower_the_first_rounds_power(workspace, serve, gpus, monkeypatch):
    gpus(amd=4)
    monkeypatch.setenv("TEST_AMD_OPENS_S", "0.6")
    assert power_of_gpus_1_and_3(workspace, serve) == pytest.approx(200 + 400, rel=0.1)


def test_trtllm_reads_its_config_and_gives_a_rate_but_no_length(workspace, vllm, gpus):
    gpus(nvidia=1)
    keys = {"driver": "trtllm", "executable": stand_in.install(workspace, "trtllm-serve", "1.3.0")}
    row, notes = measure(workspace, vllm | SPECULATIVE | keys)
    assert (row["spec_accept_rate"], row["spec_accept_len"], row["prefix_hit_rate"]) == (12 / 30, None, 0.25)
    assert "no count of drafts" in notes
    assert capacity(workspace) == [54_321]
    config = workspace.root / stand_in.starts(workspace)[0]["args"][-1]
    assert json.loads(config.read_text())["speculative_config"]["decoding_type"] == "NGram"


def test_an_attached_sglangs_ranks_add_their_caches_and_its_key_is_left(workspace, serve):
    info = {"version": "1.0.1", "tp_size": 2, "dp_size": 2, "max_total_num_tokens": 700, "launch": "planted-1"}
    server = serve(lambda request: healthy() if request.body else plain(200, json.dumps(info).encode()))
    measure(workspace, {"driver": "sglang", "url": server.url, "tensor_parallel": 4})
    assert capacity(workspace) == [1400]
    [launch] = workspace.runs()[0].manifest.launches
    assert launch.notes == ["The spec gives tensor_parallel as 4, and the engine reports 2."]
    assert "planted" not in workspace.stored_text()


@pytest.mark.parametrize("reply", [plain(500), plain(200, b"vllm:num_preemptions_total{oops 1\n")], ids=["500", "junk"])
def test_probes_that_fail_leave_nulls_and_notes_and_the_round_stands(workspace, serve, reply):
    server = serve(lambda request: healthy() if request.body else reply)
    row, notes = measure(workspace, {"driver": "vllm", "url": server.url, "power_exporter": {"url": server.url}})
    assert row["completed"] == 2
    assert [row.get(name) for name in ("prefix_hit_rate", "preemptions", "queue_depth", "power_w")] == [None] * 4
    assert "metrics could not be read" in notes
    assert "Power could not be read" in notes


@pytest.mark.slow
def test_a_remote_servers_power_comes_from_an_exporter(workspace, serve):
    def slow_when_timed(request):
        time.sleep(0.6 * (request.index > 0))
        return healthy()

    exporter = {"url": serve(plain(200, EXPORTED.encode())).url, "labels": {"gpu": [2, 3]}}
    row, _ = measure(workspace, {"driver": "openai", "url": serve(slow_when_timed).url, "power_exporter": exporter})
    assert row["power_w"] == pytest.approx(300 + 400)


def test_an_exporter_with_other_gpus_than_the_variants_is_not_believed():
    with pytest.raises(ValueError, match=r"4 series .* has 2 GPUs"):
        exported_watts(EXPORTED, PowerExporter(url="x"), 2)


def test_dcgm_exporters_gauge_is_read_once_under_either_name():
    renamed = EXPORTED.replace("POWER_USAGE", "BOARD_POWER_WATTS")
    assert [exported_watts(page, PowerExporter(url="x"), 4) for page in (renamed, renamed + EXPORTED)] == [1000, 1000]


def test_an_exporters_figure_for_a_whole_card_is_not_charged_to_a_part_of_it():
    slices = "".join(f'DCGM_FI_DEV_BOARD_POWER_WATTS{{gpu="0",GPU_I_ID="{n}"}} 250\n' for n in (1, 2))
    with pytest.raises(ValueError, match="MIG slice"):
        exported_watts(slices, PowerExporter(url="x"), 2)
    dies = "".join(f'gpu_power_usage{{gpu_id="{n}",card_series="MI250X"}} {w}\n' for n, w in enumerate((500, 0)))
    assert exported_watts(dies, PowerExporter(url="x"), 2) == 500
    with pytest.raises(ValueError, match="must have both"):
        exported_watts(dies, PowerExporter(url="x", labels={"gpu_id": "0"}), 1)


@pytest.mark.slow
def test_an_mi250s_power_is_that_of_its_whole_cards_or_none(workspace, vllm, gpus, monkeypatch):
    gpus(amd=4)
    monkeypatch.setenv("TEST_AMD_MODEL", "AMD Instinct MI250X")
    row, _ = measure(workspace, vllm | {"tensor_parallel": 2}, tokens=80)
    assert row["power_w"] == pytest.approx(100 + 200, rel=0.1)
    shutil.rmtree(workspace.root / "runs")
    row, notes = measure(workspace, vllm, tokens=80)
    assert (row.get("power_w"), "one die of an MI250" in notes) == (None, True)


@pytest.mark.slow
def test_a_mig_slice_is_recorded_as_one_and_is_not_charged_its_gpus_power(workspace, vllm, gpus, monkeypatch):
    gpus(nvidia=1)
    monkeypatch.setenv("TEST_MIG", "0")
    row, notes = measure(workspace, vllm | {"replicas": 2}, tokens=80)
    assert (row.get("power_w"), "MIG slice" in notes) == (None, True)
    assert {start["env"]["CUDA_VISIBLE_DEVICES"] for start in stand_in.starts(workspace)} == {"MIG-0-0", "MIG-0-1"}
    [launch] = workspace.runs()[0].manifest.launches
    assert {gpu.name for gpu in launch.gpus} == {"NVIDIA Test MIG 3g.40gb"}
    assert "MIG slices" in launch.notes[0]


def power(window, **series):
    """`series` gives each quantity's readings at 0, 1, 2... seconds."""
    first, *during, last = (
        Reading(second, dict(zip(series, values, strict=True)))
        for second, values in enumerate(zip(*series.values(), strict=True))
    )
    return [figure.value for figure in power_figures(Readings(before=first, during=during, after=last), window, "")]


def test_samples_are_integrated_by_trapezoids_and_interpolated_at_the_edges():
    joules = 0.5 * (150 + 200) / 2 + (200 + 400) / 2 + 0.5 * (400 + 200) / 2
    assert power((0.5, 2.5), watts=[100, 200, 400, 0]) == [joules / 2, joules]


def test_an_energy_counter_is_preferred_unless_it_was_reset():
    assert power((0.5, 1.5), watts=[50, 50, 50], joules=[1000, 1100, 1400]) == [200, 200]
    assert power((0.5, 1.5), watts=[50, 50, 50], joules=[1000, 1100, 0]) == [50, 50]


@pytest.mark.parametrize("window", [(0.5, 0.6), (0.5, 9)], ids=["too short", "not spanned"])
def test_power_is_null_where_it_would_be_a_guess(window):
    assert power(window, watts=[50, 50, 50]) == [None]


@pytest.mark.parametrize(("counted", "times"), [(4, [500, 250, 2000]), (5, [None])])
def test_an_engines_times_count_only_if_it_served_these_requests_alone(counted, times):
    names = VllmDriver.counters
    counts = Counted({names.waited_s: 2, names.prefill_s: 1, names.decode_s: 8, names.finished: counted})
    assert [figure.value for figure in time_figures(names, counts, [Request()] * 4)] == times


def test_the_fullest_cache_stands_for_several_engines_and_their_batches_add_up():
    page = 'used{engine="0"} 0.9\nused{engine="1"} 0.2\nbatch{engine="0"} 3\nbatch{engine="1"} 1\n'
    assert read_totals(page, ["used", "batch"], shares=["used"]) == {"used": 0.9, "batch": 4}


@pytest.mark.parametrize(
    ("own", "times"),
    [
        ({"metrics": {"queue_time_ms": 1, "time_to_first_token_ms": 2.5, "generation_time_ms": 4}}, [1, 2.5, 4]),
        ({"timings": {"prompt_ms": 2.5, "predicted_ms": 4}}, [None, 2.5, 4]),
        ({"metrics": {"queue_time_ms": -1, "time_to_first_token_ms": "2", "generation_time_ms": 1e30}}, [None] * 3),
    ],
)
def test_a_reply_gives_its_own_times(workspace, serve, own, times):
    server = serve(stream(delta(content="a"), delta("stop"), usage(1), event(choices=[], **own), DONE))
    row, _ = measure(workspace, {"driver": "openai", "url": server.url, "model": "m"})
    assert [row[f"server_{part}_ms"] for part in ("queue", "prefill", "decode")] == times
