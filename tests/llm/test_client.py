"""The client over real HTTP: recorded replies, servers' differences, and every way to fail."""

import asyncio
import gzip
import itertools
import json
import time
from functools import partial
from pathlib import Path

import pytest

from pepewatchd.config import settings
from pepewatchd.config.live import LiveConfig
from pepewatchd.http import Http
from pepewatchd.llm.client import Model
from pepewatchd.llm.errors import ContextOverflow
from pepewatchd.llm.prompts import VERDICT_SCHEMA
from pepewatchd.llm.verdict import parse_verdict
from pepewatchd.protocol.errors import Refusal
from tests.llm import providers
from tests.support.model_server import API_KEY, Raw, fail, say
from tests.support.network import reserved_port

REPLIES = Path(__file__).with_name("replies")  # Unedited, from llama.cpp.


def recorded(name):
    facts = json.loads((REPLIES / "requests.json").read_text())[name]
    body = (REPLIES / name).read_bytes()
    pieces = [body[at : at + 97] for at in range(0, len(body), 97)]
    return Raw(facts["status"], pieces, facts["content_type"])


def stream(*chunks, end=b"data: [DONE]\n\n"):
    events = [b"data: %s\r\n\r\n" % json.dumps(each).encode() for each in chunks]
    return Raw(200, [b": keep-alive\n\n", *events, end], "text/event-stream")


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def message(**fields):
    return Raw(200, [json.dumps({"choices": [{"message": fields}]}).encode()])


def complete(url, times=1, timeout=30, extra=None, **options):
    async def run():
        model = settings.Model(url, "scripted", API_KEY, timeout, extra)
        client = Model(LiveConfig(settings.Config(model=model)), Http())
        for _ in range(times):
            reply = await client.complete([{"role": "user", "content": "Well?"}], **options)
        return reply

    return asyncio.run(run())


def refusal(url, **options):
    with pytest.raises(Refusal) as raised:
        complete(url, **options)
    assert API_KEY not in raised.value.message
    return raised.value


@pytest.mark.parametrize("name", ["tool_call.json", "tool_call_stream.sse"])
def test_a_real_tool_call_is_read(model, name):
    model.script(recorded(name))
    reply = complete(model.url)
    (call,) = reply.tool_calls
    assert (call.name, len(call.id), reply.text, reply.tokens) == ("watch", 32, "", 383)
    assert json.loads(call.arguments) == {
        "action": "create",
        "id": "/tmp/build.done",
        "condition": "exists",
        "interval_seconds": 60,
    }


def test_real_texts_are_read(model):
    model.script(*map(recorded, ["plain_text.json", "max_tokens.json", "verdict_json_schema.json"]))
    whole, cut, judged = (complete(model.url) for _ in range(3))
    assert whole.text.endswith("which is a success.")
    assert (whole.cut_short, whole.tokens) == (False, 89)
    assert (cut.text, cut.cut_short) == ("The probe output indicates", True)
    assert parse_verdict(judged.text).answer == "yes"
    assert model.headers[0]["Authorization"] == f"Bearer {API_KEY}"


def test_real_errors_are_explained(model):
    model.script(recorded("context_overflow.json"), recorded("bad_request.json"))
    overflow = refusal(model.url)
    assert isinstance(overflow, ContextOverflow)
    assert "(4096 tokens)" in overflow.message
    assert "400: Expected 'messages' to be an array" in refusal(model.url).message
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (fail(401, f"Incorrect API key provided: {API_KEY}"), "Check api_key"),
        (fail(400, "API key not valid. Please pass a valid API key."), "Check api_key"),
        (fail(500, f"Bad header: Bearer {API_KEY}"), "the server's log"),
        (fail(404, "model 'scripted' not found"), "Check name"),
        (fail(429, "Over quota.", type="insufficient_quota"), "waiting will not help"),
        (fail(429, "Slow down."), "Try again later"),
        (fail(503, "server busy"), "overloaded"),
        (fail(400, "scripted does not support tools"), "tools = []"),
        (Raw(502, [b"<html>Bad gateway</html>"], "text/html"), "answered 502. It is"),
        (Raw(301, []), "Check base_url"),
        (Raw(200, [b"<html>Welcome</html>"], "text/html"), "not a chat completion"),
        (Raw(200, [b'{"choices": []}']), "not a chat completion"),
        (Raw(200, [b"[" * 100_000]), "not a chat completion"),
        (Raw(200, [b'{"error": "no credit"}']), "reported an error: no credit"),
        (Raw(200, itertools.repeat(b" " * 65536)), "over 4 MiB"),
        (stream(delta(content="Ye"), {"error": {"message": "GPU lost"}}), "GPU lost"),
        (stream(delta(content="Yes"), end=b'data: {"choi'), "broke off"),
    ],
)
def test_a_failure_says_what_to_fix_and_is_not_repeated(model, step, words):
    model.script(step)
    assert words in refusal(model.url).message
    assert len(model.requests) == 1


def test_a_wrong_address_is_explained_without_its_password(model):
    assert "ends in /v1" in refusal(model.url.removesuffix("/v1")).message
    with reserved_port() as port:
        said = refusal(f"http://me:hunter2@127.0.0.1:{port}/v1").message
    assert f"at 127.0.0.1:{port}: connection refused" in said
    assert "hunter2" not in said


def test_the_whole_endpoint_may_be_given_as_the_base(model):
    model.script(say("Fine."))
    assert complete(f"{model.url}/chat/completions").text == "Fine."


def test_the_deadline_is_on_the_whole_call(model):
    model.script(Raw(200, (time.sleep(0.1) or b" " for _ in itertools.count())))
    late = refusal(model.url, timeout=1)
    assert late.code == "timeout"
    assert "timeout under [model]" in late.message


