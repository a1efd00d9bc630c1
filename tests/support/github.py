"""Enough of GitHub to run a repository's workflows here: its API on loopback, and a runner.

A workflow's own `run` steps and scripts run as they are written. The actions that it uses are imitated, and so is pip.
"""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import yaml

BOT = "github-actions[bot]"
PAGE = 2  # items in a page of a list, so that a script which reads only the first is caught
# Gives a script what actions/github-script does, as far as these workflows use it.
PRELUDE = r"""
const context = JSON.parse(process.env.TEST_CONTEXT);
const core = {
  info: console.log,
  setOutput: (name, value) => require("fs").appendFileSync(process.env.GITHUB_OUTPUT, `${name}=${value}\n`),
};
const github = {
  async request(route, parameters) {
    const rest = {...parameters}, [method, template] = route.split(" ");
    const path = template.replace(/{(\w+)}/g, (_, key) => (delete rest[key], encodeURIComponent(parameters[key])));
    const query = method === "GET" ? `?${new URLSearchParams(rest)}` : "";
    const headers = {authorization: process.env.TEST_TOKEN}, body = method === "GET" ? undefined : JSON.stringify(rest);
    const reply = await fetch(process.env.GITHUB_API_URL + path + query, {method, headers, body});
    if (!reply.ok) throw new Error(`${route}: ${reply.status}`);
    return {data: await reply.json()};
  },
  async paginate(route, parameters) {
    for (let page = 1, all = []; ; page++) {
      const {data} = await this.request(route, {...parameters, page}), items = data.artifacts ?? data;
      if (!items.length) return all;
      all.push(...items);
    }
  },
};
"""


