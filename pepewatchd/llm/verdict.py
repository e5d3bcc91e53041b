"""Ask a model a yes/no question, and read its answer.

A wrong yes spends a watch's only message, while an unclear answer costs one interval. So whatever
could be read two ways is unclear.
"""

import json
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Literal

from pepewatchd.catalog.text import shortened, well_formed
from pepewatchd.llm.client import Model
from pepewatchd.llm.prompts import VERDICT_SCHEMA, Evidence, inert, judging
from pepewatchd.llm.replies import Reply

Answer = Literal["yes", "no", "cannot tell", "unclear"]

REASON_CHARACTERS = 500
_QUOTE_CHARACTERS = 100
_LONGEST_ANSWER = 16_000  # Characters. An essay is no clear answer.

_WORDS: dict[str, Answer] = {
    **dict.fromkeys(("yes", "true", "sí", "si", "sì", "sim", "oui", "ja", "да", "是"), "yes"),
    **dict.fromkeys(("no", "false", "não", "non", "nein", "нет", "否"), "no"),
    **dict.fromkeys(("cannot tell", "cannot_tell", "can't tell", "unknown"), "cannot tell"),
}
_ANSWER_KEYS = ("met", "verdict", "answer")
_MARKUP = "[*_`\"'“”«»]"
_OPENING = re.compile(
    rf"(?:{_MARKUP}|[\s#¡✅❌])*"
    rf"(?:(?:final answer|answer|verdict|met|respuesta|veredicto){_MARKUP}*:(?:{_MARKUP}|\s)*)?"
    rf"([^\W_]+){_MARKUP}*",
    re.IGNORECASE,
)
_WORD_ENDS = re.compile(r"[ \t]*(?:\Z|[\r\n,!:;(—–。，]|\.(?![.\w])|-\s)")
_SENTENCE_GOES_ON = re.compile(r" (?:the|it|they|because|el|la|los|las|ya|porque)\b", re.IGNORECASE)
_HEDGE = re.compile(
    r"\A\W*(?:if|unless|when|once|or|and no|not|maybe|probably|perhaps|possibly|almost|partly"
    r"|partially|i think|i guess|si|cuando|o no|y no|casi|quizás?|tal vez|probablemente|creo)\b"
    r"|\b(?:but|however|not yet|pero|sin embargo|aún no|todavía no)\b"
    r"|\bno[*_]{0,3}(?:[.,!\r\n]|\Z)|\A[^\w\n]*\?",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(r"\b(?:still|yet|todavía|aún)\b", re.IGNORECASE)
_FENCE = re.compile(r"```[a-z]{0,20}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Verdict:
    answer: Answer
    reason: str  # One line. For an unclear answer, the start of what the model said.
    quote: str | None = None  # None if the reply has no place for one.


async def judge(model: Model, question: str, evidence: Evidence, now: str) -> tuple[Verdict, Reply]:
    """Make one call, or raise a Refusal."""
    reply = await model.complete(judging(question, evidence, now), schema=VERDICT_SCHEMA)
    verdict = parse_verdict(reply.text, cut_short=reply.cut_short)
    return supported(verdict, question, evidence, now), reply


def supported(verdict: Verdict, question: str, evidence: Evidence, now: str) -> Verdict:
    """Return it, unless it is a yes that rests on nothing."""
    if verdict.answer != "yes":
        return verdict
    if verdict.quote is None:  # Not every server keeps to the schema. Then words are all there is.
        if _UNFINISHED.search(verdict.reason) and not _UNFINISHED.search(question):
            return Verdict("cannot tell", f"its yes quotes nothing: {verdict.reason}")
        return verdict
    quote = _folded(verdict.quote).strip("\"'`“”«»….").strip()
    shown = f"Time: {now}" if evidence.output is None else f"{evidence.output}\n{evidence.status}"
    if not quote:
        if not (evidence.output or "").strip():  # That nothing was printed may be the answer.
            return verdict
        return Verdict("cannot tell", f"its yes quotes nothing: {verdict.reason}")
    if quote in _folded(shown) or quote in _folded(inert(shown)):
        return verdict
    quoted = shortened(" ".join(verdict.quote.split()), _QUOTE_CHARACTERS)
    return Verdict("cannot tell", f'its yes quotes "{quoted}", which is not in the evidence')


def parse_verdict(reply: str, *, cut_short: bool = False) -> Verdict:
    """`cut_short` says that the token limit ended the reply, so only whole JSON can count."""
    text = well_formed(reply).lstrip("\ufeff")
    verdict = None
    if len(text) <= _LONGEST_ANSWER:
        verdict = _from_json(text)
        if verdict is None and not cut_short:
            verdict = Verdict(*_from_words(unicodedata.normalize("NFC", text)))
    if verdict is None or verdict.answer == "unclear":
        verdict = Verdict("unclear", text)
    return replace(verdict, reason=shortened(" ".join(verdict.reason.split()), REASON_CHARACTERS))


def _folded(text: str) -> str:
    """A model that copies words keeps neither their padding nor, always, their case."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _from_json(text: str) -> Verdict | None:
    """The object must open the reply or follow a lead-in: elsewhere it may be quoted evidence."""
    lead_in, brace, rest = text.partition("{")
    lead_in = _FENCE.sub("", lead_in).strip()
    if not brace or (lead_in and not _announces_an_answer(lead_in)):
        return None
    try:
        pairs, end = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(brace + rest)
    except (ValueError, RecursionError):
        return None
    answers = {_from_value(value) for key, value in pairs if key.lower() in _ANSWER_KEYS}
    afterword = _FENCE.sub("", (brace + rest)[end:])
    in_a_sentence = afterword.partition("\n")[0].strip(" .\r")
    doubtful = in_a_sentence or _HEDGE.search(afterword)
    if len(answers) != 1 or "{" in afterword or ("yes" in answers and doubtful):
        return Verdict("unclear", "")
    reasons = [value for key, value in pairs if key.lower() == "reason" and isinstance(value, str)]
    reason = well_formed(reasons[0]) if reasons else afterword
    quotes = ["" if value is None else str(value) for key, value in pairs if key.lower() == "quote"]
    return Verdict(answers.pop(), reason, well_formed(quotes[0]) if quotes else None)


def _announces_an_answer(lead_in: str) -> bool:
    pattern = r"(?:here is|here's|aquí está)?[ *]*(?:the |my |la |mi )?(?:json ?)?"
    pattern += r"(?:answer|verdict|response|respuesta|veredicto)?[:*]{0,3}"
    return len(lead_in) < 80 and bool(re.fullmatch(pattern, lead_in, re.IGNORECASE))


def _from_value(value: Any) -> Answer:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return _WORDS.get(value.strip().rstrip(".").lower(), "unclear")
    return "unclear"


def _from_words(text: str) -> tuple[Answer, str]:
    opening = _OPENING.match(text)
    if opening is None:
        return "unclear", ""
    word, rest = opening[1].lower(), text[opening.end() :]
    answer = _WORDS.get(word, "unclear")
    # Without its accent, "si el…" means "if the…".
    goes_on = word in ("yes", "sí", "no") and _SENTENCE_GOES_ON.match(rest)
    if not (_WORD_ENDS.match(rest) or goes_on) or (answer == "yes" and _HEDGE.search(rest)):
        return "unclear", ""
    return answer, rest.lstrip(" \t\r\n.,!:;—–-*_`。，")
