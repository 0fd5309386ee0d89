"""The manual's examples run, its links resolve, and it agrees with the command line."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from marules.cli import main
from marules.config.command import Command
from tests.support import run_cli

PROJECT_ROOT = Path(__file__).parents[1]
README = PROJECT_ROOT / "README.md"
PAGES = [README, *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]")
# A command that matches needs a download, a saved run or the reader's own files, so it is parsed but not run.
EXTERNAL_INPUT_PATTERN = re.compile(r" (fetch|report) |[ '\"]\^?[A-Z]{3}\b|\.csv|\.xlsx|paper\.toml")


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def find_command_lines(page):
    lines = "".join(find_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line.partition("#")[0].strip() for line in lines if line.startswith("marules ")]


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def get_flags(command_name):
    parameters = main.get_command(None, command_name).params
    return {
        flag
        for parameter in parameters
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("--")
    }


def split_command_line(line):
    """Return the command name and the arguments of `line`, without any redirection."""
    name, *arguments = shlex.split(line.partition(" >")[0])[1:]
    return name, arguments


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ("strategies", "data"):
        shutil.copytree(PROJECT_ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("downloads"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page, "python")], ids=lambda page: page.stem
)
def test_the_python_examples_run(page, checkout, capsys):
    namespace = {"__name__": "example"}
    for block in find_code_blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if find_command_lines(page)], ids=lambda page: page.stem)
def test_the_commands_run_in_order_and_the_others_have_valid_options(page, checkout):
    for line in find_command_lines(page):
        name, arguments = split_command_line(line)
        if EXTERNAL_INPUT_PATTERN.search(line):
            assert set(FLAG_PATTERN.findall(line)) <= get_flags(name), line
            main.get_command(None, name).make_context(name, arguments)  # raises UsageError for a missing value
        else:
            assert run_cli(name, *arguments).stdout, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_resolves(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"


def test_the_manual_names_every_flag_and_no_other():
    implemented = set().union(*(get_flags(command.value) for command in Command))
    documented = {flag for page in PAGES for flag in FLAG_PATTERN.findall(page.read_text("utf-8"))}
    other_programs = {"--count", "--data", "--full", "--memory", "--table"}  # of the benchmark scripts
    assert documented - other_programs - {"--help", "--version"} == implemented


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in README.read_text("utf-8")] == []
