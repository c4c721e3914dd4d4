"""The archive's format. A released migration is never edited: add another to the list."""

from mmwd.memory.store.sql.database import Migration
from mmwd.memory.store.sql.format_1 import upgrade_archive

ARCHIVE: list[Migration] = [
    """
    CREATE TABLE memories (
        memory TEXT PRIMARY KEY,
        seq BIGINT NOT NULL DEFAULT 0,        -- numbers every change
        size BIGINT NOT NULL DEFAULT 0,       -- bytes held, before compression
        erasures BIGINT NOT NULL DEFAULT 0,   -- grows whenever bytes are removed
        flushed BIGINT NOT NULL DEFAULT 0,    -- erasures that have left the write-ahead log too
        cleared BIGINT NOT NULL DEFAULT 0     -- on a hub: the last change that was searched for erased text
    );
    CREATE INDEX memories_erased ON memories (erasures) WHERE erasures > 0;
    CREATE TABLE devices (
        memory TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL,
        PRIMARY KEY (memory, id)
    );
    CREATE TABLE sessions (
        memory TEXT NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL,
        project TEXT NOT NULL, folders BLOB NOT NULL, device TEXT NOT NULL, started BIGINT NOT NULL,
        PRIMARY KEY (memory, session, client)
    );
    CREATE INDEX sessions_by_project ON sessions (memory, project);
    CREATE TABLE branches (
        memory TEXT NOT NULL, id BIGINT NOT NULL,
        client TEXT NOT NULL, session TEXT NOT NULL, name TEXT NOT NULL,
        parent BIGINT NOT NULL, fork BIGINT NOT NULL, length BIGINT NOT NULL, crc BIGINT NOT NULL,
        device TEXT NOT NULL, source TEXT NOT NULL,
        updated BIGINT NOT NULL, written BIGINT NOT NULL, seq BIGINT NOT NULL, masked TEXT NOT NULL,
        shared BIGINT NOT NULL DEFAULT 0,     -- how much of it the hub has confirmed
        remote BIGINT NOT NULL DEFAULT 0,     -- and on which of its own branches
        loose BIGINT NOT NULL DEFAULT 0,      -- small frames added since the last merge
        touched BIGINT NOT NULL DEFAULT 0,
        PRIMARY KEY (memory, id)
    );
    CREATE INDEX branches_by_stream ON branches (memory, session, client, name, updated, id);
    CREATE INDEX branches_by_source ON branches (memory, source, client);
    CREATE INDEX branches_by_change ON branches (memory, seq);
    CREATE INDEX branches_unshared ON branches (memory, length) WHERE shared < length;
    CREATE INDEX branches_loose ON branches (memory, loose);
    CREATE TABLE frames (
        memory TEXT NOT NULL, branch BIGINT NOT NULL, start BIGINT NOT NULL,
        size BIGINT NOT NULL, crc BIGINT NOT NULL, data BLOB NOT NULL,
        PRIMARY KEY (memory, branch, start)
    );
    CREATE TABLE entries (
        memory TEXT NOT NULL, id TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
        seq BIGINT NOT NULL, arrived BIGINT NOT NULL, source TEXT NOT NULL, shared BIGINT NOT NULL,
        topic TEXT NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (memory, id)
    );
    CREATE INDEX entries_by_subject ON entries (memory, subject);
    CREATE INDEX entries_by_topic ON entries (memory, topic);
    CREATE INDEX entries_by_kind ON entries (memory, kind, seq);
    CREATE INDEX entries_by_change ON entries (memory, seq);
    CREATE INDEX entries_unshared ON entries (memory, seq) WHERE shared = 0;
    CREATE TABLE fingerprints (
        memory TEXT NOT NULL, body BLOB NOT NULL, swept BIGINT NOT NULL,
        PRIMARY KEY (memory, body)
    );
    """,
    """
    ALTER TABLE sessions ADD COLUMN born BIGINT NOT NULL DEFAULT 0;
    CREATE TABLE session_checkouts (
        memory TEXT NOT NULL, checkout TEXT NOT NULL, session TEXT NOT NULL, client TEXT NOT NULL,
        PRIMARY KEY (memory, checkout, session, client)
    );
    CREATE INDEX session_checkouts_by_session ON session_checkouts (memory, session);
    CREATE TABLE erased (                     -- the branches and notes that have lost bytes
        memory TEXT NOT NULL, owner BIGINT NOT NULL,
        number BIGINT NOT NULL,               -- of the last erasure that took any
        PRIMARY KEY (memory, owner)
    );
    CREATE INDEX erased_by_number ON erased (memory, number);
    CREATE TABLE verdicts (memory TEXT NOT NULL, id TEXT NOT NULL, verdict BIGINT NOT NULL, PRIMARY KEY (memory, id));
    CREATE INDEX verdicts_by_verdict ON verdicts (memory, verdict);
    ALTER TABLE memories ADD COLUMN rules BIGINT NOT NULL DEFAULT 1;     -- all is masked by this version of the rules,
    ALTER TABLE memories ADD COLUMN remasking BIGINT NOT NULL DEFAULT 0; -- and by this one
    ALTER TABLE memories ADD COLUMN remasked BIGINT NOT NULL DEFAULT 0;  -- up to this branch
    CREATE INDEX memories_by_rules ON memories (rules);
    CREATE TABLE masks (                      -- where secrets stood
        memory TEXT NOT NULL, branch BIGINT NOT NULL, start BIGINT NOT NULL, size BIGINT NOT NULL,
        kind TEXT NOT NULL, tag BIGINT NOT NULL,
        PRIMARY KEY (memory, branch, start)
    );
    CREATE TABLE holes (                      -- frames that stand in for lost bytes
        memory TEXT NOT NULL, branch BIGINT NOT NULL, start BIGINT NOT NULL, size BIGINT NOT NULL,
        is_accepted BIGINT NOT NULL,          -- a person has been told that it could not be mended
        PRIMARY KEY (memory, branch, start)
    );
    CREATE TABLE erasure_reports (
        memory TEXT NOT NULL, at BIGINT NOT NULL, device TEXT NOT NULL, sessions BIGINT NOT NULL, notes BIGINT NOT NULL,
        PRIMARY KEY (memory, at, device)
    );
    """,
    upgrade_archive,
    "DROP INDEX sessions_by_project; ALTER TABLE sessions DROP COLUMN project;",
]

