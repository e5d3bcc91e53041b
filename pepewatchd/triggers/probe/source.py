"""What can be told from a command's text. These are hints: the shell alone parses it."""

import os
import re
import shlex
from functools import lru_cache
from typing import NamedTuple

from pepewatchd.processes.script import QUOTED

SUBSTITUTION = re.compile(r"\$\((?!\()|`|<\(")

# They run another program, and pass its status on.
_WRAPPERS = frozenset(("command", "doas", "env", "nice", "ssh", "sudo", "timeout"))
_SHELL = re.compile(r"eval|su|(?:\S*/)?(?:s|a|ba|da|k|z)?sh")
_PREFIX = re.compile(r"(?s)[!{]|\w+=.*|if|then|elif|else|while|until|do|time")
_KEYWORD = re.compile(r"[!{]|(?:if|for|while|until|case)\b")
_OPERATOR = re.compile(r"[;|&(`]+")
_JOINS = re.compile(r"[;|(`\n]|(?<![<>])&")
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_AFTER_PIPE = re.compile(_PIPE.pattern + r"&?(?:(?:‹\d›)?[<>]+&?‹[^›]*›)*\Z")
_TESTS = ("‹if›", "‹elif›", "‹while›", "‹until›", "!")
_IN_BACKGROUND = re.compile(_PIPE.pattern + r"[^;\n)]*(?<![<>&|])&(?![&>])")
_MERGES_STDERR = re.compile(r"(?:\bexec|\bdone|\bfi|[;\s]\}|(?<!\$)\([^()]*\))\s+2>&1")
_QUOTED_OR_COMMENT = re.compile(rf"{QUOTED.pattern}|(?<![^\s;])#[^\n]*")
_WORD = re.compile(r"[\w./-]+")
_LAYOUT = re.compile(r"\\\n|[\s;]|‹1›(?=>)")


class Context(NamedTuple):
    """Where a simple command stands."""

    after_pipe: bool = False
    guarded: bool = False  # `||` takes its status.
    tested: bool = False  # `if`, `while`, `!` or `&&` does.


@lru_cache(maxsize=256)
def uncommented(command: str) -> str:
    """Return the text that the other functions here take."""
    return _QUOTED_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else found[0], command)


@lru_cache(maxsize=256)
def context(simple: str, command: str) -> Context:
    """`simple` is as bash reported it. If it stands in several places or none, assume the worst."""
    text, wanted = _squeezed(command), _squeezed(simple)
    if wanted not in text:  # bash moves redirections to the end.
        wanted = re.split(r"(?:‹\d›)?[<>]", wanted)[0]
    if not (wanted and wanted in text):
        return Context(after_pipe=bool(_PIPE.search(text)))
    pieces = text.split(wanted)
    sides = [(wanted.join(pieces[:n]), wanted.join(pieces[n:])) for n in range(1, len(pieces))]
    return Context(
        any(_AFTER_PIPE.search(before) for before, _ in sides),
        all(_is_guarded(before, after) for before, after in sides),
        all(before.endswith(_TESTS) or after.startswith("&&") for before, after in sides),
    )


def _squeezed(text: str) -> str:
    """Return it without the layout, in which bash differs from the user, and with words marked."""
    return _LAYOUT.sub("", _WORD.sub(r"‹\g<0>›", text))


def _is_guarded(before: str, after: str) -> bool:
    """`x=$(cmd) || …` guards cmd, but `test -z "$(cmd)" || …` guards only test."""
    after = after.lstrip("}")
    if not re.match(r'[)`]"?\|\|', after):
        return after.startswith("||")
    while (outer := re.sub(r"\([^()]*\)", "", before)) != before:
        before = outer
    opening = before.rpartition("(" if after[0] == ")" else "`")[0]
    return opening.endswith(("=$", '="$', "=", '="')) or (after[0] == ")" and opening[-1:] != "$")


@lru_cache(maxsize=256)
def programs(command: str) -> frozenset[str]:
    """Return the names of what it may run. After sudo and the like, that is any word."""
    found: set[str] = set()
    at_start, wrapped = True, False
    for word in _words(command.replace("\n", " ; ")):
        if _OPERATOR.fullmatch(word):
            at_start, wrapped = True, False
        elif wrapped and " " in word:  # As in: ssh host 'grep x file'
            found |= programs(word) if is_one_call(word) else set()
        elif wrapped or (at_start and not _PREFIX.fullmatch(word)):
            found.add(name := os.path.basename(word))
            at_start, wrapped = False, wrapped or name in _WRAPPERS
    return frozenset(found)


def is_one_call(command: str) -> bool:
    return not _JOINS.search(_masked(command).strip())


@lru_cache(maxsize=256)
def plain_list(command: str) -> tuple[str, ...]:
    """Return the calls of `a; b; c`, or none if it is anything more."""
    spans = (each.span() for each in re.finditer("[^;]+", _masked(command)))
    calls = tuple(command[start:end].strip() for start, end in spans)
    is_plain = all(is_one_call(call) and not _KEYWORD.match(call) for call in calls)
    return tuple(filter(None, calls)) if is_plain and not hides_a_status(command) else ()


def hides_a_status(command: str) -> bool:
    """Say whether it has a pipe or a substitution."""
    expanded = QUOTED.sub(lambda found: found[0] if found[0][0] == '"' else "_", command)
    return bool(_PIPE.search(_masked(command)) or SUBSTITUTION.search(expanded))


def backgrounds_a_pipeline(command: str) -> bool:
    return bool(_IN_BACKGROUND.search(_masked(command)))


def merges_stderr(command: str) -> bool:
    """Say whether a `2>&1` holds for more than one simple command."""
    return bool(_MERGES_STDERR.search(_masked(command)))


def last_stage(command: str) -> str:
    """Return the end of the command from its last pipe on, if that is one call. Otherwise ""."""
    stage = command[max((found.end() for found in _PIPE.finditer(_masked(command))), default=0) :]
    return stage if is_one_call(stage) and ")" not in _masked(stage) else ""


def operand_words(call: str) -> set[str]:
    """Return the words in its arguments that are no options, in lower case."""
    arguments = [each for each in _words(call.replace("2>&1", ""))[1:] if each[:1] != "-"]
    return set(re.findall(r"\w+", " ".join(arguments).lower()))


@lru_cache(maxsize=256)
def nested_scripts(command: str) -> tuple[str, ...]:
    """Return the pipelines and substitutions that it hands to another shell, as with `sh -c`."""
    scripts, in_shell = [], False
    for word in _words(command):
        if in_shell and " " in word and hides_a_status(word):
            scripts.append(word)
        in_shell = not _OPERATOR.fullmatch(word) and (in_shell or bool(_SHELL.fullmatch(word)))
    return tuple(scripts)


@lru_cache(maxsize=256)
def _masked(command: str) -> str:
    """Return it with an underscore for each character that is quoted."""
    return QUOTED.sub(lambda found: "_" * len(found[0]), command)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return command.split()
