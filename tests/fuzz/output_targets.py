"""Fuzz targets for what a program or a web server prints."""

import re
from contextlib import suppress

from pepewatchd.catalog.credentials import Mask, MaskedStream
from pepewatchd.catalog.text import readable
from pepewatchd.triggers.network.visible import VisibleText
from pepewatchd.triggers.probe import source
from pepewatchd.triggers.probe.echoes import Sieve
from pepewatchd.triggers.probe.failures import Use, find_failure, untraced
from pepewatchd.triggers.probe.trace import Trace, traced

_SECRET = "hunter2-xyzzy"
_MARK = b"\0\x1e"


def _pieces(whole, size=3):
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def page_text(data):
    """However it is cut, a page gives lines without a blank one or space at their ends."""
    html = data.decode(errors="replace")
    for pieces in ([html], _pieces(html)):
        page = VisibleText()
        with suppress(ValueError):
            text = "".join(page.take(each, last=False) for each in pieces)
            *lines, rest = (text + page.take("", last=True)).split("\n")
            assert not rest
            assert all(line and line == " ".join(line.split()) for line in lines)


def bash_trace(data):
    """Any command and any stderr end in the real status, and plain stderr passes unchanged."""
    typed, _, stderr = data.partition(b"\n")
    traced(command := typed.decode(errors="surrogateescape"))
    command = source.uncommented(command)
    Sieve(command, "/bin/bash")(stderr, True)
    for hint in (source.programs, source.plain_list, source.last_stage, source.nested_scripts):
        hint(command)
    for pieces in ([stderr], _pieces(stderr, 7)):
        trace = Trace(command)
        written = b"".join(map(trace.feed, pieces))
        assert _MARK in stderr or written == stderr
        pipelines = trace.pipelines(3) or [untraced(command, 3, written.decode(errors="replace"))]
        assert (pipelines[-1].status, pipelines[-1].is_last) == (3, True)
        for use in (Use(), Use(is_read=True)):
            find_failure(command, pipelines, use)


def masking(data):
    """Whatever stands around a secret, it is gone: from a text, a cut of it, and a stream."""
    before, _, after = data.partition(b"\n")
    mask, secret = Mask([_SECRET]), _SECRET.encode()
    output, stream = before + secret + after, MaskedStream(mask)
    assert _SECRET not in mask(output.decode(errors="replace"))
    assert secret not in b"".join(map(stream.feed, _pieces(output, 5))) + stream.finish()
    assert mask.cut(output, len(before) + 2, len(before) + 9) == b"***"
    assert not mask.cut(before + secret[:9], complete=False).endswith(secret[:9])


def readable_text(data):
    """Nothing is left that could drive a terminal, or that cannot be encoded."""
    text = readable(data.decode(errors="surrogateescape"))
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", text)
    text.encode()


def _records(*records):
    return b"".join(_MARK + each.replace(b"~", b"\0") for each in records)


TARGETS = {
    page_text: [
        b"<title>t</title><p>In <b>stock</b>&nbsp;now<p hidden>no<script>a<b</script><!-- c -->",
        b"<table><tr><td>a<td>&#x41;</table><pre>a\n b</pre><input type=submit value=Buy><![x]>",
    ],
    bash_trace: [
        b"cat f | grep x\n"
        + _records(b"7   1 0,0 cat f~", b"7   1 0,0 grep x~cat: f", b"7   1 1,1,1 builtin exit~"),
        b'x=$(a "b") || sh -c "c | d"\n'
        + _records(b'7   1 0,0 x=$(a "b")~', b'8 7 o 1 0,0 a "b"~', b"8 7  1 2,2 a~", b"8~"),
    ],
    masking: [
        b"https://me:pw@host/a?token=abc&x=\n Authorization: Bearer abcdefgh12345",
        b"hunter2-\n-xyzzy /bot123:abc postgres://a:",
    ],
    readable_text: [b"\x1b[32mok\x1b[0m 1%\r2%\n\x1b]0;t\x07a\bb\x1b[1G", b"\0\xff\1\xfe\2 text"],
}
