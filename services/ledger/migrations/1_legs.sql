-- The same script runs on PostgreSQL and SQLite. Money is decimal text, which both keep exact.

CREATE TABLE calls (
    call_id TEXT PRIMARY KEY,
    a_leg_id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    class TEXT NOT NULL,
    role TEXT NOT NULL
);

CREATE TABLE legs (
    b_leg_id TEXT PRIMARY KEY,
    call_id TEXT NOT NULL REFERENCES calls,
    attempt_seq BIGINT NOT NULL CHECK (attempt_seq > 0),
    dedupe_key TEXT NOT NULL UNIQUE,
    route TEXT NOT NULL,
    model TEXT NOT NULL,
    provider_account TEXT NOT NULL,
    -- The route's price at admission, as JSON.
    price TEXT NOT NULL,
    reserved TEXT NOT NULL,
    currency TEXT NOT NULL,
    started_at_ms BIGINT NOT NULL,
    expires_at_ms BIGINT NOT NULL,
    outcome TEXT,
    failure TEXT,
    provider_status BIGINT,
    provider_request_id TEXT,
    input_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    output_tokens BIGINT,
    reasoning_tokens BIGINT,
    cost TEXT,
    source TEXT NOT NULL DEFAULT 'unavailable',
    authority TEXT NOT NULL DEFAULT 'unavailable',
    -- The record that settled the leg, as JSON. A leg that the sweeper closed has none.
    record TEXT,
    UNIQUE (call_id, attempt_seq)
);
CREATE UNIQUE INDEX legs_one_winner ON legs (call_id) WHERE outcome = 'winner';
CREATE INDEX legs_open ON legs (expires_at_ms) WHERE outcome IS NULL;
CREATE INDEX legs_in_order ON legs (started_at_ms, call_id, attempt_seq);

CREATE TABLE reviews (
    id TEXT PRIMARY KEY,
    received_at_ms BIGINT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX reviews_in_order ON reviews (received_at_ms, id);
