"""claude.ai's data export. Each conversation also names the account, which is left out."""

from collections.abc import Iterator
from typing import Any

from mmwd.clients.chats import Chat, ChatLine, ToolUse, heading, moment, texts_under, timestamp
from mmwd.clients.editors import actions
from mmwd.clients.exports import Conversation, ExportClient
from mmwd.clients.work.records import fields, objects, string

_OUTPUTS = frozenset({"text", "title", "url", "content"})
_SILENT_BLOCKS = ("token_budget", "flag", "image")


def _shown(messages: list[dict[str, Any]], leaf: str) -> list[dict[str, Any]]:
    """A prompt that was edited leaves its first form among the messages, with all that followed it."""
    by_id = {string(each.get("uuid")): each for each in messages}
    if not any(
        string(each.get("parent_message_uuid")) in by_id for each in messages if each.get("parent_message_uuid")
    ):
        return messages
    latest = max(reversed(messages), key=lambda each: moment(each.get("created_at")))
    way, message = [], by_id.pop(leaf if leaf in by_id else string(latest.get("uuid")), None)
    while message:
        way.append(message)
        message = by_id.pop(string(message.get("parent_message_uuid")), None)
    return way[::-1]


def _prompt(name: str, message: dict[str, Any]) -> ChatLine:
    text = "\n".join(filter(None, (string(each.get("text")) for each in objects(message.get("content")))))
    attached = [
        f"{string(each.get('file_name'))}\n{string(each.get('extracted_content'))}".strip()
        for each in objects(message.get("attachments"))
    ]
    return ChatLine("user", name, text=text or string(message.get("text")), attached="\n\n".join(attached))


def _answer(name: str, message: dict[str, Any]) -> Iterator[ChatLine]:
    blocks, waiting = objects(message.get("content")), list[ToolUse]()
    for number, block in enumerate(blocks):
        line, kind = ChatLine("assistant", f"{name}.{number}" if number else name), block.get("type")
        if kind in ("text", "voice_note", "thinking"):
            line.text, line.thinking = string(block.get("text")), string(block.get("thinking"))
        elif kind == "tool_use":
            line.tool = ToolUse(string(block.get("name")), block.get("input"))
            waiting.append(line.tool)
        elif kind == "tool_result":
            if not waiting:
                line.tool = ToolUse(string(block.get("name")))
            use = line.tool or waiting.pop(
                next((at for at, each in enumerate(waiting) if each.name == block.get("name")), 0)
            )
            use.output = "\n".join(texts_under({"content": block.get("content")}, _OUTPUTS))
            use.outcome = "failed" if block.get("is_error") is True else "ok"
        elif kind not in _SILENT_BLOCKS:
            line.type = "unknown"
        if line.text or line.thinking or line.tool or line.type == "unknown":
            yield line
    if not any(each.get("text") or each.get("type") == "tool_use" for each in blocks) and string(message.get("text")):
        yield ChatLine("assistant", f"{name}.text" if blocks else name, text=message["text"])


class ClaudeAi(ExportClient):
    name = "claudeai"
    title = "claude.ai"
    actions = dict.fromkeys(("web_search", "web_fetch"), actions.web)  # Its other tools touch no file of the person's.

    def read(self, conversation: dict[str, Any]) -> Conversation | None:
        session, messages = string(conversation.get("uuid")), conversation.get("chat_messages")
        if not (session and isinstance(messages, list)):
            return None
        lines = heading(self.name, session, moment(conversation.get("created_at")), string(conversation.get("name")))
        shown = _shown(list(map(fields, messages)), string(conversation.get("current_leaf_message_uuid")))
        for number, message in enumerate(shown):
            name, sender = string(message.get("uuid")) or f"message-{number}", message.get("sender")
            said = [_prompt(name, message) if sender == "human" else ChatLine("unknown", name)]
            for line in list(_answer(name, message)) if sender == "assistant" else said:
                line.timestamp = timestamp(moment(message.get("created_at")))
                lines.append(line)
        return Conversation(Chat(lines), moment(conversation.get("updated_at")))
