CREATE TABLE store_ranks (
    list TEXT NOT NULL,
    member TEXT NOT NULL,
    score INTEGER NOT NULL,
    PRIMARY KEY (list, member)
) WITHOUT ROWID;
CREATE INDEX store_ranks_in_order ON store_ranks (list, score, member);
CREATE INDEX store_ranks_by_age ON store_ranks (score);
