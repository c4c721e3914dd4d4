"""A second reading of real transcripts, as plain as can be, which shares no code with mmwd's.

Each reader gives what was said, as (what, start of its text or name of its tool), and the files that were changed.
"""

import json
import posixpath
import re

LOCAL_COMMAND = re.compile(r"<command-name>/?(clear|exit|model|compact|doctor|status|mcp|usage)<")
NOT_TYPED = ("<local-command", "<task-notification", "[Request interrupted", "<bash-std", "<ide_")


def start(text):
    return " ".join(text.split())[:60]


def records(path):
    if path.suffix == ".json":
        return json.loads(path.read_text())["messages"]
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def claude(path):
    said, changed, asked = [], set(), {}
    for row in records(path):
        if row.get("attachment", {}).get("commandMode") == "prompt":
            said.append(("prompt", start(row["attachment"]["prompt"])))
        if row["type"] not in ("user", "assistant") or row.get("isMeta") or row.get("isCompactSummary"):
            continue
        content = row["message"]["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            text = block.get("text", "")
            if block["type"] == "tool_use" and not block["name"].startswith("mcp__mmwd"):
                said.append(("call", block["name"]))
                asked[block["id"]] = block["name"] in ("Edit", "MultiEdit", "Write") and block["input"]["file_path"]
            elif block["type"] == "tool_result" and not block.get("is_error"):
                changed |= {asked.get(block["tool_use_id"])}
            elif not text.strip() or text.startswith(NOT_TYPED) or LOCAL_COMMAND.search(text):
                continue
            elif row["type"] == "assistant":
                said.append(("answer", start(text)))
            elif text.startswith("<bash-input>"):
                said.append(("call", "shell"))
            else:
                command = re.findall(r"<command-(?:name|args)>([^<]*)", text)
                said.append(("prompt", start(" ".join(command) or text)))
    return said, set(filter(None, changed))


def codex(path):
    """Only the response items, which are what the model was sent and what it gave."""
    said, changed, patches, folder = [], set(), {}, ""
    for row in records(path):
        item = row.get("payload", row)
        folder = item.get("cwd", folder) if row.get("type") in ("session_meta", "turn_context") else folder
        if row.get("type") == "event_msg":
            continue
        if item.get("type") == "message" and item["role"] != "developer":
            for text in (part["text"] for part in item["content"]):
                if item["role"] == "assistant":
                    said.append(("answer", start(text.replace("<proposed_plan>", ""))))
                elif text.startswith("<user_shell_command>"):
                    said.append(("call", "shell"))
                elif not text.startswith(("<", "# AGENTS.md")):
                    said.append(("prompt", start(text)))
        elif item.get("type") in ("function_call", "custom_tool_call"):
            said.append(("call", item["name"]))
            arguments = json.loads(item.get("arguments", "{}"))
            patch = item.get("input") or "\n".join(arguments.get("command", []))
            named = re.findall(r"^\*\*\* \w+ File: (.*)", patch, re.MULTILINE)
            patches[item["call_id"]] = {posixpath.join(arguments.get("workdir", folder), each) for each in named}
        elif "Success. Updated" in str(item.get("output")):
            changed |= patches[item["call_id"]]
    return said, changed


def gemini(path):
    said, changed = [], set()
    for row in {row["id"]: row for row in records(path) if "id" in row}.values():
        content = row["content"]
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        if text.strip() and row["type"] in ("user", "gemini") and not text.startswith("<session_context>"):
            said.append(("prompt" if row["type"] == "user" else "answer", start(text)))
        for call in row.get("toolCalls", ()):
            said.append(("call", call["name"]))
            if call["name"] in ("write_file", "replace") and call["status"] == "success":
                changed.add(call["args"]["file_path"])
    return said, changed


READERS = {"claude": claude, "codex": codex, "gemini": gemini}
