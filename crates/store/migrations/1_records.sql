CREATE TABLE store_records (
    key TEXT PRIMARY KEY,
    expires_at_ms INTEGER NOT NULL
);
CREATE INDEX store_records_by_expiry ON store_records (expires_at_ms);

CREATE TABLE store_fields (
    key TEXT NOT NULL REFERENCES store_records ON DELETE CASCADE,
    field TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (key, field)
);