@dataclass
class GitHub:
    """The state of the repository o/r. A token is its job's permissions, as JSON."""

    pulls: list = field(default_factory=list)
    files: dict = field(default_factory=dict)  # the names that each pull request changes, by its number
    comments: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    artifacts: dict = field(default_factory=dict)  # run id -> name -> folder

    def route(self, method, path, query, body):
        """The permission that a request needs, and a function that answers it."""
        match method, *path.removeprefix("/repos/o/r/").split("/"):
            case "GET", "pulls":
                return "pull-requests", lambda: [pull for pull in self.pulls if pull["head"]["label"] == query["head"]]
            case "GET", "pulls", number:
                return "pull-requests", lambda: next(pull for pull in self.pulls if pull["number"] == int(number))
            case "GET", "pulls", number, "files":
                return "pull-requests", lambda: [{"filename": name} for name in self.files[int(number)]]
            case "GET", "actions", "runs", run, "artifacts":
                return "actions", lambda: [{"name": name} for name in self.artifacts.get(int(run), ())]
            case "GET", "issues", number, "comments":
                return "pull-requests", lambda: [one for one in self.comments if one["number"] == int(number)]
            case "POST", "issues", number, "comments":
                return "pull-requests", lambda: self.comment(int(number), BOT, body["body"])
            case "PATCH", "issues", "comments", index:
                return "pull-requests", lambda: self.comments[int(index)].update(body)
            case "POST", "statuses", sha:
                return "statuses", lambda: self.statuses.append(body | {"sha": sha})
        raise AssertionError(f"{method} {path} is not imitated")

    def comment(self, number, login, body):
        self.comments.append({"id": len(self.comments), "number": number, "user": {"login": login}, "body": body})


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        scope, act = self.server.github.route(self.command, address.path, query, body)
        granted = json.loads(self.headers["authorization"]).get(scope)
        is_allowed = granted == "write" or (granted == "read" and self.command == "GET")
        data = act() if is_allowed else {}
        if isinstance(data, list):
            data = data[(int(query.get("page", 1)) - 1) * PAGE :][:PAGE]
        self.send_response(200 if is_allowed else 403)
        self.end_headers()
        self.wfile.write(json.dumps({"artifacts": data} if scope == "actions" else data).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


class Runner:
    """Runs each job in a new folder. `origin` is the bare repository that it checks out from."""

    def __init__(self, folder, origin):
        self.folder, self.origin, self.github, self.log = folder, origin, GitHub(), ""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self.github
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._runs = 0
        (pip := folder / "bin/pip").parent.mkdir(parents=True)
        pip.write_text('#!/bin/sh\necho "pip $*"\n')
        pip.chmod(0o755)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def run(self, name, ref, event):
        """Runs the workflow as `ref` has it. Returns the run's id, and whether all its jobs succeeded."""
        self._runs += 1
        text = subprocess.check_output(["git", "show", f"{ref}:.github/workflows/{name}"], cwd=self.origin)
        workflow, needs, is_sound = yaml.safe_load(text), {}, True
        for key, job in workflow["jobs"].items():
            token = json.dumps(job.get("permissions", workflow["permissions"]))
            contexts = {
                "github": {"event": event, "ref": ref, "token": token},
                "runner": {"temp": self.folder / f"{self._runs}-{key}/temp"},
                "vars": {},  # a fork's pull request gets none
                "needs": needs,
                "steps": {},
            }
            if _is_due(job, contexts, is_sound):
                is_sound &= self._job(job, contexts)
            needs[key] = {"outputs": _filled(job.get("outputs", {}), contexts)}
        return self._runs, is_sound

    def _job(self, job, contexts):
        temp, is_sound = contexts["runner"]["temp"], True
        temp.mkdir(parents=True)
        (work := temp.parent / "work").mkdir()
        for index, step in enumerate(job["steps"]):
            if _is_due(step, contexts, is_sound):
                (output := temp / f"output-{index}").touch()
                env = os.environ | _filled(step.get("env", {}), contexts)
                env |= {
                    "PATH": f"{self.folder / 'bin'}:{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
                    "GITHUB_API_URL": f"http://127.0.0.1:{self._server.server_port}",
                    "GITHUB_OUTPUT": str(output),
                    "GITHUB_STEP_SUMMARY": str(temp / "summary"),
                    "RUNNER_TEMP": str(temp),
                }
                if command := self._command(_filled(step, contexts), contexts, work, env):
                    done = subprocess.run(command, cwd=work, env=env, capture_output=True, text=True, timeout=600)
                    self.log += done.stdout + done.stderr
                    is_sound &= done.returncode == 0
                outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
                contexts["steps"][step.get("id")] = {"outputs": outputs}
        return is_sound

    def _command(self, step, contexts, work, env):
        """None for an action that is done here and now."""
        given, github = step.get("with", {}), contexts["github"]
        match step.get("uses", "").removeprefix("actions/").partition("@")[0]:
            case "":
                return ["bash", "-ec", step["run"]]
            case "checkout":
                script = 'git init -q; git fetch -q --depth "$1" "$2" "$3"; git checkout -q FETCH_HEAD'
                depth, ref = str(given.get("fetch-depth", 1)), given.get("ref", github["ref"])
                return ["bash", "-ec", script, "-", depth, self.origin.as_uri(), ref]
            case "github-script":
                context = {"repo": {"owner": "o", "repo": "r"}, "serverUrl": "https://github.invalid"}
                env["TEST_CONTEXT"] = json.dumps(context | {"payload": github["event"], "runId": self._runs})
                env["TEST_TOKEN"] = github["token"]
                return ["node", "--eval", f"{PRELUDE} (async () => {{ {given['script']} }})()"]
            case "upload-artifact":
                if (work / given["path"]).exists():
                    self.github.artifacts[self._runs] = {given["name"]: work / given["path"]}
            case "download-artifact":
                assert json.loads(given["github-token"])["actions"] == "read"
                shutil.copytree(self.github.artifacts[int(given["run-id"])][given["name"]], given["path"])
            case action:
                assert action == "setup-python"
        return None


def _is_due(item, contexts, is_sound):
    condition = item.get("if", "").removeprefix("${{").removesuffix("}}").strip()
    return (is_sound or "cancelled()" in condition) and (not condition or _value(condition, contexts))


def _filled(item, contexts):
    if isinstance(item, dict):
        return {key: value if key == "if" else _filled(value, contexts) for key, value in item.items()}
    if isinstance(item, str):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(_value(match[1], contexts)), item)
    return item


def _value(expression, contexts):
    """Of an expression with ||, && and ==, and no brackets."""
    if "||" in expression:
        return next(filter(None, (_value(part, contexts) for part in expression.split("||"))), "")
    if "&&" in expression:
        return all(_value(part, contexts) for part in expression.split("&&"))
    if "==" in expression:
        left, right = (_value(part, contexts) for part in expression.split("=="))
        return left == right
    if (expression := expression.strip()).startswith("'"):
        return expression.strip("'")
    if expression == "!cancelled()":
        return True
    value = contexts
    for key in expression.split("."):
        value = value.get(key, {})
    return "" if value == {} else value
