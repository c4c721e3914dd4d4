"""The hub's own tables, beside the archive's. A released migration is never edited."""

HUB = [
    """
    CREATE TABLE accounts (
        id TEXT PRIMARY KEY,   -- also the id of its memory
        name TEXT NOT NULL UNIQUE, created BIGINT NOT NULL,
        max_bytes BIGINT, history_days BIGINT, subscription TEXT NOT NULL, org TEXT, access_until BIGINT,
        paid_until BIGINT, grace_days BIGINT NOT NULL DEFAULT 14
    );
    CREATE TABLE orgs (name TEXT PRIMARY KEY, access_until BIGINT);
    CREATE TABLE keys (
        id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, account TEXT NOT NULL, kind TEXT NOT NULL,
        writes BIGINT NOT NULL, created BIGINT NOT NULL, expires BIGINT, revoked BIGINT
    );
    CREATE TABLE end_users (
        account TEXT NOT NULL, name TEXT NOT NULL, memory TEXT NOT NULL UNIQUE, created BIGINT NOT NULL,
        PRIMARY KEY (account, name)
    );
    CREATE TABLE audit (
        id TEXT PRIMARY KEY, at BIGINT NOT NULL, account TEXT NOT NULL, actor TEXT NOT NULL,
        action TEXT NOT NULL, detail TEXT NOT NULL
    );
    CREATE INDEX audit_by_account ON audit (account, id);
    CREATE TABLE registrations (
        memory TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, uploads BIGINT NOT NULL, key TEXT NOT NULL,
        last_seen BIGINT NOT NULL, heard BIGINT NOT NULL, revoked BIGINT NOT NULL,
        report TEXT NOT NULL,   -- JSON: its sync state and backlog, or null
        PRIMARY KEY (memory, id)
    );
    CREATE TABLE witnesses (
        memory TEXT NOT NULL, number BIGINT NOT NULL, id TEXT NOT NULL,
        PRIMARY KEY (memory, number)
    );
    """,
    """
    CREATE TABLE credentials (   -- what a device has traded a key for
        hash TEXT PRIMARY KEY, account TEXT NOT NULL, key TEXT NOT NULL, device TEXT NOT NULL,
        voucher TEXT NOT NULL,   -- the device whose copied state folder it began as, if any
        created BIGINT NOT NULL
    );
    CREATE INDEX credentials_by_device ON credentials (account, device);
    ALTER TABLE registrations ADD COLUMN spared BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE registrations ADD COLUMN witness BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE registrations ADD COLUMN restriction TEXT NOT NULL DEFAULT '';
    UPDATE memories SET cleared = 0;
    """,
    """
    CREATE TABLE shares (
        account TEXT PRIMARY KEY,
        body TEXT NOT NULL   -- JSON: its shares, and the sessions that it holds back
    );
    CREATE INDEX accounts_by_org ON accounts (org);
    ALTER TABLE keys ADD COLUMN projects TEXT NOT NULL DEFAULT '[]';
    """,
]
