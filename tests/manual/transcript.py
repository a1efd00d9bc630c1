"""Runs a page of the manual as its reader would, in one empty folder and one shell.

A block whose title is a file's name is written there. A `console` block is run, unless its title starts with "Needs".
The lines under a command must match its output, in which `...` stands for any text and a number for any number.
`setups/PAGE.sh` makes what the reader is assumed to have already, such as a running server.
"""

import os
import re
import shlex
import signal
import socket
import subprocess
import sysconfig
import textwrap
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SETUPS = Path(__file__).parent / "setups"
PAGES = sorted(page for part in ("start", "guides") for page in (ROOT / "docs" / part).glob("*.md"))
SHELLS = ("console", "sh", "bash", "shell")
FENCE = re.compile(r"^( *)(`{3,})(\w*)([^\n]*)\n(.*?)^\1\2$", re.DOTALL | re.MULTILINE)
SHOWN_PORT = re.compile(r"(127\.0\.0\.1:|sim_server )(800[01])\b")
VARYING = re.compile(r"\d{8}-\d{6}(-[0-9a-f]{6})?|\b[0-9a-f]{7,64}\b|[-+−]?\d+([.,]\d+)*")
PRELUDE = """
git config --global user.name Reader
git config --global user.email reader@example.com
git config --global init.defaultBranch main
sim_server() {
  python -m benchproof.sim_server --port "$@" >/dev/null 2>&1 &
  until (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do kill -0 $! || exit; sleep 0.05; done
}
"""


@dataclass(frozen=True)
class Block:
    language: str
    title: str
    text: str

    @property
    def is_marked_as_not_run(self):
        return self.title.startswith("Needs ")

    @property
    def is_file(self):
        return re.fullmatch(r"\S*[./]\S+", self.title) is not None


@dataclass
class Command:
    line: str
    shown: str = ""
    exit_code: int = 0


@dataclass(frozen=True)
class Outcome:
    command: Command
    output: str
    exit_code: int

    @property
    def is_as_shown(self):
        return self.exit_code == self.command.exit_code and matches(self.command.shown or "...", self.output)

    def __str__(self):
        return f"$ {self.command.line}\n{self.output}" + (f"$ echo $?\n{self.exit_code}\n" if self.exit_code else "")


def blocks(markdown):
    for _, _, language, attributes, text in FENCE.findall(markdown):
        title = re.search(r'title="(.*?)"', attributes)
        yield Block(language, title[1] if title else "", textwrap.dedent(text))


def commands(block):
    """A console block's commands. `echo $?` is not one: it gives the exit code of the command before it."""
    found = []
    for line, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE):
        if line == "echo $?":
            found[-1].exit_code = int(shown)
        else:
            found.append(Command(line, shown.strip()))
    return found


def matches(shown, output):
    pieces = (re.escape(_comparable(piece)) for piece in shown.split("..."))
    return re.fullmatch(".*?".join(pieces), _comparable(output)) is not None


def run_page(page, home):
    """The outcome of each command that the page runs. `home` is an empty folder."""
    folder, outputs = home / "reports", home / ".outputs"
    folder.mkdir()
    outputs.mkdir()
    ports, setup = _free_ports(), SETUPS / f"{page.stem}.sh"
    script, ran = [PRELUDE, "set -e", setup.read_text() if setup.exists() else "", "set +e"], []
    for block in blocks(page.read_text(encoding="utf-8")):
        if block.is_file:
            name = shlex.quote(block.title)
            script.append(f'mkdir -p "$(dirname {name})"; printf %s {shlex.quote(block.text)} >{name}')
        elif block.language == "console" and not block.is_marked_as_not_run:
            for command in commands(block):
                output = shlex.quote(str(outputs / str(len(ran))))
                script.append(f"{{ {command.line}\n}} >{output} 2>&1; echo $? >{output}.exit")
                ran.append(command)
    _run_shell(SHOWN_PORT.sub(lambda shown: shown[1] + ports[shown[2]], "\n".join(script)), folder, home)
    outcomes = []
    for index, command in enumerate(ran):
        output = (outputs / str(index)).read_text(encoding="utf-8").replace(str(home), "~")
        for shown_port, port in ports.items():
            output = output.replace(f"127.0.0.1:{port}", f"127.0.0.1:{shown_port}")
        outcomes.append(Outcome(command, output, int((outputs / f"{index}.exit").read_text())))
    return outcomes


def _comparable(text):
    """The text without what differs between two runs: numbers, ids, hashes, and the layout that follows from them."""
    return re.sub(r"\s+|[-─]{2,}", "", VARYING.sub("#", text))


def _free_ports():
    with ExitStack() as stack:
        servers = {shown: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for shown in ("8000", "8001")}
        return {shown: str(server.getsockname()[1]) for shown, server in servers.items()}


def _run_shell(script, folder, home):
    environment = os.environ | {
        "HOME": str(home),
        "GIT_CONFIG_GLOBAL": str(home / ".gitconfig"),
        "PATH": os.pathsep.join((sysconfig.get_path("scripts"), os.environ["PATH"])),
        "REPO": str(ROOT),
        "MPLCONFIGDIR": os.environ.get("MPLCONFIGDIR", str(Path.home() / ".cache/matplotlib")),
    }
    (home / ".page.sh").write_text(script, encoding="utf-8")
    command = ["bash", home / ".page.sh"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, process_group=0) as shell:
        try:
            assert shell.wait(timeout=900) == 0, "the page's set-up failed, or a command ended the shell"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # the servers that it left running
