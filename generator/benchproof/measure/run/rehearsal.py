"""Goes through a plan without measuring, so that its design can be judged like a run."""

from msgspec import structs

from benchproof.engines.deploy.launcher import Launcher
from benchproof.measure.run.launches import new_launch
from benchproof.measure.run.plan import Plan
from benchproof.measure.run.runner import plan_fields
from benchproof.measure.run.workloads import Workloads
from benchproof.record.types import FORMAT_VERSION, Client, Launch, Manifest, Round
from benchproof.spec.model import Spec


def rehearse(
    spec: Spec, plan: Plan, launchers: dict[str, Launcher], workloads: Workloads
) -> tuple[Manifest, list[Round]]:
    """The launches and rounds that the plan would give, with no results in them."""
    launches: dict[object, Launch] = {}
    seen: dict[str, set[str]] = {}
    rounds = []
    for index, turn in enumerate(plan.turns):
        launcher = launchers[turn.variant]
        url = launcher.driver.engine.url
        launch = launches.setdefault(turn.variant if url else index, new_launch(index + 1, turn.variant, launcher))
        sent = seen.setdefault(str(url or launch.id), set())
        rounds += [structs.replace(workloads.rehearse(step, sent), launch=launch.id) for step in turn.steps]
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        report="",
        run="planned",
        kind="measured",
        status="finished",
        started="",
        client=Client(version="", source_sha256="", python=""),
        launches=list(launches.values()),
        **plan_fields(spec, plan),
    )
    return manifest, rounds
