-- From the price file. They price nothing, so a later import replaces them.
CREATE TABLE context_windows (
    model TEXT PRIMARY KEY,
    tokens BIGINT NOT NULL,
    edition BIGINT NOT NULL
);
