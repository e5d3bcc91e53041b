"""--url on HTML: the text that a browser shows, --raw, and sign-in pages."""

from hashlib import blake2b

import httpx
import pytest

from pepewatchd.triggers.network.redirects import Trail
from pepewatchd.triggers.network.visible import VisibleText
from tests.triggers.network.test_url import result, url

RUSSIAN = "Нет в наличии"


def visible(source, size):
    parser = VisibleText()
    pieces = [source[start : start + size] for start in range(0, len(source), size)]
    return "".join(parser.take(each, last=False) for each in pieces) + parser.take("", last=True)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<p>Sold&nbsp;out</p>", "Sold out"),
        ("<p>\n  Sold\n  <b>o</b>ut </p><p>R&amp;D &#8364;5<br>AT&T", "Sold out\nR&D €5\nAT&T"),
        ("<p>Aus&shy;ver<wbr>kauft", "Ausverkauft"),
        ("<title>a</title><style>b</style><script>'<p>c'</script><!-- <p>d -->e", "e"),
        ("<noscript><div>a</noscript><template><td>b</template><dialog>c</dialog>d", "d"),
        ("<div hidden><div>a</div>b</div><i style='top:0; DISPLAY: none'>c</i>d", "d"),
        ("<p hidden>a<section>b</section><ul><li hidden>c<li>d<li hidden>e</ul>f", "b\nd\nf"),
        ("<table><tr hidden><td>a<tr><td>b<td>c<tr><th>d</table>", "b c\nd"),
        ("<body style='display:none'><img hidden>a", "a"),
        ("<pre>a  1\r\n<b>b</b> 2\n</pre>c\nd", "a 1\nb 2\nc d"),
        ("<input type=submit value='Sold out'><input type=hidden value=token>", "Sold out"),
        ("<a title='x > y'>1 < 2</a><![what]>!<a href='cut", "1 < 2!"),
        ("<b>" * 2000 + "a<i hidden>b</i>c", "ac"),
    ],
    ids=lambda value: value[:20],
)
def test_visible_text_is_the_same_wherever_the_source_is_cut(source, text):
    assert {visible(source, size) for size in (1, 2, 7, len(source))} == {f"{text}\n"}


@pytest.mark.parametrize("around", ["<script>{}</script>", "<!--{}-->", '<img src="{}">'])
def test_what_is_long_and_unseen_is_skipped(around):
    assert visible("a" + around.format("x> y" * 500_000) + "b", 65_536) == "ab\n"


def test_an_endless_tag_is_refused():
    with pytest.raises(ValueError, match="256 KiB"):
        visible("<a " + "b='c' " * 100_000, 65_536)


SCRIPTED = "<p data-n=3>Wait<script>say('ready')</script>"
APP = "<title>Shop</title><noscript>Turn scripts on</noscript><div id=app></div>"
NOT = {"negate": True}


@pytest.mark.parametrize(
    ("page", "raw", "rules", "expected", "names_raw"),
    [
        ("<p>Sold&nbsp;out</p>", False, {"contains": "Sold out"} | NOT, "not met", False),
        ("<p>Sold&nbsp;out</p>", False, {"contains": "Sold\xa0out"} | NOT, "not met", False),
        ("<p>In stock</p>", False, {"contains": "Sold out"} | NOT, "met", False),
        ("<h1>OK</h1>", False, {"equals": "OK"}, "met", False),
        ("<h1>OK</h1>", False, {"equals": "<h1>OK</h1>"} | NOT, "error", True),
        ("<h1>Jobs: <b>7</b>", False, {"matches": r"Jobs: (\d+)", "below": 5}, "not met", False),
        ("<h1>7</h1>", False, {"above": 5}, "met", False),
        (SCRIPTED, False, {"contains": "ready"}, "not met", True),
        (SCRIPTED, False, {"contains": "ready"} | NOT, "error", True),
        (SCRIPTED, False, {"matches": r"data-n=(\d+)", "above": 1}, "error", True),
        (SCRIPTED, True, {"contains": "ready"}, "met", False),
        ('{"a": "<b>x</b>"}', False, {"field": "a", "equals": "<b>x</b>"}, "met", False),
        ("a  &amp; b", False, {"equals": "a  &amp; b"}, "met", False),
        (APP, False, {"contains": "x"}, "error", True),
        (APP, False, {"contains": "x"} | NOT, "error", True),
        (APP, False, {"changed": True}, "error", True),
        (APP, False, {}, "met", False),
    ],
)
def test_the_rules_read_what_is_shown(dry_run, web, page, raw, rules, expected, names_raw):
    web.body = page.encode()
    check = dry_run(url(f"{web.url}/page", raw=raw), **rules)
    assert (result(check), "--raw" in (check["error"] or check["note"])) == (expected, names_raw)


def test_an_error_page_needs_no_text(dry_run, web):
    web.status, web.body = 503, APP.encode()
    assert dry_run(url(f"{web.url}/page", status="2xx"), contains="x", negate=True)["met"]


