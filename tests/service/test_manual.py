"""The man pages are clean, and cover every command, option, operation and configuration key."""

import asyncio
import inspect
import os
import re
import subprocess
from functools import cache
from unittest.mock import MagicMock

import click
import pytest

from pepectl.main import SHORT_FORMS, pepectl
from pepectl.service.files import shipped
from pepewatchd.api.call import operations_of
from pepewatchd.catalog import CONDITION_SECTIONS
from pepewatchd.config.live import LiveConfig
from pepewatchd.config.loading import keys
from pepewatchd.config.settings import Config
from pepewatchd.main import main as pepewatchd
from pepewatchd.wiring import Wiring
from tests.service.option_list import PAGE, regenerated
from tests.support.programs import need

MAN = shipped("man")
PAGES = sorted(page.name for page in MAN.glob("*.[1-8]"))
CONDITION_FLAGS = {
    flag
    for listed in CONDITION_SECTIONS.values()
    for option in listed
    for flag in filter(None, (option.flag, option.short))
}


@cache
def rendered(page):
    """Return the page as plain text, with each paragraph and each heading on one line."""
    command = [need("mandoc"), "-T", "ascii", "-O", "width=1000", MAN / page]
    return re.sub(".\b", "", subprocess.check_output(command, text=True))


def section(page, heading):
    return re.search(rf"^{heading}\n(.*?)^\S", rendered(page), re.M | re.S)[1]


def commands(group=pepectl, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        elif path or name not in SHORT_FORMS:
            yield " ".join((*path, name)), command


def options(command):
    flags = (parameter for parameter in command.params if isinstance(parameter, click.Option))
    return {name for flag in flags for name in (*flag.opts, *flag.secondary_opts)}


def operations():
    groups = re.findall(r'case "(\w+)"', inspect.getsource(Wiring.api))
    assert "watch" in groups

    async def wire():
        parts = Wiring(MagicMock(), LiveConfig(Config()), MagicMock(), None, "host")
        return {
            f"{each}.{verb}" for each in groups for verb in operations_of(parts.api(None, each))
        }

    return asyncio.run(wire())


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][a-z-]*", text))


@pytest.mark.parametrize("page", PAGES)
def test_mandoc_has_no_complaint(page):
    lint = subprocess.run(
        [need("mandoc"), "-T", "lint", page], cwd=MAN, capture_output=True, text=True,
        env={"PATH": os.environ["PATH"]},
    )  # fmt: skip
    # Which other manuals are installed is up to the machine.
    foreign = re.compile(r"referenced manual not found: Xr (?!pepe)|outdated mandoc.db")
    complaints = (lint.stdout + lint.stderr).splitlines()
    assert [line for line in complaints if not foreign.search(line)] == []
    assert section(page, "EXAMPLES").strip()


def test_each_command_is_listed_with_just_the_options_that_it_has():
    listed = [line.strip() for line in section("pepectl.1", "COMMANDS").splitlines()
              if re.match(r" {5}\S", line)]  # fmt: skip
    for name, command in commands():
        synopses = [line for line in listed if f"{line} ".startswith(f"{name} ")]
        assert len(synopses) == 1, f"pepectl.1 must list '{name}' once"
        of_add = options_in(section("pepectl.1", "ADDING A WATCH"))
        if name in ("watch edit", "watch again"):
            assert options(command) <= of_add, name
        else:
            described = of_add if name == "watch add" else options_in(synopses[0])
            conditions = (
                CONDITION_FLAGS | {"--no-stays-open", "--no-raw"} if name == "wait" else set()
            )
            assert described | conditions == options(command), name
        listed.remove(synopses[0])
    assert listed == []


@pytest.mark.parametrize("name", ["watch add", "wait"])
def test_the_help_has_examples_then_a_dozen_options_then_each_other_once(name):
    command = dict(commands())[name]
    opening, rest = command.get_help(click.Context(command)).split("\nMost used:\n")
    row = re.compile(r"^  (?:-\w, )?(--[a-z-]+)", re.M)
    assert "Examples:" in opening
    assert len(row.findall(rest.split("\n\n")[0])) == 12
    flags = [each.opts[0] for each in command.params if isinstance(each, click.Option)]
    assert sorted(row.findall(rest)) == sorted([*flags, "--help"])


def test_each_short_form_is_described_and_is_its_watch_command():
    described = re.findall(r"\w+", section("pepectl.1", "SHORT FORMS"))
    known = dict(commands())
    for short, name in SHORT_FORMS.items():
        assert short in described
        assert pepectl.get_command(click.Context(pepectl), short) is known[f"watch {name}"]


@pytest.mark.parametrize(
    ("page", "command"), [("pepectl.1", pepectl), ("pepewatchd.8", pepewatchd)]
)
def test_the_programs_own_options_are_described(page, command):
    assert options(command) - options_in(section(page, "OPTIONS")) == set()


def test_each_configuration_key_is_described_under_its_section():
    parts = re.split(r"^ {0,3}\[(\w+)\].*\n", rendered("pepewatch.toml.5"), flags=re.M)
    described = dict(zip(parts[1::2], parts[2::2], strict=True))
    for name, names in keys().items():
        words = re.findall(r"\w+", re.split(r"^\S", described[name], flags=re.M)[0])
        assert set(names) - set(words) == set(), name
    assert "targets" in described


def test_each_operation_is_described():
    described = set(re.findall(r"\w+\.\w+", rendered("pepewatch-protocol.7")))
    assert operations() - described == set()


def test_the_option_list_is_the_catalogs():
    assert PAGE.read_text() == regenerated(PAGE.read_text()), "Run: ./run manual"
