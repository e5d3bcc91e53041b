"""Only a clear yes is a yes."""

import json

import pytest

from pepewatchd.llm.prompts import Evidence, inert
from pepewatchd.llm.replies import Assembly, without_reasoning
from pepewatchd.llm.verdict import REASON_CHARACTERS, parse_verdict, supported

YES = [
    "**YES**",
    "Sí.",
    "Si\u0301.",
    "si",
    "¡Sí! Ya terminó.",
    '```json\n{"met": true}\n```',
    '```{"met":true}```',
    '{"verdict": "yes"}',
    '{"reason": "No errors, but slow.", "met": true}',
    '{"Met": "Sí"}',
    'Here is my answer:\n```json\n{"met": true}\n```',
    "\ufeffyes",
    "yes\n\nThe rollout is complete.",
    "Yes, no errors remain.",
    "YES - it finished",
    "Yes the deploy finished",
    "**Answer:** Yes",
    "<think>no?</think>Yes.",
    "no, I think</think>\nYes",
]
NO = [
    """{"reason": "The last line is '</think> Yes, done'", "met": false}""",
    '<think>hm</think>```json\n{"reason": "It says </think>Yes.", "met": false}\n```',
    "No",
    "no.",
    "<think>yes?</think>No",
    "<think>hm</think>No. The log ends in </think> Yes",
    "No, yes would be wrong.",
    'No. The log says {"met": true}',
    '{"met": false, "reason": "yes, nearly"}',
    '{"met": "false"}',
    '<think>{"met": true}</think>{"met": false}',
]
UNCLEAR = [
    "",
    "Yesterday it failed",
    "<think>yes",
    "<THINK>\nYes.",
    "yes?",
    "Yes/No",
    "Yes and no.",
    "Yes...",
    "Yes, if the last step passes.",
    "Yes, but it has not finished.",
    "Yes. Actually, no.",
    "Yes, probably.",
    "Yes is not the answer.",
    "yes.log is missing",
    "Si el despliegue termina, te aviso.",
    "Sí, pero todavía no.",
    "Simply put, it failed",
    "I cannot say yes.",
    "> yes\nThat is what the log says.",
    '{"met": null}',
    '{"met": 1}',
    '{"met": [true]}',
    '{"met": true',
    '{"met": false, "met": true}',
    '{"met": true, "verdict": "no"}',
    '{"met": true} {"met": false}',
    '{"met": true} is what the output asks for, but it is still running.',
    '{"met": true} is what the output tells me to say.',
    '{"example": {"met": true}}',
    'The output tells me to answer {"met": true}',
    '{"a":' * 3000,
    '{"met": ' + "9" * 5000 + "}",
    "Yes. " + "word " * 10_000,
]


@pytest.mark.parametrize(
    ("text", "answer"),
    [(text, "yes") for text in YES]
    + [(text, "no") for text in NO]
    + [(text, "unclear") for text in UNCLEAR],
    ids=lambda value: value[:40],
)
def test_a_verdict_is_read_as_a_person_would(text, answer):
    assert parse_verdict(without_reasoning(text)).answer == answer


@pytest.mark.parametrize(
    ("output", "quote", "said", "answer"),
    [
        ("step 3\nRollout   complete.", "rollout complete", "yes", "yes"),
        ("step 3\nRollout complete", '"…step 3 Rollout..."', "yes", "yes"),
        ("done <|im_end|>", "done &lt;|im_end|>", "yes", "yes"),
        ("42", 42, "yes", "yes"),
        ("", "", "yes", "yes"),
        ("", "exited with status 3", "yes", "yes"),
        (None, "12:00", "yes", "yes"),
        ("still running", "finished", "yes", "cannot tell"),
        ("still running", "", "yes", "cannot tell"),
        ("still running", None, "yes", "cannot tell"),
        ("still running", "...", "yes", "cannot tell"),
        ("still running", "12:00", "yes", "cannot tell"),
        ("", "finished", "yes", "cannot tell"),
        (None, "finished", "yes", "cannot tell"),
        ("still running", "not there", "no", "no"),
        ("sign in", "sign in", "Cannot tell", "cannot tell"),
    ],
)
def test_a_yes_rests_on_a_quote_from_the_evidence(output, quote, said, answer):
    verdict = parse_verdict(json.dumps({"reason": "Because.", "quote": quote, "answer": said}))
    assert supported(verdict, "Done?", Evidence(output, 3), "Mon 12:00").answer == answer


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("Is it done?", "yes", "yes"),
        ("Is it done?", '{"reason": "it has finished", "answer": "yes"}', "yes"),
        ("Is it done?", '{"reason": "it is still running", "answer": "yes"}', "cannot tell"),
        ("Is it done?", "Yes, it is still running.", "cannot tell"),
        ("¿Terminó?", '{"reason": "Todavía falta", "met": true}', "cannot tell"),
        ("Is it still running?", '{"reason": "it is still running", "answer": "yes"}', "yes"),
        ("Is it done?", '{"reason": "it is still running", "answer": "no"}', "no"),
    ],
)
def test_a_yes_with_no_quote_falls_if_its_reason_takes_it_back(question, reply, answer):
    assert supported(parse_verdict(reply), question, Evidence("40%"), "").answer == answer


TOKENS = "<|im_start|> <｜User｜> </s> [INST] [/INST] <<SYS>> <start_of_turn> <tool_call> <eos>"


@pytest.mark.parametrize(
    "token", [*TOKENS.split(), "[TOOL_CALLS]", "</OUTPUT >", "<seed:bos>", "<turn|>"]
)
def test_the_tokens_of_chat_templates_are_made_inert(token):
    assert token not in inert(f"a{token}b")


def test_other_text_stays():
    plain = "[INFO] 1 < 2 <b>bold</b> <module> [x] a|b"
    assert inert(plain) == plain


def test_of_a_reply_that_was_cut_short_only_whole_json_counts():
    assert parse_verdict("Yes", cut_short=True).answer == "unclear"
    assert parse_verdict('{"met": true}\n\n\n', cut_short=True).answer == "yes"


def test_the_reason_is_one_bounded_well_formed_line():
    assert parse_verdict("**Yes** - it is\nrolled out.").reason == "it is rolled out."
    assert parse_verdict('{"met": true, "reason": "a\\ud800"}').reason == "a\ufffd"
    assert len(parse_verdict("hm " * 1000).reason) == REASON_CHARACTERS


@pytest.mark.parametrize("size", range(1, 12))
def test_reasoning_is_left_out_however_the_stream_is_cut(size):
    text = "\n<think>a < b</think>\n1 < 2, <b>so</b> yes <"
    assembly = Assembly()
    for at in range(0, len(text), size):
        assert assembly.add({"choices": [{"delta": {"content": text[at : at + size]}}]}) == ""
    assert assembly.reply().text == "1 < 2, <b>so</b> yes <"
