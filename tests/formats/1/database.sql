PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE calls (
    call_id TEXT PRIMARY KEY,
    a_leg_id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    class TEXT NOT NULL,
    role TEXT NOT NULL
);
INSERT INTO "calls" VALUES('c0fb197c203b0a2c64caf5bdcde25248','0d1bbf2e2b675436e11b08ce22b41a06','local','local','auxiliary','compaction_continuity_extractor');
CREATE TABLE ledger_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "ledger_migrations" VALUES(1,'ledger','2026-12-25 13:46:16',1,X'CEC0F7B99A2BA4A0B21AE32F059A7A4F69444BA84440E205EA19E0C7B23648DBFBA7E0BB87B7ADAD5ACD05926EC17067',1550137);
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
INSERT INTO "legs" VALUES('db70ceab56b86133f07f8743dde38f56','c0fb197c203b0a2c64caf5bdcde25248',1,'84bfe1858b23edfb7eca66852ec48d56','small','scripted','scripted','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}','0.0016008','USD',1798206377948,1798206467948,'winner',NULL,200,'chatcmpl-1',1200,NULL,NULL,80,NULL,'0.000228','provider_reported','authoritative','{"schema_version":1,"call_id":"c0fb197c203b0a2c64caf5bdcde25248","b_leg_id":"db70ceab56b86133f07f8743dde38f56","attempt_seq":1,"dedupe_key":"84bfe1858b23edfb7eca66852ec48d56","outcome":"winner","failure":null,"provider_status":200,"provider_request_id":"chatcmpl-1","usage":{"input_tokens":1200,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":80,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}');
CREATE TABLE queue_messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    topic TEXT NOT NULL,
    id TEXT NOT NULL,
    payload BLOB NOT NULL,
    deliveries INTEGER NOT NULL DEFAULT 0,
    visible_at_ms INTEGER NOT NULL,
    expires_at_ms INTEGER NOT NULL,
    UNIQUE (topic, id)
);
CREATE TABLE queue_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "queue_migrations" VALUES(1,'queue','2026-12-25 13:46:16',1,X'42EE1FB5D83E26E2D6F8B87884A7CBFFD45F88A2D2856D4BD787A0C120C3EE9A4CE4B25C018BE24CFA1BD14C0A56D3A8',817887);
CREATE TABLE reviews (
    id TEXT PRIMARY KEY,
    received_at_ms BIGINT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE TABLE store_fields (
    key TEXT NOT NULL REFERENCES store_records ON DELETE CASCADE,
    field TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (key, field)
);
INSERT INTO "store_fields" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9','owner','{"tenant":"local","principal":"local"}');
INSERT INTO "store_fields" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9','attempts','[{"schema_version":1,"record":{"schema_version":1,"call_id":"c0fb197c203b0a2c64caf5bdcde25248","b_leg_id":"db70ceab56b86133f07f8743dde38f56","attempt_seq":1,"dedupe_key":"84bfe1858b23edfb7eca66852ec48d56","outcome":"winner","failure":null,"provider_status":200,"provider_request_id":"chatcmpl-1","usage":{"input_tokens":1200,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":80,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"},"facts":[{"id":"52611e7c9e892346","kind":"decision","text":"Our buyers are in Bonn, so invoices go out in German.","status":"active","authority":"user_explicit","evidence":{"origin":"typed","position":{"window":1,"ordinal":3}},"rationale":"The tax office asked.","conflict_key":"invoice language"}]}]');
INSERT INTO "store_fields" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9','head','2:c73929842201c1ec7c1c16ded7b52233d853ff923985dafd165ee782cfa16d9e');
INSERT INTO "store_fields" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9','capsule','{"schema_version":1,"branch_binding":"e8f81f802d75a67b06836781e5e63256","fingerprint":"3c13e26e37fcbfe6e9e0056688f4bcb9","revision":2,"parent":{"branch_binding":"e8f81f802d75a67b06836781e5e63256","fingerprint":"3c13e26e37fcbfe6e9e0056688f4bcb9","revision":1},"source_high_watermark":1,"plan":{"state":"from_tool","steps":[{"id":"08354af8ec081205","text":"Design the schema","status":"pending","handle":"1"}],"authority":"plan_tool","evidence":{"origin":"plan_tool","position":{"window":1,"ordinal":5}}},"decisions":[{"id":"39d01be93f8fa1db","kind":"decision","text":"Keep the API on port 8080.","status":"superseded","authority":"user_explicit","evidence":{"origin":"typed","position":{"window":1,"ordinal":2}},"conflict_key":"api port"},{"id":"52611e7c9e892346","kind":"decision","text":"Our buyers are in Bonn, so invoices go out in German.","status":"active","authority":"user_explicit","evidence":{"origin":"typed","position":{"window":1,"ordinal":3}},"rationale":"The tax office asked.","conflict_key":"invoice language"},{"id":"c01f51d3c2ae6484","kind":"decision","text":"Correction: the API must listen on port 9090, not 8080.","status":"active","authority":"user_explicit","evidence":{"origin":"typed","position":{"window":1,"ordinal":6}},"conflict_key":"api port","supersedes":["39d01be93f8fa1db"]}],"constraints":[{"id":"393f1041034948eb","kind":"constraint","text":"Never edit anything under vendor/.","status":"active","authority":"user_explicit","evidence":{"origin":"typed","position":{"window":1,"ordinal":1}},"conflict_key":"#393f1041034948eb"}],"rejected_alternatives":[],"open_questions":[],"left_out":0,"content_digest":"c73929842201c1ec7c1c16ded7b52233d853ff923985dafd165ee782cfa16d9e"}');
INSERT INTO "store_fields" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9','job','');
INSERT INTO "store_fields" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9','source','');
CREATE TABLE store_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "store_migrations" VALUES(1,'store','2026-12-25 13:46:16',1,X'BD7128A9C191679DDCA186ADC60D99EC1D78A222C9ACBAAFB70E33E75DD19636222A7CB4D55F0E5E42EF4CF698A1D26B',955392);
CREATE TABLE store_records (
    key TEXT PRIMARY KEY,
    expires_at_ms INTEGER NOT NULL
);
INSERT INTO "store_records" VALUES('carryover:1:{e8f81f802d75a67b06836781e5e63256}:3c13e26e37fcbfe6e9e0056688f4bcb9',1800798377967);
CREATE INDEX store_records_by_expiry ON store_records (expires_at_ms);
CREATE UNIQUE INDEX legs_one_winner ON legs (call_id) WHERE outcome = 'winner';
CREATE INDEX legs_open ON legs (expires_at_ms) WHERE outcome IS NULL;
CREATE INDEX legs_in_order ON legs (started_at_ms, call_id, attempt_seq);
CREATE INDEX reviews_in_order ON reviews (received_at_ms, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('queue_messages',2);
COMMIT;
PRAGMA foreign_keys = ON;
