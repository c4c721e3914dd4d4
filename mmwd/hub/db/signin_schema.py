"""The tables of sign-in. No secret is stored but as a hash. A released migration is never edited."""

SIGN_IN = [
    """
    CREATE TABLE passwords (account TEXT PRIMARY KEY, hash TEXT NOT NULL);
    CREATE TABLE invitations (account TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, expires BIGINT NOT NULL);
    CREATE TABLE browsers (hash TEXT PRIMARY KEY, account TEXT NOT NULL, expires BIGINT NOT NULL);
    CREATE TABLE attempts (hash TEXT PRIMARY KEY, used BIGINT NOT NULL, expires BIGINT NOT NULL);
    CREATE TABLE apps (
        id TEXT PRIMARY KEY, name TEXT NOT NULL,
        redirects TEXT NOT NULL,     -- a JSON list
        secret_hash TEXT NOT NULL,   -- empty for a public client
        created BIGINT NOT NULL
    );
    CREATE TABLE grants (
        id TEXT PRIMARY KEY, account TEXT NOT NULL, app TEXT NOT NULL, redirect TEXT NOT NULL,
        audience TEXT NOT NULL,      -- the path of one MCP endpoint, or empty for both
        writes BIGINT NOT NULL, transcripts BIGINT NOT NULL, created BIGINT NOT NULL, renewed BIGINT
    );
    CREATE INDEX grants_by_account ON grants (account);
    CREATE TABLE tokens (
        hash TEXT PRIMARY KEY, account TEXT NOT NULL, grant_id TEXT NOT NULL,
        kind TEXT NOT NULL,          -- code, access or refresh
        writes BIGINT NOT NULL, expires BIGINT NOT NULL,
        challenge TEXT NOT NULL      -- a code's PKCE challenge
    );
    CREATE INDEX tokens_by_grant ON tokens (grant_id, kind, expires);
    CREATE INDEX tokens_by_expiry ON tokens (expires);
    """,
    "ALTER TABLE grants ADD COLUMN projects TEXT NOT NULL DEFAULT '[]'",
]
SIGN_IN_TABLES = ("passwords", "invitations", "browsers", "grants", "tokens")  # Those with an `account` column.
