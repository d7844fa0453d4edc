-- The same script runs on PostgreSQL and SQLite. Days are 'YYYY-MM-DD' and months 'YYYY-MM', in UTC.

-- A ledger of the first format that is still running fails on these names, so that it cannot end a
-- leg outside the journal. Its records stay queued.
ALTER TABLE legs RENAME COLUMN expires_at_ms TO due_at_ms;
ALTER TABLE legs RENAME COLUMN record TO evidence;

-- Null only on a leg of the first format, until start-up has booked it.
ALTER TABLE legs ADD COLUMN price_version BIGINT;
ALTER TABLE legs ADD COLUMN markup_percent TEXT NOT NULL DEFAULT '0';
ALTER TABLE legs ADD COLUMN charges TEXT NOT NULL DEFAULT 'every_leg';
ALTER TABLE legs ADD COLUMN cache_write_1h_tokens BIGINT;
ALTER TABLE legs ADD COLUMN reported_cost TEXT;
-- The journal's entry for its present ending, and the month that has that entry.
ALTER TABLE legs ADD COLUMN entry BIGINT;
ALTER TABLE legs ADD COLUMN period TEXT;
CREATE INDEX legs_of_first_format ON legs (started_at_ms) WHERE price_version IS NULL;

ALTER TABLE reviews ADD COLUMN tenant TEXT;
ALTER TABLE reviews ADD COLUMN dedupe_key TEXT;
ALTER TABLE reviews ADD COLUMN resolution TEXT;
ALTER TABLE reviews ADD COLUMN resolution_reason TEXT;
ALTER TABLE reviews ADD COLUMN resolved_by TEXT;
ALTER TABLE reviews ADD COLUMN resolved_at_ms BIGINT;
UPDATE reviews SET dedupe_key = record, tenant = (
    SELECT calls.tenant FROM legs JOIN calls USING (call_id) WHERE legs.dedupe_key = reviews.record
) WHERE reason = 'unreported';

-- One row, which every change locks first.
CREATE TABLE books (
    last_entry BIGINT NOT NULL,
    closed_through TEXT
);
INSERT INTO books VALUES (0, NULL);

CREATE TABLE journal (
    entry BIGINT PRIMARY KEY,
    -- Where it is booked: the day that its leg started, unless that month was closed.
    day TEXT NOT NULL,
    started_day TEXT NOT NULL,
    late_for TEXT,
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    model TEXT NOT NULL,
    route TEXT NOT NULL,
    role TEXT NOT NULL,
    outcome TEXT NOT NULL,
    basis TEXT NOT NULL,
    waste TEXT,
    -- 1, or -1 in a reversal, where every count and amount is negated.
    legs BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cache_write_1h_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    -- The four accounts. A debit is positive, a credit negative, and an unknown amount null.
    provider_cost TEXT,
    provider_payable TEXT,
    customer_receivable TEXT,
    revenue TEXT,
    -- Memoranda: the worst case of an unknown cost, and the provider's own figure.
    reserved TEXT,
    reported_cost TEXT,
    provider_account TEXT NOT NULL,
    price_version BIGINT NOT NULL,
    tier BIGINT NOT NULL,
    markup_percent TEXT NOT NULL,
    charges TEXT NOT NULL,
    dedupe_key TEXT NOT NULL,
    reverses BIGINT,
    cause TEXT NOT NULL,
    review TEXT,
    booked_at_ms BIGINT NOT NULL
);
CREATE INDEX journal_in_order ON journal (day, entry);
CREATE INDEX journal_late ON journal (started_day) WHERE late_for IS NOT NULL;
CREATE UNIQUE INDEX journal_reversed_once ON journal (reverses) WHERE reverses IS NOT NULL;

CREATE TABLE prices (
    version BIGINT PRIMARY KEY,
    model TEXT NOT NULL,
    effective_from TEXT NOT NULL,
    -- 'own' came with a leg. Any other is in the price list.
    source TEXT NOT NULL,
    price TEXT NOT NULL,
    added_at_ms BIGINT NOT NULL
);
CREATE INDEX prices_by_model ON prices (model, effective_from);

CREATE TABLE closes (
    month TEXT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    closed_by TEXT NOT NULL,
    closed_at_ms BIGINT NOT NULL
);

-- What counts against budgets. The principal '' is the tenant as a whole.
CREATE TABLE spend (
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    day TEXT NOT NULL,
    amount TEXT NOT NULL,
    denials BIGINT NOT NULL,
    PRIMARY KEY (tenant, principal, day)
);
