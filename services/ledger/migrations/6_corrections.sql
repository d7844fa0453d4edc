-- The same script runs on PostgreSQL and SQLite.

-- A ledger of an earlier format that is still running fails on this name. It would otherwise check
-- budgets without the tenant's lock, and book a moved leg to its first owner. Its records stay queued.
ALTER TABLE books RENAME TO journal_head;

-- Who pays for a leg that was moved. `calls` keeps who made it.
ALTER TABLE legs ADD COLUMN moved_tenant TEXT;
ALTER TABLE legs ADD COLUMN moved_principal TEXT;
-- The price that a repriced leg opened with, as JSON.
ALTER TABLE legs ADD COLUMN first_price TEXT;
ALTER TABLE legs ADD COLUMN amendments BIGINT NOT NULL DEFAULT 0;
ALTER TABLE legs ADD COLUMN max_input_tokens BIGINT;
ALTER TABLE legs ADD COLUMN max_output_tokens BIGINT;

-- The reason for a credit or a debit. Such an entry has '' for each name that only a leg has.
ALTER TABLE journal ADD COLUMN note TEXT;

ALTER TABLE closes ADD COLUMN accepted_waiting BIGINT NOT NULL DEFAULT 0;

-- The reservation of the last call that this row's own budget denied.
ALTER TABLE spend ADD COLUMN denied_amount TEXT;

CREATE INDEX reviews_waiting ON reviews (received_at_ms, id) WHERE resolution IS NULL;
CREATE INDEX spend_by_day ON spend (day);