CYRILLIC = f'<meta charset="windows-1251"><p>{RUSSIAN}'
CHARSETS = {
    "meta": (CYRILLIC.encode("cp1251"), "", False, "not met"),
    "meta, raw": (CYRILLIC.encode("cp1251"), "", True, "not met"),
    "header": (CYRILLIC.encode("koi8-r"), "?charset=koi8-r", False, "not met"),
    "byte order mark": (CYRILLIC.encode("utf-16"), "", False, "not met"),
    "none": (f"<p>{'я' * 40_000} {RUSSIAN}".encode(), "", False, "not met"),
    "none, a byte on": (f"<p> {'я' * 40_000} {RUSSIAN}".encode(), "", False, "not met"),
    "wrong": (CYRILLIC.encode("cp1251"), "?charset=utf-8", False, "error"),
    "no browser's": (CYRILLIC.encode(), "?charset=iso-2022-kr", False, "error"),
}


@pytest.mark.parametrize("case", CHARSETS)
def test_a_pages_charset_counts(dry_run, web, case):
    web.body, query, raw, expected = CHARSETS[case]
    check = dry_run(url(f"{web.url}/page{query}", raw=raw), contains=RUSSIAN, negate=True)
    assert result(check) == expected


def test_changed_is_about_the_text(watcher, web):
    web.body = b"<script>token=1</script><p>Version 1"
    watcher.add(url(f"{web.url}/page"), changed=True)
    web.body = b"<script>token=2</script>\n<p class=new>Version  1</p>"
    assert watcher.unmet()["error"] is None
    web.body = b"<p>Version 2"
    assert watcher.pepe.client.check("w")["state"] == "done"


@pytest.mark.own_daemon
def test_a_page_that_does_not_end(watcher, web):
    def seen(query, **options):
        return watcher.dry_run(url(f"{web.url}/page?{query}"), **options)

    for web.body, query in ((b"done", "hold=1"), (b"<p>done", "hold=1&charset=utf-8")):
        assert seen(query, contains="done", check_timeout=600)["met"]
    before = watcher.peak_megabytes()
    for web.body, more in ((b"<p>", "<div>word "), (b"<p>a<script>", "1;"), (b"<p>a<!--", "b")):
        check = seen(f"then={more}", contains="never", negate=True, check_timeout=2)
        assert "the body" in check["error"]
    assert watcher.peak_megabytes() - before < 20


@pytest.mark.parametrize(
    ("trail", "is_sign_in"),
    [
        ("/health /sign-in?next=%2Fhealth", True),
        ("/health?full=1 /login?next=/health%3Ffull%3D1", True),
        ("/health /health/ /login?next=/health/ /login/form", True),
        ("/a%20b /login?next=/a%2520b", True),
        ("/ https://sso.test/?rd=https%3A%2F%2Fsite.test%2F", True),
        ("/ /home /login?next=/home", True),
        ("/actuator/health /login", True),
        ("/api/up /users/sign_in", True),
        ("/a /Login.php /a", False),
        ("/grafana /grafana/ /grafana/login", False),
        ("/signin /login", False),
        ("/a /plugin", False),
        ("/ /login?next=/", False),
        ("/latest /files/1", False),
        ("/search /find?q=search&all=", False),
        ("/a /b?mirror=https://other.test/a&odd=//[", False),
        ("/a?from=/a /b?from=/a", False),
        ("/a /cookie?back=/a /a?set=1", False),
    ],
)
def test_which_redirects_lead_to_a_sign_in_page(trail, is_sign_in):
    first, *others = (httpx.URL("http://site.test").join(each) for each in trail.split())
    followed = Trail({"url": str(first)})
    for each in others:
        response = httpx.Response(302, request=httpx.Request("GET", followed.url))
        followed.follow(response, httpx.Request("GET", each))
    assert followed.is_signing_in == is_sign_in


def test_a_sign_in_page_is_an_error(dry_run, web):
    address = f"{web.url}/redirect?to=/%3Fnext%3D/redirect"
    for negate in (False, True):
        error = dry_run(url(address), negate=negate)["error"]
        assert "--header" in error and "--status 3xx" in error
    assert dry_run(url(address, status="3xx"))["met"]
    assert dry_run(url(f"{web.url}/bounce"))["met"]


@pytest.mark.own_daemon
def test_the_digest_of_a_source_is_that_of_its_bytes(watcher, web):
    """Stored watches have such baselines, so another way to digest would fire them all."""
    web.body = f'<meta charset="windows-1251"><p>{RUSSIAN}'.encode("cp1251")
    watcher.add(url(f"{web.url}/page", raw=True), changed=True)
    assert watcher.unmet()["error"] is None
    stored = watcher.pepe.ctl("journal", "dump").stdout
    assert blake2b(web.body, digest_size=16).hexdigest() in stored
