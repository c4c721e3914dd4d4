"""What the vendors' APIs demand of a request. The scripted model accepts anything, so these are checked here."""

from itertools import pairwise
from typing import NamedTuple

MAX_BYTES = 400_000  # About half of the smallest context among today's coding models.


class Said(NamedTuple):
    role: str  # "user", "assistant", or "system" for whatever else the client sets.
    text: str


def _anthropic(body):
    open_calls = set()
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        assert message["role"] in ("user", "assistant", "system")
        assert blocks or message["role"] == "system", "a message has no content"
        assert all(each["text"].strip() for each in blocks if each["type"] == "text"), "a text is blank"
        assert all(each.get("signature") for each in blocks if each["type"] == "thinking"), "thinking is not signed"
        if message["role"] != "system":
            answered = {each["tool_use_id"] for each in blocks if each["type"] == "tool_result"}
            assert answered == open_calls, "calls and results do not pair"
            open_calls = {each["id"] for each in blocks if each["type"] == "tool_use"}
        yield Said(message["role"], "\n".join(each.get("text", "") for each in blocks))


def _openai(body):
    calls = [item["call_id"] for item in body["input"] if item.get("type", "").endswith("_call")]
    outputs = [item["call_id"] for item in body["input"] if item.get("type", "").endswith("_call_output")]
    assert calls == outputs, "calls and results do not pair"
    for item in (each for each in body["input"] if each.get("type", "message") == "message"):
        id, role = item.get("id", "msg"), item["role"]
        assert id.startswith("msg"), "a message's id has another start"
        assert len(id) <= 64, "a message's id is too long"
        assert {part["type"] for part in item["content"]} == {"output_text" if role == "assistant" else "input_text"}
        assert all(part["text"].strip() for part in item["content"]), "a text is blank"
        yield Said("system" if role == "developer" else role, "\n".join(part["text"] for part in item["content"]))


def _chat(body):
    for message in body["messages"]:
        content = message["content"]
        text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
        assert text.strip(), "a text is blank"
        yield Said("system" if message["role"] == "developer" else message["role"], text)


def _gemini(body):
    for content in body["contents"]:
        assert content["role"] in ("user", "model")
        assert content["parts"], "a message has no content"
        assert all(part["text"].strip() for part in content["parts"] if "text" in part), "a text is blank"
        assert all("thoughtSignature" in part for part in content["parts"] if "functionCall" in part), "not signed"
        text = "\n".join(part.get("text", "") for part in content["parts"])
        yield Said("user" if content["role"] == "user" else "assistant", text)


def checked(body):
    """The conversation in a request of any of the four APIs. It fails on one that its vendor would refuse."""
    read = _gemini if "contents" in body else _openai if "input" in body else _anthropic if "system" in body else _chat
    said = [each for each in read(body) if each.role != "system"]
    assert (said[0].role, said[-1].role) == ("user", "user"), "the user must speak first and last"
    assert not any(a.role == b.role == "assistant" for a, b in pairwise(said)), "the model speaks twice in a row"
    assert sum(len(each.text.encode()) for each in said) < MAX_BYTES, "the history is too long"
    return said
