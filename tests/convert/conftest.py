from dataclasses import dataclass

import pytest
import yaml


@dataclass
class Converted:
    text: str
    told: str  # standard error, on one line
    plan: str

    @property
    def spec(self):
        return yaml.safe_load(self.text)

    @property
    def engine(self):
        return self.spec["engine"]

    @property
    def workload(self):
        (only,) = self.spec["workloads"].values()
        return only


@pytest.fixture
def convert(workspace):
    """Converts a command into specs/r.yml. Every spec must be one that `plan` accepts."""

    def converted(*command):
        result = workspace.cli("convert", "--", *command)
        workspace.write("specs/r.yml", result.stdout.encode())
        return Converted(result.stdout, " ".join(result.stderr.split()), workspace.cli("plan", "r").stdout)

    return converted


@pytest.fixture
def refusal(workspace):
    def refused(*command):
        result = workspace.cli("convert", "--", *command, expect=2)
        assert result.stdout == ""
        return result.stderr

    return refused
