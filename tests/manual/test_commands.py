"""Every command in Start and in the guides does what its page shows, or the page says what it needs."""

import itertools
import shlex

import click
import pytest

from benchproof.cli import cli
from tests.manual.transcript import PAGES, SHELLS, blocks, commands, matches, run_page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.mark.slow
@each_page
def test_the_commands_print_what_is_shown(page, tmp_path):
    wrong = [outcome for outcome in run_page(page, tmp_path) if not outcome.is_as_shown]
    assert not wrong, "\n".join(f"{outcome}\nThe page shows:\n{outcome.command.shown}\n" for outcome in wrong)


@each_page
def test_every_command_is_run_or_marked(page):
    for block in blocks(page.read_text()):
        if block.language in SHELLS and not block.is_file and not block.is_marked_as_not_run:
            assert (block.language, block.text[:2]) == ("console", "$ "), block.text


@each_page
def test_commands_that_are_not_run_have_real_flags(page):
    marked = (block for block in blocks(page.read_text()) if block.is_marked_as_not_run)
    for command in itertools.chain.from_iterable(map(commands, marked)):
        if command.line.startswith("benchproof "):
            _, name, *words = shlex.split(command.line, comments=True)
            known = {flag for option in cli.get_command(click.Context(cli), name).params for flag in option.opts}
            own = itertools.takewhile(lambda word: word not in ("--", "|", "&&"), words)
            assert {word.partition("=")[0] for word in own if word.startswith("--")} <= known, command.line


@pytest.mark.parametrize(
    ("shown", "output", "expected"),
    [
        ("b is 2.5% faster", "b is\n 1,204.75%  faster\n", True),
        ("b is 2.5% faster", "b is 2.5% slower", False),
        ("b is faster", "b is faster. It also failed.", False),
        ("run 20261225-095813-4becdc\n...\nDone.", "run 20270101-000000-a1b2c3\nround 1\nround 2\nDone.", True),
        ("first ... second", "second first", False),
    ],
)
def test_output_is_compared_apart_from_its_numbers(shown, output, expected):
    assert matches(shown, output) is expected


def test_wrong_output_and_wrong_exit_codes_are_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        '```text title="in/a.txt"\nit\'s here\n```\n\n'
        "```console\n$ cd in\n$ cat a.txt\nit's here\n$ cat a.txt\nit's gone\n$ false\n$ false\n$ echo $?\n1\n```\n\n"
        '```console title="Needs a GPU"\n$ false\n```\n'
    )
    assert [outcome.is_as_shown for outcome in run_page(page, tmp_path)] == [True, True, False, False, True]
