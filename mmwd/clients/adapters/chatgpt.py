"""ChatGPT's data export. A conversation is a tree, of which the way to `current_node` is what the person last saw."""

import re
from typing import Any

from mmwd.clients.chats import Chat, ChatLine, ToolUse, heading, moment, parsed, timestamp
from mmwd.clients.exports import Conversation, ExportClient
from mmwd.clients.work.records import fields, objects, string

Json = dict[str, Any]
# Between private-use characters stand citations, which mean nothing outside the page, and names of things.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_CITATION = re.compile("[\ue200-\ue206](?:(?<=\ue200)[^\ue200\ue201]*\ue201)?")
_SILENT = ("user_editable_context", "model_editable_context", "reasoning_recap", "app_pairing_content")


def _time(value: Any) -> int:
    return moment(value, 1000) or moment(value)


def _shown(nodes: Json, current: str) -> dict[str, Json]:
    def written(name: str) -> int:
        return _time(fields(fields(nodes[name]).get("message")).get("create_time"))

    name, way = current if current in nodes else max(reversed(nodes), key=written, default=""), {}
    while name in nodes and name not in way:
        way[name], name = fields(fields(nodes[name]).get("message")), string(fields(nodes[name]).get("parent"))
    return {name: message for name, message in reversed(way.items()) if message}


def _text(content: Json) -> str | None:
    """None for a form that is not known."""
    parts = content.get("parts")
    if isinstance(parts, list):
        texts = [string(each) or string(fields(each).get("text")) for each in parts]
    elif "thoughts" in content:
        texts = [string(each.get("content")) for each in objects(content["thoughts"])]
    elif "text" in content or "result" in content:
        texts = [string(content.get(name)) for name in ("title", "url", "text", "result")]
    else:
        return None
    return _CITATION.sub("", _ENTITY.sub(r"\1", "\n".join(filter(None, texts))))


def _add(lines: list[ChatLine], name: str, message: Json) -> None:
    author, content, about = (fields(message.get(key)) for key in ("author", "content", "metadata"))
    role, kind, text = author.get("role"), content.get("content_type"), _text(content)
    if role == "system" or kind in _SILENT or (about.get("is_visually_hidden_from_conversation") and role != "tool"):
        return
    line = ChatLine("assistant", name, model=string(about.get("model_slug")))
    line.timestamp, recipient = timestamp(_time(message.get("create_time"))), string(message.get("recipient"))
    if role == "tool":
        use = lines[-1].tool
        if not use and not text:
            return
        if not use:
            use = line.tool = ToolUse(string(author.get("name")) or "tool")
            lines.append(line)
        use.output = "\n".join(filter(None, (use.output, text)))
        use.outcome = "failed" if kind == "system_error" else use.outcome or "ok"
        return
    if text is None or role not in ("user", "assistant"):
        line.type = "unknown"
    elif role == "user":
        line.type, line.text = "user", text
        line.images = sum(each.get("content_type") == "image_asset_pointer" for each in objects(content.get("parts")))
    elif not text.strip():
        return
    elif kind == "thoughts":
        line.thinking = text
    elif recipient not in ("", "all") or kind == "code":
        line.tool = ToolUse(recipient if recipient not in ("", "all") else "code", fields(parsed(text)) or text)
    else:
        line.text = text
    lines.append(line)


class ChatGpt(ExportClient):
    name = "chatgpt"
    title = "ChatGPT"

    def read(self, conversation: Json) -> Conversation | None:
        session, nodes = (
            string(conversation.get("conversation_id") or conversation.get("id")),
            conversation.get("mapping"),
        )
        if not (session and isinstance(nodes, dict)):
            return None
        lines = heading(self.name, session, _time(conversation.get("create_time")), string(conversation.get("title")))
        for name, message in _shown(nodes, string(conversation.get("current_node"))).items():
            _add(lines, name, message)
        return Conversation(Chat(lines), _time(conversation.get("update_time")))
