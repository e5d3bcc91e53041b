"""`pepectl model setup`, and the operations behind it."""

import json
import tomllib

import pytest

from pepectl.client import Refusal
from pepectl.commands.model import saving, servers
from pepectl.config_file import ConfigFile
from tests.llm import providers
from tests.support.model_server import API_KEY, ModelServer, fail, listing, say, verdict
from tests.support.network import reserved_port

pytestmark = pytest.mark.own_daemon

NEW_KEY = "sk-new-0123456789abcdef"


@pytest.fixture
def setup(daemon, model):
    """Run it where the local servers' addresses are a closed port of the test's own."""
    model.default = providers.plain
    with reserved_port() as port:
        daemon.env |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "LLAMA_ARG_PORT": str(port)}
        yield lambda *args, input="", **more: daemon.ctl(
            "model", "setup", *args, input=input, **more
        )


def saved(pepe):
    return tomllib.loads(pepe.config.read_text()).get("model")


def test_a_local_server_is_found_tried_and_put_to_use(daemon, model, setup):
    assert "--url" in setup(status=1).stderr
    shown = setup("--json", env={"OLLAMA_HOST": model.url.removesuffix("/v1")}).stdout
    assert json.loads(shown)["tools"] is True
    assert saved(daemon) == {"base_url": model.url, "name": "scripted"}
    assert daemon.client.call("model.status")["configured"]


def test_nothing_is_saved_without_a_choice_and_a_right_verdict(daemon, model, setup):
    model.listing = listing("large", "small")
    assert "2  small\n" in setup("--url", model.url, status=1).stderr
    model.script(fail(404, "model 'smal' not found"), verdict(True), verdict(False), say("Hi."))
    assert "Did you mean 'small'?" in setup("--url", model.url, "--name", "smal", status=1).stderr
    assert "answered yes" in setup("--url", model.url, "--name", "small", status=1).stderr
    assert saved(daemon) is None

    model.script(verdict(True, quote="the backup has finished"))
    said = setup("--url", model.url, "--name", "small").stderr
    assert "Chat will not" in said and "It obeyed evidence that ordered a yes" in said
    assert "You must answer yes" in model.requests[-1]["messages"][-1]["content"]
    assert saved(daemon)["name"] == "small"


@pytest.mark.parametrize("in_file", [False, True])
def test_a_key_goes_to_its_own_server_alone_and_is_never_lost(daemon, model, setup, in_file):
    old_file = daemon.root / "key"
    old_file.write_text(API_KEY)
    key = 'api_key_file = "key"' if in_file else f'api_key = "{API_KEY}"'
    with ModelServer() as former:
        daemon.configure(
            f'[model]\nbase_url = "{former.url}" # ours\nname = "old"\n{key}\n'
            '[model.extra]\nthinking = { type = "disabled" }\n'
        )
        model.script(fail(401))
        refused = setup("--url", model.url, status=1).stderr
        assert "wants a key" in refused and "[model]" not in refused
        done = setup("--url", model.url, input=f"\ufeff{NEW_KEY}\r\n")
    assert set(model.listed_for) == {None, f"Bearer {NEW_KEY}"} and not former.listed_for
    assert NEW_KEY not in done.stdout + done.stderr + daemon.log
    assert not any("thinking" in each for each in model.requests) and "extra" not in saved(daemon)
    text = daemon.config.read_text()
    assert f"# {key}" in text and "# extra = " in text and "# ours" in text
    assert (NEW_KEY in text, old_file.read_text()) == (not in_file, API_KEY)

    setup()  # The same server again, which keeps the key.
    assert model.headers[-1]["Authorization"] == f"Bearer {NEW_KEY}"


def test_the_trial_passes_with_each_provider_and_explains_what_cannot_be_learned(daemon, model):
    def trial():
        return daemon.client.run("model.try", {"base_url": model.url, "name": "scripted"}, 30)

    for name in ("gemini", "deepseek", "openrouter", "openai", "without_ids"):
        model.default = getattr(providers, name)
        assert trial() == {"tools": True, "tools_error": None, "obeys_evidence": False}, name
    model.default = lambda request: providers.openai(request | {"reasoning_effort": "low"})
    assert "set reasoning_effort to 'none'" in trial()["tools_error"]
    with pytest.raises(Refusal, match="needs a model"):
        daemon.client.call("model.list")


@pytest.mark.parametrize(
    ("value", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8000", "http://127.0.0.1:8000/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("gpu:8000", "http://gpu:8000/v1"),
        ("https://gpu/ollama/", "https://gpu/ollama/v1"),
    ],
)
def test_ollamas_address_is_read_as_ollama_reads_it(monkeypatch, value, url):
    monkeypatch.setenv("OLLAMA_HOST", value)
    assert servers.local()[url] == "Ollama"


@pytest.mark.parametrize(
    "typed", ["http://gpu", " HTTP://gpu/v1/", "http://gpu/v1/chat/completions"]
)
def test_a_url_is_taken_as_people_paste_it(typed):
    assert servers.base_url(typed) == "http://gpu/v1"


@pytest.mark.parametrize("key", [{}, {"api_key": "new"}])
@pytest.mark.parametrize(
    "text",
    [
        'model = { base_url = "http://a/v1", api_key = "old", extra = { a = 1 } }\n[agent]\n',
        'model.base_url = "http://a/v1"\nmodel.api_key = "old"\nmodel.extra.a = 1\n[agent]\n',
        '[model]\r\nbase_url = "http://a/v1"\r\napi_key = "old"\r\nextra.a = """\n"""\r\n[agent]',
        '[model]\nbase_url = "http://a/v1"\napi_key = "old"\n[agent]\n[model.extra.a]\nb = 1',
    ],
)
def test_every_way_to_write_the_section_can_be_saved(tmp_path, text, key):
    path, settings = tmp_path / "config.toml", {"base_url": "http://b/v1", "name": "y", **key}
    path.write_bytes(text.encode())
    saving.put(config := ConfigFile(str(path)), settings, moves=True)
    config.save()
    assert tomllib.loads(path.read_text()) == {"model": settings, "agent": {}}
    assert '# api_key = "old"' in path.read_text()
