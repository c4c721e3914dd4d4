"""OpenCode's database, which Kilo shares. It also holds credentials, and so is never copied.

Each row becomes a line, and another when it changes; the last line with an id counts:

    {"type": "session", "id", "created", "timestamp", "cwd", "data"}
    {"type": "message", "id", "timestamp", "data"}
    {"type": "part", "id", "messageID", "role", "created", "timestamp", "data"}
    {"type": "entry", "id", "role", "created", "timestamp", "data"}
    {"type": "removed", "id"}

Version 1 has messages and their parts. Version 2 has entries, each a whole message, whose `role` is the client's type.
An upgrade copies each message to an entry with the same id, and only the message is read. `data` is what the client's
export gives for the row, and `created` is the message's time, which forks keep. A part has `"update": true` when the
client has only pruned it from the model's view. Kilo's have `"client": "kilo"`, by which an export is known.

- `database` makes these lines, `reading` reads them, and `importing` makes of them what either version imports.
"""
