"""Keep a command's own words from being found in a complaint that repeats them."""

import errno
import os
import re
from functools import lru_cache

from pepewatchd.processes.diagnosis import shell_prefix
from pepewatchd.processes.script import NO_DIRECTORY
from pepewatchd.triggers.probe import source

_FILE_ERRORS = "|".join(map(os.strerror, (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR)))
_LONGEST_COMPLAINT = 4096
_XTRACE = re.compile(r"(?:\bset|sh)(?: +-\w+)* +-[a-z]*x|\bxtrace\b")
_WORD = re.compile(rb"[\w\x80-\xff]+")


class Sieve:
    """Takes `ready` out of `cat: ready.txt: No such file or directory`, in a stream."""

    def __init__(self, command: str, shell: str) -> None:
        self._source = command, shell
        self._held_back = b""

    def __call__(self, data: bytes, last: bool) -> bytes:
        data, self._held_back = self._held_back + data, b""
        if b":" not in data and b"+" not in data:
            return data
        words, beginning, complaint = _patterns(*self._source)
        start = data.rfind(b"\n") + 1
        # A complaint is often written in pieces.
        if not last and len(data) - start < _LONGEST_COMPLAINT and beginning.match(data, start):
            data, self._held_back = data[:start], data[start:]

        def sift(line: re.Match[bytes]) -> bytes:
            if line["shell"]:
                return b"\n"
            return _WORD.sub(lambda word: b"" if word[0] in words else word[0], line[0])

        return complaint.sub(sift, b"\n" + data)[1:] if data else data


@lru_cache(maxsize=64)
def _patterns(command: str, shell: str) -> tuple[set[bytes], re.Pattern[bytes], re.Pattern[bytes]]:
    """A complaint is the shell's, or `program: this: that`, or `any word: …` about a file."""
    programs = "|".join(map(re.escape, source.programs(command) - {""})) or "(?!)"
    names = "|".join(map(re.escape, set(re.findall(r"[\w.+-]+", command)))) or "(?!)"
    path, own = r"(?:\S{0,200}/)?", rf"{shell_prefix(shell)}|{NO_DIRECTORY}"
    if _XTRACE.search(command):
        own += r"|\++ "
    beginning = rf"{own}|{path}(?:{names}): "
    complaint = (
        rf"\n(?:(?P<shell>{own}).*|{path}(?:{programs}): .*: .*"
        rf"|{path}(?:{names}): .*(?:{_FILE_ERRORS}).*)"
    )
    words = set(_WORD.findall(os.fsencode(command)))
    return words, re.compile(os.fsencode(beginning)), re.compile(os.fsencode(complaint))