# Only a hub has these. An item's content is in its entries; here is what changes, and what it is looked up by.
ITEMS = [
    """
    CREATE TABLE items (                      -- a row for each version
        memory TEXT NOT NULL, event TEXT NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL, thread TEXT NOT NULL,
        at BIGINT NOT NULL, seq BIGINT NOT NULL, added BIGINT NOT NULL, size BIGINT NOT NULL,
        passages BIGINT NOT NULL, is_current BIGINT NOT NULL, expires BIGINT,
        due BIGINT,                           -- when to draw its facts, or null once that is done
        attempts BIGINT NOT NULL,
        PRIMARY KEY (memory, event)
    );
    CREATE INDEX items_by_key ON items (memory, key, seq);
    CREATE INDEX items_by_thread ON items (memory, thread, at, seq);
    CREATE INDEX items_by_time ON items (memory, at, seq);
    CREATE INDEX items_expiring ON items (memory, expires) WHERE expires IS NOT NULL;
    CREATE INDEX items_expiring_anywhere ON items (expires) WHERE expires IS NOT NULL;
    CREATE INDEX items_unread ON items (memory, due) WHERE due IS NOT NULL;
    CREATE TABLE removed_items (
        memory TEXT NOT NULL, key TEXT NOT NULL, at BIGINT NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (memory, key)
    );
    """
]
