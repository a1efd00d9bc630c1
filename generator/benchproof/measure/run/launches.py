"""Brings a variant's servers up and down, and records what they really were: their own word, weights and image."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from benchproof.engines.ceiling.roofline import find_roofline, given_config
from benchproof.engines.deploy.deployment import Deployment, Process
from benchproof.engines.driver import EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.errors import EngineError, InputError
from benchproof.measure.inputs import LaunchFiles
from benchproof.measure.telemetry.telemetry import Telemetry
from benchproof.record.disclosure import log_kind
from benchproof.record.layout import slug
from benchproof.record.types import Figure, Findings, Launch, Placed, Roofline
from benchproof.record.writer import RunWriter, now


@dataclass(frozen=True)
class Serving:
    deployment: Deployment
    launch: Launch
    telemetry: Telemetry


def new_launch(number: int, variant: str, deployment: Deployment) -> Launch:
    """What is known of a launch before it starts."""
    return Launch(
        id=f"{number:03}-{slug(variant)}",
        variant=variant,
        mode=deployment.mode,
        settings=deployment.settings(),
        declared=deployment.declared_keys(),
        simulated=deployment.driver.simulated,
        started=now(),
        host=deployment.host,
        gpus=[device.gpu for device in deployment.devices if device.gpu],
        gpu_count=deployment.gpu_count,
        image_digest=deployment.image_digest,
    )


@contextmanager
def serving(
    variant: str, deployment: Deployment, writer: RunWriter, files: LaunchFiles, extended: Sequence[Launch] = ()
) -> Iterator[Serving]:
    """However the block ends, the engine is stopped and its log is sealed. `extended` are the launches of the runs
    that this one adds to."""
    launch = new_launch(len(writer.manifest.launches) + 1, variant, deployment)
    masker, before = writer.masker, deployment.named_files()
    try:
        deployment.start()
        launch = structs.replace(launch, startup_s=deployment.startup_s)
        ready = deployment.named_files()
        launch = files.with_outputs(launch, before, ready, masker)
        launch = _with_processes(launch, deployment.processes)
        launch, capacity = _described(launch, deployment)
        if mismatch := _other_model(launch, writer.manifest.launches):
            raise EngineError(f"{mismatch}, whatever a request names. Check the `url`, or correct `model`.")
        earlier = [*extended, *writer.manifest.launches]
        changes = changed_since(earlier, masker.record(launch))
        if changes := changes + files.changes(earlier, variant, ready, masker, will_be_stored=True):
            raise EngineError(f"The set-up changed in the course of the run: {'; '.join(changes)}. Pin it.")
        launch = files.with_inputs(launch, before, ready, masker)
        writer.put_launch(launch)
        if capacity:
            writer.add_findings(Findings(figures=[capacity]))
        with closing(Telemetry(deployment)) as telemetry:
            yield Serving(deployment, launch, telemetry)
    except EngineError as error:
        launch = structs.replace(launch, error=str(error), cause=error.cause)
        raise
    finally:
        try:
            deployment.stop()
        finally:
            _record_end(files.with_outputs(launch, before, deployment.named_files(), masker), deployment, writer)


def _record_end(launch: Launch, deployment: Deployment, writer: RunWriter) -> None:
    ran, deployment.processes = deployment.processes, []
    started = [process for process in ran if process.command]
    logs = [
        writer.add_log(f"{launch.id}-{index}", process.log(), log_kind(launch))
        for index, process in enumerate(started)
        if process.log
    ]
    notes = [*launch.notes, *filter(None, [deployment.left_running])]
    writer.put_launch(structs.replace(_with_processes(launch, ran), logs=logs, notes=notes))


def _with_processes(launch: Launch, processes: list[Process]) -> Launch:
    started = [process for process in processes if process.command]
    placed = [
        Placed(name=one.name, host=one.host, devices=[device.id for device in one.devices], env=one.env)
        for one in started
    ]
    return structs.replace(launch, commands=[one.command for one in started], processes=placed)


def _described(launch: Launch, deployment: Deployment) -> tuple[Launch, Figure | None]:
    """The launch with what its ready servers say, and its KV capacity if the driver looks for one."""
    reports, notes = _reports(deployment)
    first = reports[0] if reports else EngineReport()
    settings = {name: value for name, value in first.settings.items() if value is not None}
    if len({report.version for report in reports}) > 1:
        notes.append(f"The replicas report different versions: {', '.join(str(r.version) for r in reports)}.")
    elif any(report.settings != first.settings for report in reports):
        notes.append("The replicas report different settings. Those of the first are recorded.")
    launch = structs.replace(
        launch,
        engine_version=first.version,
        engine_settings=settings,
        model_revision=first.model_revision or deployment.model_revision(settings.get("model_path")),
        draft_revision=deployment.draft_revision(),
    )
    notes += [*_disagreements(launch), *deployment.notes()]
    launch = structs.replace(launch, notes=notes, roofline=_roofline(launch, deployment))
    return launch, _capacity(launch, deployment, reports)


def _roofline(launch: Launch, deployment: Deployment) -> Roofline | None:
    engine, loaded = deployment.engine, launch.engine_settings.get("model_path")
    try:
        config = given_config(engine.model_config, deployment.root) if engine.model_config else None
    except InputError:  # it was read before the run began, and a description is no reason to stop
        return Roofline(why_none="`model_config` could no longer be read")
    return find_roofline(launch, config, engine.gpu_peak, deployment.weights(str(loaded) if loaded else None))


def _other_model(launch: Launch, earlier: list[Launch]) -> str | None:
    """An attached llama.cpp or SGLang answers with the weights that it has loaded. `base:name` picks an adapter."""
    stated, loaded = (str(launch.settings.get("model", "")), str(launch.engine_settings.get("model_path", "")))
    if launch.mode != "attached" or not (stated and loaded) or ":" in stated:
        return None
    said = f"The spec gives the model of {launch.variant} as {stated}, but its server answers with {Path(loaded).name}"
    if stated.endswith(".gguf") and loaded.endswith(".gguf") and not loaded.endswith(Path(stated).name):
        return said
    same_server = (one for one in earlier if one.settings.get("url") == launch.settings.get("url") and not one.error)
    names = {str(one.settings.get("model", stated)) for one in same_server if one.engine_settings}
    return said if any(name != stated and ":" not in name for name in names) else None


def changed_since(earlier: list[Launch], launch: Launch) -> list[str]:
    """How a launch differs from the variant's earlier ones. What either side doesn't know is no difference."""
    now = _identity(launch)
    changes = (
        f"the {title} of {launch.variant} was {was}, and is {now[title]}"
        for other in earlier
        if other.variant == launch.variant and other.error is None
        for title, was in _identity(other).items()
        if was and now.get(title) and was != now[title]
    )
    return list(dict.fromkeys(changes))


def _identity(launch: Launch) -> dict[str, str | None]:
    """What must not change between two launches of one variant in a run."""
    return {
        "engine version": launch.engine_version,
        "model revision": launch.model_revision,
        "draft model's revision": launch.draft_revision,
        "image": launch.image_digest,
    }


def _reports(deployment: Deployment) -> tuple[list[EngineReport], list[str]]:
    """Those of the servers that decode. Prefill workers are meant to differ from them, and hold no reply's cache."""
    reports, notes = [], []
    for process, endpoint in _decoding(deployment):
        try:
            reports.append(_checked(deployment.driver.describe(endpoint, process.log() if process.log else "")))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:  # a reply of another shape
            notes.append(f"The engine did not describe itself ({type(error).__name__}: {error}).")
    return reports, list(dict.fromkeys((*notes, *(note for report in reports for note in report.notes))))


