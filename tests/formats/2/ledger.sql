PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE books (
    last_entry BIGINT NOT NULL,
    closed_through TEXT
);
INSERT INTO "books" VALUES(9,'2026-11');
CREATE TABLE calls (
    call_id TEXT PRIMARY KEY,
    a_leg_id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    class TEXT NOT NULL,
    role TEXT NOT NULL
);
INSERT INTO "calls" VALUES('0a3d72134fb3d6c024db4c510bc1605b','c840f0faffe740efee8673b73b88ad23','acme','build-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('25ea1682e16466c0667abdc095920f6c','173bd76577bcbe2ca5a18067f616eb32','globex','support-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('9ab62b5ef34a985438bfdf7ee0102229','cbb169e039dff8f66f4f74102a1d1756','acme','support-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('a9f7e97965d6cf799a529102a973b8b9','5efc139e13eb4adc9639a92065dc56d2','acme','build-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('cb7524d792327e4c443d619de5c71a7a','c6cbebf4521e45f1e2678a2bc47879d2','globex','support-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('5a34d1edaea4e32871b6f7503ad4727e','9fcd199f8800d6958246e64369c0c081','acme','build-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('00000000000000000000000000000001','d0a167a72046a04dfbece9483786fedd','acme','build-bot','auxiliary','compaction_continuity_extractor');
INSERT INTO "calls" VALUES('00000000000000000000000000000002','62b1e1d203bb84ce7f06b1e3d0628812','acme','build-bot','auxiliary','compaction_continuity_extractor');
CREATE TABLE closes (
    month TEXT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    closed_by TEXT NOT NULL,
    closed_at_ms BIGINT NOT NULL
);
INSERT INTO "closes" VALUES('2026-11',7,'clerk',1798368676550);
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
INSERT INTO "journal" VALUES(1,'2026-11-03','2026-11-03',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,3,0,12304,0,550,'0.054399','-0.054399','0.0598389','-0.0598389',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','f90e12db614a9089a37156378cc29536',NULL,'record',NULL,1798368676468);
INSERT INTO "journal" VALUES(2,'2026-11-03','2026-11-03',NULL,'acme','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,48200,90000,0,20000,2100,'0.3231','-0.3231','0.35541','-0.35541',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','410139e01d04b6d6ad9d9bd888ea4fd3',NULL,'record',NULL,1798368676468);
INSERT INTO "journal" VALUES(3,'2026-11-17','2026-11-17',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','counted','invalid',1,61000,0,0,0,900,'0.1965','-0.1965','0.21615','-0.21615',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','c820ce9c27c77174c13cc23edad9be6f',NULL,'record',NULL,1798368676468);
INSERT INTO "journal" VALUES(4,'2026-11-17','2026-11-17',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,214000,0,0,0,3400,'1.3605','-1.3605','1.49655','-1.49655',NULL,NULL,'api.anthropic.com',1,200000,'10','every_leg','4baca2b394f878ff175f94bbba134cd5',NULL,'record',NULL,1798368676468);
INSERT INTO "journal" VALUES(5,'2026-11-24','2026-11-24',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','unknown','failed',1,0,0,0,0,0,NULL,NULL,NULL,NULL,'1.68',NULL,'api.anthropic.com',1,0,'10','every_leg','0e5f69634e90dca9f6e1674fcd0609b8',NULL,'record',NULL,1798368676468);
INSERT INTO "journal" VALUES(6,'2026-11-24','2026-11-24',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','unknown','failed',-1,0,0,0,0,0,NULL,NULL,NULL,NULL,'-1.68',NULL,'api.anthropic.com',1,0,'10','every_leg','0e5f69634e90dca9f6e1674fcd0609b8',5,'review','fcd4f5f891e432a9557a47cc52bd4cfe',1798368676513);
INSERT INTO "journal" VALUES(7,'2026-11-24','2026-11-24',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','counted','failed',1,52000,0,0,0,310,'0.16065','-0.16065','0.176715','-0.176715',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','0e5f69634e90dca9f6e1674fcd0609b8',NULL,'review','fcd4f5f891e432a9557a47cc52bd4cfe',1798368676513);
INSERT INTO "journal" VALUES(8,'2026-12-27','2026-11-30','2026-11','acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,30000,0,0,0,1000,'0.105','-0.105','0.1155','-0.1155',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','fcd5bedda19f2a81f252ea7dddfbff76',NULL,'record',NULL,1798368676586);
INSERT INTO "journal" VALUES(9,'2026-12-27','2026-12-27',NULL,'acme','build-bot','small','small','compaction_continuity_extractor','unknown','unknown','failed',1,0,0,0,0,0,NULL,NULL,NULL,NULL,'0.0036',NULL,'api.openai.com',2,0,'10','every_leg','19dd458ae944875c6930353f53ca3bff',NULL,'sweep',NULL,1798368679628);
CREATE TABLE ledger_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "ledger_migrations" VALUES(1,'ledger','2026-12-27 10:51:14',1,X'CEC0F7B99A2BA4A0B21AE32F059A7A4F69444BA84440E205EA19E0C7B23648DBFBA7E0BB87B7ADAD5ACD05926EC17067',3476418);
INSERT INTO "ledger_migrations" VALUES(2,'ledger','2026-12-27 10:51:14',1,X'A33452E924B31643B4A14A9B0D75BE5B8393279F4D8BA82F0A410D51840AEDB825E27648D0FFDEC8260CCA622724C2B1',16224140);
INSERT INTO "ledger_migrations" VALUES(3,'ledger','2026-12-27 10:51:14',1,X'2845E697E5B5F4EBC078EEE555BC21CCE906B7B7193FC055252B23BE3527BD9FF522884A4C211B2F9014245464FD91FE',2890292);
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
INSERT INTO "legs" VALUES('7a6f150b83091ce20c89368641f9a137','0a3d72134fb3d6c024db4c510bc1605b',1,'c820ce9c27c77174c13cc23edad9be6f','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}','1.68','USD',1794915600000,0,'failed','invalid_answer',NULL,'req_3',61000,NULL,NULL,900,NULL,'0.1965','provider_reported','authoritative','{"schema_version":1,"call_id":"0a3d72134fb3d6c024db4c510bc1605b","b_leg_id":"7a6f150b83091ce20c89368641f9a137","attempt_seq":1,"dedupe_key":"c820ce9c27c77174c13cc23edad9be6f","outcome":"failed","failure":"invalid_answer","provider_status":null,"provider_request_id":"req_3","usage":{"input_tokens":61000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":900,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',1,'10','every_leg',NULL,NULL,3,'2026-11');
INSERT INTO "legs" VALUES('2283335d8d12b21001439091e74f5028','25ea1682e16466c0667abdc095920f6c',1,'0e5f69634e90dca9f6e1674fcd0609b8','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}','1.68','USD',1795507500000,0,'failed','cut_off',NULL,'req_5',52000,NULL,NULL,310,NULL,'0.16065','provider_reported','delegated','{"schema_version":1,"call_id":"25ea1682e16466c0667abdc095920f6c","b_leg_id":"2283335d8d12b21001439091e74f5028","attempt_seq":1,"dedupe_key":"0e5f69634e90dca9f6e1674fcd0609b8","outcome":"failed","failure":"cut_off","provider_status":null,"provider_request_id":"req_5","usage":{"input_tokens":52000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":310,"reasoning_tokens":null},"source":"provider_reported","authority":"delegated"}',1,'10','every_leg',NULL,NULL,7,'2026-11');
INSERT INTO "legs" VALUES('fbfba2e45c2045dc5cab22a5afe83d9d','9ab62b5ef34a985438bfdf7ee0102229',1,'410139e01d04b6d6ad9d9bd888ea4fd3','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}','1.68','USD',1793714520000,0,'winner',NULL,NULL,'req_2',48200,90000,20000,2100,NULL,'0.3231','provider_reported','authoritative','{"schema_version":1,"call_id":"9ab62b5ef34a985438bfdf7ee0102229","b_leg_id":"fbfba2e45c2045dc5cab22a5afe83d9d","attempt_seq":1,"dedupe_key":"410139e01d04b6d6ad9d9bd888ea4fd3","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_2","usage":{"input_tokens":48200,"cache_read_tokens":90000,"cache_write_tokens":20000,"cache_write_1h_tokens":20000,"output_tokens":2100,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',1,'10','every_leg',20000,NULL,2,'2026-11');
INSERT INTO "legs" VALUES('edbab45572c72a5d9440b40bcc0500c0','a9f7e97965d6cf799a529102a973b8b9',1,'f90e12db614a9089a37156378cc29536','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}','1.68','USD',1793697300000,0,'winner',NULL,NULL,'req_1',3,NULL,12304,550,NULL,'0.054399','provider_reported','authoritative','{"schema_version":1,"call_id":"a9f7e97965d6cf799a529102a973b8b9","b_leg_id":"edbab45572c72a5d9440b40bcc0500c0","attempt_seq":1,"dedupe_key":"f90e12db614a9089a37156378cc29536","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_1","usage":{"input_tokens":3,"cache_read_tokens":null,"cache_write_tokens":12304,"output_tokens":550,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',1,'10','every_leg',NULL,NULL,1,'2026-11');
INSERT INTO "legs" VALUES('3dfe563103ab11bec75bb5081e7a1dbe','cb7524d792327e4c443d619de5c71a7a',1,'4baca2b394f878ff175f94bbba134cd5','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}','1.68','USD',1794932700000,0,'winner',NULL,NULL,'req_4',214000,NULL,NULL,3400,NULL,'1.3605','provider_reported','authoritative','{"schema_version":1,"call_id":"cb7524d792327e4c443d619de5c71a7a","b_leg_id":"3dfe563103ab11bec75bb5081e7a1dbe","attempt_seq":1,"dedupe_key":"4baca2b394f878ff175f94bbba134cd5","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_4","usage":{"input_tokens":214000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":3400,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',1,'10','every_leg',NULL,NULL,4,'2026-11');
INSERT INTO "legs" VALUES('528953727ef3a4e1c441c6078534c39b','5a34d1edaea4e32871b6f7503ad4727e',1,'fcd5bedda19f2a81f252ea7dddfbff76','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}','1.68','USD',1796083080000,0,'winner',NULL,NULL,'req_6',30000,NULL,NULL,1000,NULL,'0.105','provider_reported','authoritative','{"schema_version":1,"call_id":"5a34d1edaea4e32871b6f7503ad4727e","b_leg_id":"528953727ef3a4e1c441c6078534c39b","attempt_seq":1,"dedupe_key":"fcd5bedda19f2a81f252ea7dddfbff76","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_6","usage":{"input_tokens":30000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":1000,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',1,'10','every_leg',NULL,NULL,8,'2026-12');
INSERT INTO "legs" VALUES('b0000000000000000000000000000001','00000000000000000000000000000001',1,'19dd458ae944875c6930353f53ca3bff','small','small','api.openai.com','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}','0.0036','USD',1798368676647,1798368676648,'unknown',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unavailable','unavailable',NULL,2,'10','every_leg',NULL,NULL,9,'2026-12');
INSERT INTO "legs" VALUES('b0000000000000000000000000000002','00000000000000000000000000000002',1,'fdccb1c0f2119a2644c9a6e441dbc10c','small','small','api.openai.com','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}','0.0036','USD',1798368676671,1798372276671,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'unavailable','unavailable',NULL,2,'10','every_leg',NULL,NULL,NULL,NULL);
CREATE TABLE prices (
    version BIGINT PRIMARY KEY,
    model TEXT NOT NULL,
    effective_from TEXT NOT NULL,
    -- 'own' came with a leg. Any other is in the price list.
    source TEXT NOT NULL,
    price TEXT NOT NULL,
    added_at_ms BIGINT NOT NULL
);
INSERT INTO "prices" VALUES(1,'claude-sonnet-4-5','2026-11-01','litellm','{"input":"3","cache_read":"0.3","cache_write":"3.75","cache_write_1h":"6","output":"15","tiers":[{"above_tokens":200000,"input":"6","cache_read":null,"cache_write":null,"cache_write_1h":null,"output":"22.5"}]}',1798368674393);
INSERT INTO "prices" VALUES(2,'small','2026-12-01','set','{"input":"0.15","cache_read":null,"cache_write":null,"output":"0.6"}',1798368674426);
CREATE TABLE reviews (
    id TEXT PRIMARY KEY,
    received_at_ms BIGINT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    record TEXT NOT NULL
, tenant TEXT, dedupe_key TEXT, resolution TEXT, resolution_reason TEXT, resolved_by TEXT, resolved_at_ms BIGINT);
INSERT INTO "reviews" VALUES('fcd4f5f891e432a9557a47cc52bd4cfe',1798368676513,'correction','an admin gave these figures','{"schema_version":1,"call_id":"25ea1682e16466c0667abdc095920f6c","b_leg_id":"2283335d8d12b21001439091e74f5028","attempt_seq":1,"dedupe_key":"0e5f69634e90dca9f6e1674fcd0609b8","outcome":"failed","failure":"cut_off","provider_status":null,"provider_request_id":"req_5","usage":{"input_tokens":52000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":310,"reasoning_tokens":null},"source":"provider_reported","authority":"delegated"}','globex','0e5f69634e90dca9f6e1674fcd0609b8','accepted','From the provider''s log','clerk',1798368676513);
INSERT INTO "reviews" VALUES('5c94263e1e43fd0e25e52afa3cecb7df',1798368676513,'correction','this record was the leg''s until it was corrected','{"schema_version":1,"call_id":"25ea1682e16466c0667abdc095920f6c","b_leg_id":"2283335d8d12b21001439091e74f5028","attempt_seq":1,"dedupe_key":"0e5f69634e90dca9f6e1674fcd0609b8","outcome":"failed","failure":"cut_off","provider_status":null,"provider_request_id":"req_5","usage":{"input_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":null,"reasoning_tokens":null},"source":"unavailable","authority":"unavailable"}','globex','0e5f69634e90dca9f6e1674fcd0609b8','replaced','From the provider''s log','clerk',1798368676513);
INSERT INTO "reviews" VALUES('be98249878700996fe2b1994bf960284',1798368676621,'conflict','a different record has settled this leg','{"schema_version":1,"call_id":"5a34d1edaea4e32871b6f7503ad4727e","b_leg_id":"528953727ef3a4e1c441c6078534c39b","attempt_seq":1,"dedupe_key":"fcd5bedda19f2a81f252ea7dddfbff76","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_6","usage":{"input_tokens":31000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":1000,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}','acme','fcd5bedda19f2a81f252ea7dddfbff76',NULL,NULL,NULL,NULL);
INSERT INTO "reviews" VALUES('3032bd32baae752eaec0216ddc2574a2',1798368679628,'unreported','no record came in time, so the leg''s cost is unknown','19dd458ae944875c6930353f53ca3bff','acme','19dd458ae944875c6930353f53ca3bff',NULL,NULL,NULL,NULL);
CREATE TABLE spend (
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    day TEXT NOT NULL,
    amount TEXT NOT NULL,
    denials BIGINT NOT NULL,
    PRIMARY KEY (tenant, principal, day)
);
INSERT INTO "spend" VALUES('acme','','2026-11-03','0.377499',0);
INSERT INTO "spend" VALUES('acme','','2026-11-17','0.1965',0);
INSERT INTO "spend" VALUES('acme','build-bot','2026-11-03','0.054399',0);
INSERT INTO "spend" VALUES('acme','build-bot','2026-11-17','0.1965',0);
INSERT INTO "spend" VALUES('acme','support-bot','2026-11-03','0.3231',0);
INSERT INTO "spend" VALUES('globex','','2026-11-17','1.3605',0);
INSERT INTO "spend" VALUES('globex','','2026-11-24','0.16065',0);
INSERT INTO "spend" VALUES('globex','support-bot','2026-11-17','1.3605',0);
INSERT INTO "spend" VALUES('globex','support-bot','2026-11-24','0.16065',0);
INSERT INTO "spend" VALUES('acme','','2026-11-30','0.105',0);
INSERT INTO "spend" VALUES('acme','build-bot','2026-11-30','0.105',0);
INSERT INTO "spend" VALUES('acme','','2026-12-27','0.0072',0);
INSERT INTO "spend" VALUES('acme','build-bot','2026-12-27','0.0072',0);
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