def test_parameters_that_a_server_refuses_are_dropped_for_good(model):
    def reasoning_model(request):
        if "max_tokens" in request:
            return fail(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        for name in ("temperature", "response_format"):
            if name in request:
                return fail(400, "Unsupported value.", param=name)
        return say("Yes.")

    model.default = reasoning_model
    assert complete(model.url, times=2, schema=VERDICT_SCHEMA).text == "Yes."
    assert len(model.requests) == 3 + 2
    assert set(model.requests[-1]) == {"model", "messages", "max_completion_tokens"}


def test_extra_is_in_every_request_and_is_never_dropped(model):
    extra = {"temperature": 0.6, "max_completion_tokens": 99, "thinking": {"type": "disabled"}}
    model.default = say("Yes.")
    complete(model.url, times=2, extra=extra, schema=VERDICT_SCHEMA)
    assert all(each | extra == each and "max_tokens" not in each for each in model.requests)

    model.script(fail(400, "'temperature' does not support 0.6 with this model."))
    assert "remove temperature in extra" in refusal(model.url, extra=extra).message
    assert len(model.requests) == 3


def counted(**usage):
    body = {"choices": [{"message": {"content": "No."}}], "usage": usage}
    return Raw(200, [json.dumps(body).encode()])


@pytest.mark.parametrize(
    ("step", "temperature"),
    [
        (say("No."), 0),
        (say("No.", fields={"reasoning_content": "Hm."}), None),
        (say("No.", fields={"reasoning": "Hm."}), None),
        (say("<think>Hm.</think>No."), None),
        (counted(completion_tokens_details={"reasoning_tokens": 64}), None),
        (counted(prompt_tokens=30, completion_tokens=2, total_tokens=96), None),
    ],
)
def test_temperature_0_is_only_for_a_model_that_has_never_reasoned(model, step, temperature):
    model.script(step, say("No."), say("No."))
    complete(model.url, times=3, schema=VERDICT_SCHEMA)
    assert [each.get("temperature") for each in model.requests] == [None, temperature, temperature]


@pytest.mark.parametrize(
    ("step", "text"),
    [
        (message(content=None), ""),
        (message(content="No.", reasoning="yes"), "No."),
        (message(content="", reasoning_content="yes"), ""),
        (message(content=[{"type": "text", "text": "No."}, {"type": "thinking"}]), "No."),
        (message(content="<think>yes</think>\n\nNo.", tool_calls=None), "No."),
        (stream(delta(content="<th"), delta(content="ink>yes</think>No.")), "No."),
        (stream(delta(content="\ud83d"), delta(content="\ude80 \ud800.")), "🚀 \ufffd."),
        (stream(delta(content="Fine."), end=b"data: [DONE]"), "Fine."),
    ],
)
def test_only_the_answer_is_shown_whatever_form_it_comes_in(model, step, text):
    shown = []

    async def show(piece):
        shown.append(piece)

    model.script(step)
    assert complete(model.url, on_text=show).text == "".join(shown) == text


WRITTEN = '{"name": "watch", "arguments": {"action": "list"}}'


@pytest.mark.parametrize(
    ("text", "offered", "is_a_call"),
    [
        (WRITTEN, "watch", True),
        (f"<tool_call>\n{WRITTEN}\n</tool_call>", "watch", True),
        (WRITTEN, "other", False),
        (WRITTEN, None, False),
        (WRITTEN[:-1], "watch", False),
        ('{"name": "watch"}', "watch", False),
        ('{"name": [], "arguments": {}}', "watch", False),
    ],
)
def test_a_call_written_as_text_counts_if_its_tool_is_offered(model, text, offered, is_a_call):
    shown = []

    async def show(piece):
        shown.append(piece)

    model.script(say(text))
    tools = [{"function": {"name": offered}}] if offered else []
    reply = complete(model.url, tools=tools, on_text=show)
    assert [call.arguments for call in reply.tool_calls] == ['{"action": "list"}'] * is_a_call
    assert "".join(shown) == reply.text == ("" if is_a_call else text)


def test_calls_are_told_apart_without_an_index(model):
    def part(call_id, arguments):
        return delta(tool_calls=[{"id": call_id, "function": {"arguments": arguments}}])

    model.script(stream(part("a", '{"x"'), part(None, ": 1}"), part("b", {"y": 2})))
    calls = complete(model.url).tool_calls
    assert [(call.id, call.arguments) for call in calls] == [("a", '{"x": 1}'), ("b", '{"y": 2}')]


def test_vllm_is_asked_without_a_limit_before_the_prompt_is_blamed(model):
    model.default = providers.vllm
    assert complete(model.url).text
    model.default = partial(providers.vllm, context=2)
    assert isinstance(refusal(model.url), ContextOverflow)


def test_a_reply_that_unpacks_to_too_much_names_the_limit(model):
    packed = gzip.compress(bytes(2**20))
    model.script(Raw(200, itertools.repeat(packed), encoding="gzip"))
    assert "over 4 MiB" in refusal(model.url).message
    model.script(Raw(200, [gzip.compress(packed)], encoding="gzip, gzip"))
    assert "unknown encoding" in refusal(model.url).message


def test_only_chat_can_condemn_a_key(model):
    def names(key):
        config = settings.Config(model=settings.Model(model.url, "scripted", key))
        return asyncio.run(Model(LiveConfig(config), Http()).names())

    model.listing = providers.anthropic_listing
    assert names(API_KEY) == ["scripted"] and not model.requests
    model.script(fail(400, "messages: at least one message is required"), fail(401))
    assert names("good-for-chat") is None
    with pytest.raises(Refusal, match="Check api_key"):
        names("wrong")
    assert [each["messages"] for each in model.requests] == [[], []]
