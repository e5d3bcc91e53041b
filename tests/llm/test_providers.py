"""Chat with each provider's stand-in: two turns with a tool call, and a restart between them."""

import pytest

from tests.agent.talking import talk
from tests.llm import providers


@pytest.mark.parametrize(
    ("first", "then"),
    [
        *((name, name) for name in ("gemini", "deepseek", "openrouter", "openai", "without_ids")),
        ("deepseek", "groq"),
        ("gemini", "groq"),
    ],
)
@pytest.mark.own_daemon
def test_a_kept_conversation_goes_on(agent, model, first, then):
    model.default = getattr(providers, first)
    assert talk(agent, "What is watched?").result["content"] == "None."
    agent.crash_and_restart()
    model.default = getattr(providers, then)
    assert talk(agent, "And now?").result["content"] == "None."
    assert [each["role"] for each in model.requests[-1]["messages"]].count("tool") == 2
