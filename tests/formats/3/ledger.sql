PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE books (
    last_entry BIGINT NOT NULL,
    closed_through TEXT
);
INSERT INTO "books" VALUES(3,NULL);
CREATE TABLE calls (
    call_id TEXT PRIMARY KEY,
    a_leg_id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    class TEXT NOT NULL,
    role TEXT NOT NULL
);
INSERT INTO "calls" VALUES('925058adc66c69b2f254df17e2f02b87','8aa8c43a7d329f08cdb5867e44908fc4','local','local','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('06b0d4ddfc34f62fa9eb3b63f0f30d3a','09cd4a3e881e493adf0511774e879b3a','local','local','auxiliary','compaction_continuity_extractor');
INSERT INTO "calls" VALUES('ee113f00104456cb91e58c44a93452ff','6a9af436095828a94db273e441f8b54a','local','local','auxiliary','compaction_summarizer');
CREATE TABLE closes (
    month TEXT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    closed_by TEXT NOT NULL,
    closed_at_ms BIGINT NOT NULL
);
CREATE TABLE context_windows (
    model TEXT PRIMARY KEY,
    tokens BIGINT NOT NULL,
    edition BIGINT NOT NULL
);
INSERT INTO "context_windows" VALUES('m',128000,1798587159321);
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
INSERT INTO "journal" VALUES(1,'2026-12-29','2026-12-29',NULL,'local','local','small','small','compaction_summarizer','winner','counted',NULL,1,1200,0,0,0,20,'0.000192','-0.000192','0.000192','-0.000192',NULL,NULL,'127.0.0.1:42001',2,0,'0','every_leg','044356fc4dccdc69b849c7bdcb6bacfa',NULL,'record',NULL,1798587161368);
INSERT INTO "journal" VALUES(2,'2026-12-29','2026-12-29',NULL,'local','local','small','small','compaction_continuity_extractor','winner','counted',NULL,1,1200,0,0,0,20,'0.000192','-0.000192','0.000192','-0.000192',NULL,NULL,'127.0.0.1:42001',2,0,'0','every_leg','c1da40ecc4262d9d6f1271cb0efcb720',NULL,'record',NULL,1798587161395);
INSERT INTO "journal" VALUES(3,'2026-12-29','2026-12-29',NULL,'local','local','small','small','compaction_summarizer','failed','unknown','failed',1,0,0,0,0,0,NULL,NULL,NULL,NULL,'0.0026049',NULL,'127.0.0.1:42001',2,0,'0','every_leg','9822ad3d690f9eb1a1f48216fa205769',NULL,'record',NULL,1798587162470);
CREATE TABLE ledger_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "ledger_migrations" VALUES(1,'ledger','2026-12-29 23:32:39',1,X'CEC0F7B99A2BA4A0B21AE32F059A7A4F69444BA84440E205EA19E0C7B23648DBFBA7E0BB87B7ADAD5ACD05926EC17067',1253970);
INSERT INTO "ledger_migrations" VALUES(2,'ledger','2026-12-29 23:32:39',1,X'A33452E924B31643B4A14A9B0D75BE5B8393279F4D8BA82F0A410D51840AEDB825E27648D0FFDEC8260CCA622724C2B1',6220527);
INSERT INTO "ledger_migrations" VALUES(3,'ledger','2026-12-29 23:32:39',1,X'2845E697E5B5F4EBC078EEE555BC21CCE906B7B7193FC055252B23BE3527BD9FF522884A4C211B2F9014245464FD91FE',1034620);
INSERT INTO "ledger_migrations" VALUES(4,'ledger','2026-12-29 23:32:39',1,X'CA93E23211388447EA1B5B78C84D02F18D7B38A1767358BF41FAB69CD1A879FA184D63A1BBBD43D214AAF3A71101B979',452749);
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
    due_at_ms BIGINT NOT NULL,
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
    evidence TEXT, price_version BIGINT, markup_percent TEXT NOT NULL DEFAULT '0', charges TEXT NOT NULL DEFAULT 'every_leg', cache_write_1h_tokens BIGINT, reported_cost TEXT, entry BIGINT, period TEXT,
    UNIQUE (call_id, attempt_seq)
);
INSERT INTO "legs" VALUES('0be6e8cafcfb0257b23fad8dd43fc652','925058adc66c69b2f254df17e2f02b87',1,'044356fc4dccdc69b849c7bdcb6bacfa','small','small','127.0.0.1:42001','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}','0.0025605','USD',1798587161355,1798587251355,'winner',NULL,200,'r1',1200,NULL,NULL,20,NULL,'0.000192','provider_reported','authoritative','{"schema_version":1,"call_id":"925058adc66c69b2f254df17e2f02b87","b_leg_id":"0be6e8cafcfb0257b23fad8dd43fc652","attempt_seq":1,"dedupe_key":"044356fc4dccdc69b849c7bdcb6bacfa","outcome":"winner","failure":null,"provider_status":200,"provider_request_id":"r1","usage":{"input_tokens":1200,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":20,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'0','every_leg',NULL,NULL,1,'2026-12');
INSERT INTO "legs" VALUES('3eafc42fab27b4afb921027aa4c548a1','06b0d4ddfc34f62fa9eb3b63f0f30d3a',1,'c1da40ecc4262d9d6f1271cb0efcb720','small','small','127.0.0.1:42001','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}','0.00161655','USD',1798587161381,1798587251381,'winner',NULL,200,'r1',1200,NULL,NULL,20,NULL,'0.000192','provider_reported','authoritative','{"schema_version":1,"call_id":"06b0d4ddfc34f62fa9eb3b63f0f30d3a","b_leg_id":"3eafc42fab27b4afb921027aa4c548a1","attempt_seq":1,"dedupe_key":"c1da40ecc4262d9d6f1271cb0efcb720","outcome":"winner","failure":null,"provider_status":200,"provider_request_id":"r1","usage":{"input_tokens":1200,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":20,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'0','every_leg',NULL,NULL,2,'2026-12');
INSERT INTO "legs" VALUES('74b26896cef18d9e9f405cb1507f5017','ee113f00104456cb91e58c44a93452ff',1,'9822ad3d690f9eb1a1f48216fa205769','small','small','127.0.0.1:42001','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}','0.0026049','USD',1798587162460,1798587252460,'failed','provider_error',500,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unavailable','unavailable','{"schema_version":1,"call_id":"ee113f00104456cb91e58c44a93452ff","b_leg_id":"74b26896cef18d9e9f405cb1507f5017","attempt_seq":1,"dedupe_key":"9822ad3d690f9eb1a1f48216fa205769","outcome":"failed","failure":"provider_error","provider_status":500,"provider_request_id":null,"usage":{"input_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":null,"reasoning_tokens":null},"source":"unavailable","authority":"unavailable"}',2,'0','every_leg',NULL,NULL,3,'2026-12');
CREATE TABLE prices (
    version BIGINT PRIMARY KEY,
    model TEXT NOT NULL,
    effective_from TEXT NOT NULL,
    -- 'own' came with a leg. Any other is in the price list.
    source TEXT NOT NULL,
    price TEXT NOT NULL,
    added_at_ms BIGINT NOT NULL
);
INSERT INTO "prices" VALUES(1,'m','2026-12-01','litellm','{"input":"1","cache_read":null,"cache_write":null,"output":"2"}',1798587159320);
INSERT INTO "prices" VALUES(2,'small','2026-12-29','own','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}',1798587161355);
CREATE TABLE reviews (
    id TEXT PRIMARY KEY,
    received_at_ms BIGINT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    record TEXT NOT NULL
, tenant TEXT, dedupe_key TEXT, resolution TEXT, resolution_reason TEXT, resolved_by TEXT, resolved_at_ms BIGINT);
CREATE TABLE spend (
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    day TEXT NOT NULL,
    amount TEXT NOT NULL,
    denials BIGINT NOT NULL,
    PRIMARY KEY (tenant, principal, day)
);
INSERT INTO "spend" VALUES('local','','2026-12-29','0.0029889',0);
INSERT INTO "spend" VALUES('local','local','2026-12-29','0.0029889',0);
CREATE UNIQUE INDEX legs_one_winner ON legs (call_id) WHERE outcome = 'winner';
CREATE INDEX legs_open ON legs (due_at_ms) WHERE outcome IS NULL;
CREATE INDEX legs_in_order ON legs (started_at_ms, call_id, attempt_seq);
CREATE INDEX reviews_in_order ON reviews (received_at_ms, id);
CREATE INDEX legs_of_first_format ON legs (started_at_ms) WHERE price_version IS NULL;
CREATE INDEX journal_in_order ON journal (day, entry);
CREATE INDEX journal_late ON journal (started_day) WHERE late_for IS NOT NULL;
CREATE UNIQUE INDEX journal_reversed_once ON journal (reverses) WHERE reverses IS NOT NULL;
CREATE INDEX prices_by_model ON prices (model, effective_from);
CREATE TRIGGER journal_refuses_update BEFORE UPDATE ON journal
BEGIN SELECT RAISE(ABORT, 'journal is append-only'); END;
CREATE TRIGGER journal_refuses_delete BEFORE DELETE ON journal
BEGIN SELECT RAISE(ABORT, 'journal is append-only'); END;
CREATE TRIGGER journal_refuses_replace BEFORE INSERT ON journal
WHEN EXISTS (SELECT 1 FROM journal WHERE entry = NEW.entry OR reverses = NEW.reverses)
BEGIN SELECT RAISE(ABORT, 'journal is append-only'); END;
CREATE TRIGGER prices_refuses_update BEFORE UPDATE ON prices
BEGIN SELECT RAISE(ABORT, 'prices is append-only'); END;
CREATE TRIGGER prices_refuses_delete BEFORE DELETE ON prices
BEGIN SELECT RAISE(ABORT, 'prices is append-only'); END;
CREATE TRIGGER prices_refuses_replace BEFORE INSERT ON prices
WHEN EXISTS (SELECT 1 FROM prices WHERE version = NEW.version)
BEGIN SELECT RAISE(ABORT, 'prices is append-only'); END;
CREATE TRIGGER closes_refuses_update BEFORE UPDATE ON closes
BEGIN SELECT RAISE(ABORT, 'closes is append-only'); END;
CREATE TRIGGER closes_refuses_delete BEFORE DELETE ON closes
BEGIN SELECT RAISE(ABORT, 'closes is append-only'); END;
CREATE TRIGGER closes_refuses_replace BEFORE INSERT ON closes
WHEN EXISTS (SELECT 1 FROM closes WHERE month = NEW.month)
BEGIN SELECT RAISE(ABORT, 'closes is append-only'); END;
CREATE TRIGGER journal_keeps_closed_months BEFORE INSERT ON journal
WHEN substr(NEW.day, 1, 7) <= (SELECT max(month) FROM closes)
BEGIN SELECT RAISE(ABORT, 'that month is closed'); END;
COMMIT;
