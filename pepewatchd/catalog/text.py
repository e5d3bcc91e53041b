"""Keep other people's text inert and short, and put numbers in words."""

import re

# Controls, lone surrogates, and what reorders or breaks the text around it on a screen.
_CONTROL = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]"
_NOT_IN_TEXT = r"\x00-\x06\x0e-\x1a\x1c-\x1f"
_GARBLED = rf"[{_NOT_IN_TEXT}\ufffd](?:[^{_NOT_IN_TEXT}\ufffd]{{0,20}}[{_NOT_IN_TEXT}\ufffd]){{3,}}"
# ECMA-48: a control sequence, a string such as a title or a link, or a plain escape.
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\x07\x1b\n]*|[ -/]*[0-~])"


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no encoding and no chat service accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def visible(text: str, *, keep_lines: bool = False) -> str:
    """Spell out control characters, so that the text cannot drive a terminal or forge a line."""
    if (text.replace("\n", "") if keep_lines else text).isprintable():
        return text
    if keep_lines:
        return re.sub(rf"(?![\n\t]){_CONTROL}", _spelled, text.replace("\r\n", "\n"))
    return re.sub(_CONTROL, _spelled, text)


def readable(text: str) -> str:
    """Return a program's output as plain lines: no terminal codes, controls or binary data.

    Of a line that was drawn again and again, such as a progress bar, the last form counts.
    Decode bytes for it with errors="replace".
    """
    text = re.sub(_GARBLED, _unless_text, well_formed(text))
    text = re.sub(r"\x1b\[[01]?G", "\r", text)  # To the first column.
    text = re.sub(r"\x1b\[[0-9;]*[EFHf]", "\n", text)  # To another line.
    return "\n".join(map(_as_drawn, re.sub(_ESCAPE, "", text).split("\n")))


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: characters - 1]}…"


def format_number(value: float) -> str:
    """Return it in full, and a whole one without a fraction."""
    return repr(value).removesuffix(".0")


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _spelled(control: re.Match[str]) -> str:
    return ascii(control[0])[1:-1]  # A codec would be imported at first use, which can fail.


def _unless_text(run: re.Match[str]) -> str:
    """Text in an old encoding has no controls, and a list that NULs part has no broken bytes."""
    is_binary = "\ufffd" in run[0] and re.search(rf"[{_NOT_IN_TEXT}]", run[0])
    return "\n[binary data]\n" if is_binary else run[0]


def _as_drawn(line: str) -> str:
    shown: list[str] = []
    for character in line.rstrip().rpartition("\r")[2]:
        if character != "\b":
            shown.append(character)
        elif shown:
            shown.pop()
    return re.sub(rf"(?!\t){_CONTROL}", "", "".join(shown))
