"""What a launch really was: the engine's own word, its weights and its image."""

import os
import re
from collections.abc import Iterator

from msgspec import structs

from benchproof.engines.deploy.launcher import Launcher
from benchproof.engines.deploy.server import Server
from benchproof.engines.driver import EngineReport
from benchproof.engines.weights import cached_snapshot, local_weights, weights_hash
from benchproof.record.types import Figure, Launch

# What must not change between two launches of one variant in a run.
_IDENTITY = {"engine_version": "engine version", "model_revision": "model revision", "image_digest": "image"}


def described(launch: Launch, server: Server) -> tuple[Launch, Figure | None]:
    """The launch with what its ready servers say, and its KV capacity if the driver looks for one."""
    reports, notes = _reports(server)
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
        model_revision=first.model_revision or model_revision(server.launcher, settings.get("model_path")),
    )
    notes += [*_disagreements(launch), *_other_inputs(server.launcher)]
    return structs.replace(launch, notes=notes), _capacity(launch, server, reports)


def model_revision(launcher: Launcher, loaded: str | None = None) -> str | None:
    """`loaded` is the file that the engine says it has read. Another machine's weights can't be seen from here."""
    engine = launcher.driver.engine
    if engine.url or not launcher.driver.uses_hardware:
        return None
    return _revision(launcher, engine.model, engine.revision) or _revision(launcher, loaded, None)


def changed_since(earlier: list[Launch], launch: Launch) -> list[str]:
    """How a launch differs from the variant's earlier ones. What either side doesn't know is no difference."""
    changes = (
        f"the {title} of {launch.variant} was {was}, and is {now}"
        for other in earlier
        if other.variant == launch.variant and other.error is None
        for field, title in _IDENTITY.items()
        if (was := getattr(other, field)) and (now := getattr(launch, field)) and was != now
    )
    return list(dict.fromkeys(changes))


def _reports(server: Server) -> tuple[list[EngineReport], list[str]]:
    logs = server.logs() or [""] * len(server.endpoints)
    reports, notes = [], []
    for endpoint, log in zip(server.endpoints, logs, strict=True):
        try:
            reports.append(_checked(server.driver.describe(endpoint, log)))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:  # a reply of another shape
            notes.append(f"The engine did not describe itself ({type(error).__name__}: {error}).")
    return reports, list(dict.fromkeys(notes))


def _checked(report: EngineReport) -> EngineReport:
    if not isinstance(report.version, str | None) or not isinstance(report.kv_cache_tokens, int | None):
        raise TypeError("its version is not text, or its capacity is not a whole number")
    return report


def _revision(launcher: Launcher, model: str | None, revision: str | None) -> str | None:
    if path := local_weights(model, launcher.root):
        return weights_hash(path)
    if not model or not launcher.driver.loads_from_hub:
        return None
    snapshot = cached_snapshot(model, revision, dict(os.environ) | launcher.driver.engine.env)
    return snapshot.name if snapshot else None


def _disagreements(launch: Launch) -> Iterator[str]:
    for name, value in launch.engine_settings.items():
        if name in launch.settings and launch.settings[name] != value:
            yield f"The spec gives {name} as {launch.settings[name]}, and the engine reports {value}."
    stated, reported = launch.settings.get("version"), launch.engine_version
    if stated and reported and not re.match(rf"v?{re.escape(stated.removeprefix('v'))}(?!\d)", reported):
        yield f"The spec gives version as {stated}, and the engine reports {reported}."


def _other_inputs(launcher: Launcher) -> Iterator[str]:
    engine = launcher.driver.engine
    if engine.url or not launcher.driver.uses_hardware:
        return
    if revision := _revision(launcher, engine.draft_model, None):
        yield f"The draft model's revision is {revision}."
    for name, text in launcher.driver.files().items():
        yield f"{name} held: {text}"


def _capacity(launch: Launch, server: Server, reports: list[EngineReport]) -> Figure | None:
    sizes = [report.kv_cache_tokens for report in reports if report.kv_cache_tokens]
    figure = Figure(metric="kv_cache_tokens", value=None, variant=launch.variant, source="the engine's start-up")
    if len(sizes) == len(server.endpoints):
        note = f"The sum over {len(sizes)} replicas." if len(sizes) > 1 else None
        return structs.replace(figure, value=sum(sizes), note=note)
    return structs.replace(figure, note="The engine did not report it.") if server.driver.counters else None