def _decoding(deployment: Deployment) -> list[tuple[Process, Endpoint]]:
    return [(process, endpoint) for process, endpoint in deployment.servers if process.role != "prefill"]


def _checked(report: EngineReport) -> EngineReport:
    if not isinstance(report.version, str | None) or not isinstance(report.kv_cache_tokens, int | None):
        raise TypeError("its version is not text, or its capacity is not a whole number")
    return report


def _disagreements(launch: Launch) -> Iterator[str]:
    given = launch.settings | launch.settings.get("decode", {})
    for name, value in launch.engine_settings.items():
        if name in given and given[name] != value:
            yield f"The spec gives {name} as {given[name]}, and the engine reports {value}."
    stated, reported = launch.settings.get("version"), launch.engine_version
    if stated and reported and not re.match(rf"v?{re.escape(stated.removeprefix('v'))}(?!\d)", reported):
        yield f"The spec gives version as {stated}, and the engine reports {reported}."


def _capacity(launch: Launch, deployment: Deployment, reports: list[EngineReport]) -> Figure | None:
    sizes = [report.kv_cache_tokens for report in reports if report.kv_cache_tokens]
    figure = Figure(metric="kv_cache_tokens", value=None, variant=launch.variant, source="the engine's start-up")
    if len(sizes) == len(_decoding(deployment)):
        note = f"The sum over {len(sizes)} replicas." if len(sizes) > 1 else None
        return structs.replace(figure, value=sum(sizes), note=note)
    return structs.replace(figure, note="The engine did not report it.") if deployment.driver.counters else None
