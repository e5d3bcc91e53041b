import random

import pytest

from pepewatchd.catalog.credentials import Mask, MaskedStream, secret_values, without_pieces

KEY = "-----BEGIN-----\nMIIEvQIBADANBg\n-----END-----"
LONG = random.Random(1).randbytes(10_000).hex()
mask = Mask(["it's/s3cret", KEY, LONG])

MASKED = [
    *((f"postgres://app:{each}@db/shop", "postgres://***@db/shop") for each in
      ("Zq7?cd9f", "Zq7#cd9f", "Zq7/cd9f", "Zq7@cd9f", "1234/cd", "Zq7'cd9f", "a/b@c?d#e")),
    ("https://me:12#a/b@host https://t0ken@host", "https://***@host https://***@host"),
    ("smtp://me@example.org:pw@host", "smtp://***@host"),
    ("http://proxy/?to=mysql://root:pw@db", "http://proxy/?to=mysql://***@db"),
    ("get?a=1&api_key=xyz&b=2", "get?a=1&api_key=***&b=2"),
    ("> Authorization: Bearer abc\r\n", "> Authorization: Bearer ***\r\n"),
    ('{"authorization": "Basic dTpw=="}', '{"authorization": "Basic ***"}'),
    ("sent bearer eyJhbGci.eyJzdWIi.SflK-xw_RJ twice", "sent bearer *** twice"),
    ("https://api.telegram.org/bot123:AAF-x/getMe", "https://api.telegram.org/bot***/getMe"),
    ("it's/s3cret, it%27s%2Fs3cret, 'it'\\''s/s3cret'", "***, ***, '***'"),
    (KEY.replace("\n", "\r\n"), "***\r\n***\r\n***"),
    pytest.param(f"a {LONG} b", "a *** b", id="long"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "shown"), MASKED)
def test_a_secret_is_masked_however_it_is_read_or_cut(text, shown):
    assert mask(text) == shown == mask(shown)
    data, whole = text.encode(), shown.encode()
    for at in range(0, len(data), 1 + len(data) // 100):
        stream = MaskedStream(mask)
        pieces = stream.feed(data[:at]) + stream.feed(data[at:]) + stream.finish()
        assert pieces.replace(b"******", b"***") == whole
        assert whole.endswith(mask.cut(data, at)) and whole.startswith(mask.cut(data, 0, at))


@pytest.mark.parametrize(
    "text",
    [
        "https://registry.npmjs.org/@scope/name",
        "http://localhost:8080/users?mail=me@example.org",
        "http://[::1]:8080/@me",
        "file:///srv/a@b s3://bucket/logo@2x.png",
        "['http://a:80','me@example.org']",
        'Bearer authentication failed. WWW-Authenticate: Bearer realm="x"',
        'curl -H "Authorization: Bearer $TOKEN"',
        "a name that is not UTF-8: \udcff",
    ],
)
def test_other_text_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"at mysql://root:Zq7c", b"at mysql://***"),
        (b"at it's/s3", b"at ***"),
        (b"at it's\x1b[1m/s3\x1b[", b"at ***"),
        (b"Bearer eyJh", b"Bearer ***"),
        (b"at http://host:8080", b"at http://host:8080"),
    ],
)
def test_output_that_broke_off_may_end_in_a_secret(data, shown):
    assert mask.cut(data, complete=False) == shown


def test_a_stream_holds_back_no_plain_text():
    assert MaskedStream(mask).feed(b"Working...") == b"Working..."


def test_what_an_error_quotes_of_a_secret_is_masked():
    assert without_pieces("no number in 'mysql://root:Zq7c'", ["root:Zq7cd9f"]) == (
        "no number in 'mysql://***'"
    )


def test_a_variable_is_a_secret_by_its_name_and_length():
    secret = ["PGPASSWORD", "HTPASSWD_X", "aws_secret_id", "GH_TOKEN", "API_KEY", "MYSQL_PWD"]
    secret += ["REDISCLI_AUTH"]
    plain = ["PWD", "OLDPWD", "TOKEN_FILE", "MONKEY"]
    variables = {name: f"{name}-value" for name in secret + plain} | {"A_TOKEN": "short"}
    assert secret_values(variables) == [f"{name}-value" for name in secret]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a Zq7\x1b[01;31m\x1b[Kcd9\x1b[m\x1b[KfXk2 b", "a *** b"),
        ("\x1b[1mZq7c\x1b[?25ld9fXk2\x1b(B\x1b[m", "\x1b[1m***\x1b(B\x1b[m"),
        ("Bearer\x1b[m Hk3abcdef9", "Bearer\x1b[m ***"),
        ("db://me\x1b[1m:pw\x1b[m@host", "db://***@host"),
        ("\x1b[1mplain\x1b[m", "\x1b[1mplain\x1b[m"),
    ],
)
def test_terminal_codes_hide_no_secret(text, shown):
    mask = Mask(["Zq7cd9fXk2"])
    assert mask(text) == shown
    data, stream = text.encode(), MaskedStream(mask)
    splits = [(data[:at], data[at:]) for at in range(len(data))]
    for pieces in (*splits, [bytes([each]) for each in data]):
        assert (b"".join(map(stream.feed, pieces)) + stream.finish()).decode() == shown
