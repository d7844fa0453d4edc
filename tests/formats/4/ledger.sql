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
INSERT INTO "calls" VALUES('0a3d72134fb3d6c024db4c510bc1605b','c840f0faffe740efee8673b73b88ad23','acme','build-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('25ea1682e16466c0667abdc095920f6c','173bd76577bcbe2ca5a18067f616eb32','globex','support-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('9ab62b5ef34a985438bfdf7ee0102229','cbb169e039dff8f66f4f74102a1d1756','acme','support-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('a9f7e97965d6cf799a529102a973b8b9','5efc139e13eb4adc9639a92065dc56d2','acme','build-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('cb7524d792327e4c443d619de5c71a7a','c6cbebf4521e45f1e2678a2bc47879d2','globex','support-bot','auxiliary','compaction_summarizer');
INSERT INTO "calls" VALUES('5a34d1edaea4e32871b6f7503ad4727e','9fcd199f8800d6958246e64369c0c081','acmee','build-bot','auxiliary','compaction_summarizer');
CREATE TABLE closes (
    month TEXT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    closed_by TEXT NOT NULL,
    closed_at_ms BIGINT NOT NULL
, accepted_waiting BIGINT NOT NULL DEFAULT 0);
INSERT INTO "closes" VALUES('2026-11',19,'ana',1798775109400,1);
CREATE TABLE context_windows (
    model TEXT PRIMARY KEY,
    tokens BIGINT NOT NULL,
    edition BIGINT NOT NULL
);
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
, note TEXT);
INSERT INTO "journal" VALUES(1,'2026-11-03','2026-11-03',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,3,0,12304,0,550,'0.37746','-0.37746','0.415206','-0.415206',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','f90e12db614a9089a37156378cc29536',NULL,'record',NULL,1798774964234,NULL);
INSERT INTO "journal" VALUES(2,'2026-11-03','2026-11-03',NULL,'acme','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,48200,90000,0,20000,2100,'4.7775','-4.7775','5.25525','-5.25525',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','410139e01d04b6d6ad9d9bd888ea4fd3',NULL,'record',NULL,1798774964234,NULL);
INSERT INTO "journal" VALUES(3,'2026-11-17','2026-11-17',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','counted','invalid',1,61000,0,0,0,900,'1.8435','-1.8435','2.02785','-2.02785',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','c820ce9c27c77174c13cc23edad9be6f',NULL,'record',NULL,1798774964234,NULL);
INSERT INTO "journal" VALUES(4,'2026-11-17','2026-11-17',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,214000,0,0,0,3400,'6.471','-6.471','7.1181','-7.1181',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','4baca2b394f878ff175f94bbba134cd5',NULL,'record',NULL,1798774964234,NULL);
INSERT INTO "journal" VALUES(5,'2026-11-24','2026-11-24',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','unknown','failed',1,0,0,0,0,0,NULL,NULL,NULL,NULL,'7.62',NULL,'api.anthropic.com',1,0,'10','every_leg','0e5f69634e90dca9f6e1674fcd0609b8',NULL,'record',NULL,1798774964234,NULL);
INSERT INTO "journal" VALUES(6,'2026-11-03','2026-11-03',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,-1,-3,0,-12304,0,-550,'-0.37746','0.37746','-0.415206','0.415206',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','f90e12db614a9089a37156378cc29536',1,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(7,'2026-11-03','2026-11-03',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,3,0,12304,0,550,'0.045171','-0.045171','0.0496881','-0.0496881',NULL,NULL,'api.anthropic.com',2,0,'10','every_leg','f90e12db614a9089a37156378cc29536',NULL,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(8,'2026-11-03','2026-11-03',NULL,'acme','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,-1,-48200,-90000,0,-20000,-2100,'-4.7775','4.7775','-5.25525','5.25525',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','410139e01d04b6d6ad9d9bd888ea4fd3',2,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(9,'2026-11-03','2026-11-03',NULL,'acme','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,48200,90000,0,20000,2100,'0.5061','-0.5061','0.55671','-0.55671',NULL,NULL,'api.anthropic.com',2,0,'10','every_leg','410139e01d04b6d6ad9d9bd888ea4fd3',NULL,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(10,'2026-11-17','2026-11-17',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','counted','invalid',-1,-61000,0,0,0,-900,'-1.8435','1.8435','-2.02785','2.02785',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','c820ce9c27c77174c13cc23edad9be6f',3,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(11,'2026-11-17','2026-11-17',NULL,'acme','build-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','counted','invalid',1,61000,0,0,0,900,'0.1965','-0.1965','0.21615','-0.21615',NULL,NULL,'api.anthropic.com',2,0,'10','every_leg','c820ce9c27c77174c13cc23edad9be6f',NULL,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(12,'2026-11-17','2026-11-17',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,-1,-214000,0,0,0,-3400,'-6.471','6.471','-7.1181','7.1181',NULL,NULL,'api.anthropic.com',1,0,'10','every_leg','4baca2b394f878ff175f94bbba134cd5',4,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(13,'2026-11-17','2026-11-17',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,214000,0,0,0,3400,'0.693','-0.693','0.7623','-0.7623',NULL,NULL,'api.anthropic.com',2,0,'10','every_leg','4baca2b394f878ff175f94bbba134cd5',NULL,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(14,'2026-11-24','2026-11-24',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','unknown','failed',-1,0,0,0,0,0,NULL,NULL,NULL,NULL,'-7.62',NULL,'api.anthropic.com',1,0,'10','every_leg','0e5f69634e90dca9f6e1674fcd0609b8',5,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(15,'2026-11-24','2026-11-24',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','failed','unknown','failed',1,0,0,0,0,0,NULL,NULL,NULL,NULL,'0.87',NULL,'api.anthropic.com',2,0,'10','every_leg','0e5f69634e90dca9f6e1674fcd0609b8',NULL,'reprice','518249b977e08145f8ec6e1354910271',1798774964284,NULL);
INSERT INTO "journal" VALUES(16,'2026-11-03','2026-11-03',NULL,'acme','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,-1,-48200,-90000,0,-20000,-2100,'-0.5061','0.5061','-0.55671','0.55671',NULL,NULL,'api.anthropic.com',2,0,'10','every_leg','410139e01d04b6d6ad9d9bd888ea4fd3',9,'move','96fcb840a4eb47cd90afc119052115da',1798774964305,NULL);
INSERT INTO "journal" VALUES(17,'2026-11-03','2026-11-03',NULL,'globex','support-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,48200,90000,0,20000,2100,'0.5061','-0.5061','0.55671','-0.55671',NULL,NULL,'api.anthropic.com',2,0,'10','every_leg','410139e01d04b6d6ad9d9bd888ea4fd3',NULL,'move','96fcb840a4eb47cd90afc119052115da',1798774964305,NULL);
INSERT INTO "journal" VALUES(18,'2026-11-30','2026-11-30',NULL,'acme','','','','','','adjustment',NULL,0,0,0,0,0,0,'0','0','-0.1','0.1',NULL,NULL,'',0,0,'0','every_leg','f3cdf614ebdcbdc922262b5f784ebd28',NULL,'adjustment','f3cdf614ebdcbdc922262b5f784ebd28',1798774964321,'Outage on 17 November');
INSERT INTO "journal" VALUES(19,'2026-11-30','2026-11-30',NULL,'acmee','build-bot','claude-sonnet-4-5','main','compaction_summarizer','winner','counted',NULL,1,30000,0,0,0,1000,'0.105','-0.105','0','0',NULL,NULL,'api.anthropic.com',2,0,'10','nothing','fcd5bedda19f2a81f252ea7dddfbff76',NULL,'record',NULL,1798775109335,NULL);
INSERT INTO "journal" VALUES(20,'2026-12-31','2026-11-30','2026-11','acme','','','','','','adjustment',NULL,0,0,0,0,0,0,'0','0','1','-1',NULL,NULL,'',0,0,'0','every_leg','690e1ceca944dc1ab26a59ac71c20bb6',NULL,'adjustment','690e1ceca944dc1ab26a59ac71c20bb6',1798775109422,'Support');
CREATE TABLE "journal_head" (
    last_entry BIGINT NOT NULL,
    closed_through TEXT
);
INSERT INTO "journal_head" VALUES(20,'2026-11');
CREATE TABLE ledger_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "ledger_migrations" VALUES(1,'ledger','2027-01-01 03:42:42',1,X'CEC0F7B99A2BA4A0B21AE32F059A7A4F69444BA84440E205EA19E0C7B23648DBFBA7E0BB87B7ADAD5ACD05926EC17067',1231646);
INSERT INTO "ledger_migrations" VALUES(2,'ledger','2027-01-01 03:42:42',1,X'A33452E924B31643B4A14A9B0D75BE5B8393279F4D8BA82F0A410D51840AEDB825E27648D0FFDEC8260CCA622724C2B1',4325236);
INSERT INTO "ledger_migrations" VALUES(3,'ledger','2027-01-01 03:42:42',1,X'2845E697E5B5F4EBC078EEE555BC21CCE906B7B7193FC055252B23BE3527BD9FF522884A4C211B2F9014245464FD91FE',757878);
INSERT INTO "ledger_migrations" VALUES(4,'ledger','2027-01-01 03:42:42',1,X'CA93E23211388447EA1B5B78C84D02F18D7B38A1767358BF41FAB69CD1A879FA184D63A1BBBD43D214AAF3A71101B979',444822);
INSERT INTO "ledger_migrations" VALUES(5,'ledger','2027-01-01 03:42:42',1,X'EAB286842F87E621A72CA791CFA229F9B9222E4E62D5AF432CF9BB36C75C62B4546FC810B882C10ACDE071B39F8CDC75',294752);
INSERT INTO "ledger_migrations" VALUES(6,'ledger','2027-01-01 03:42:42',1,X'77AF8389A53D43AA2EDE2139C88AFA0F8F95629A2933E1AE7ABF6EAC1E072492CEF1CBB8EDEFE0199AEB357795E1FF2C',3472539);
INSERT INTO "ledger_migrations" VALUES(7,'ledger','2027-01-01 03:42:42',1,X'E958439000B3142C1AEBFE5CCB237B1929779FC134D8BE4E20FBB230071D9EB69F2182C19BB6AC8FB3D5A6C983B5FD71',326080);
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
    evidence TEXT, price_version BIGINT, markup_percent TEXT NOT NULL DEFAULT '0', charges TEXT NOT NULL DEFAULT 'every_leg', cache_write_1h_tokens BIGINT, reported_cost TEXT, entry BIGINT, period TEXT, moved_tenant TEXT, moved_principal TEXT, first_price TEXT, amendments BIGINT NOT NULL DEFAULT 0, max_input_tokens BIGINT, max_output_tokens BIGINT,
    UNIQUE (call_id, attempt_seq)
);
INSERT INTO "legs" VALUES('7a6f150b83091ce20c89368641f9a137','0a3d72134fb3d6c024db4c510bc1605b',1,'c820ce9c27c77174c13cc23edad9be6f','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}','0.87','USD',1794915600000,0,'failed','invalid_answer',NULL,'req_3',61000,NULL,NULL,900,NULL,'0.1965','provider_reported','authoritative','{"schema_version":1,"call_id":"0a3d72134fb3d6c024db4c510bc1605b","b_leg_id":"7a6f150b83091ce20c89368641f9a137","attempt_seq":1,"dedupe_key":"c820ce9c27c77174c13cc23edad9be6f","outcome":"failed","failure":"invalid_answer","provider_status":null,"provider_request_id":"req_3","usage":{"input_tokens":61000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":900,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'10','every_leg',NULL,NULL,11,'2026-11','acme','build-bot','{"input":"30","cache_read":null,"cache_write":null,"output":"15"}',1,250000,8000);
INSERT INTO "legs" VALUES('2283335d8d12b21001439091e74f5028','25ea1682e16466c0667abdc095920f6c',1,'0e5f69634e90dca9f6e1674fcd0609b8','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}','0.87','USD',1795507500000,0,'failed','cut_off',NULL,'req_5',NULL,NULL,NULL,NULL,NULL,NULL,'unavailable','unavailable','{"schema_version":1,"call_id":"25ea1682e16466c0667abdc095920f6c","b_leg_id":"2283335d8d12b21001439091e74f5028","attempt_seq":1,"dedupe_key":"0e5f69634e90dca9f6e1674fcd0609b8","outcome":"failed","failure":"cut_off","provider_status":null,"provider_request_id":"req_5","usage":{"input_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":null,"reasoning_tokens":null},"source":"unavailable","authority":"unavailable"}',2,'10','every_leg',NULL,NULL,15,'2026-11','globex','support-bot','{"input":"30","cache_read":null,"cache_write":null,"output":"15"}',1,250000,8000);
INSERT INTO "legs" VALUES('fbfba2e45c2045dc5cab22a5afe83d9d','9ab62b5ef34a985438bfdf7ee0102229',1,'410139e01d04b6d6ad9d9bd888ea4fd3','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}','0.87','USD',1793714520000,0,'winner',NULL,NULL,'req_2',48200,90000,20000,2100,NULL,'0.5061','provider_reported','authoritative','{"schema_version":1,"call_id":"9ab62b5ef34a985438bfdf7ee0102229","b_leg_id":"fbfba2e45c2045dc5cab22a5afe83d9d","attempt_seq":1,"dedupe_key":"410139e01d04b6d6ad9d9bd888ea4fd3","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_2","usage":{"input_tokens":48200,"cache_read_tokens":90000,"cache_write_tokens":20000,"cache_write_1h_tokens":20000,"output_tokens":2100,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'10','every_leg',20000,NULL,17,'2026-11','globex','support-bot','{"input":"30","cache_read":null,"cache_write":null,"output":"15"}',2,250000,8000);
INSERT INTO "legs" VALUES('edbab45572c72a5d9440b40bcc0500c0','a9f7e97965d6cf799a529102a973b8b9',1,'f90e12db614a9089a37156378cc29536','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}','0.87','USD',1793697300000,0,'winner',NULL,NULL,'req_1',3,NULL,12304,550,NULL,'0.045171','provider_reported','authoritative','{"schema_version":1,"call_id":"a9f7e97965d6cf799a529102a973b8b9","b_leg_id":"edbab45572c72a5d9440b40bcc0500c0","attempt_seq":1,"dedupe_key":"f90e12db614a9089a37156378cc29536","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_1","usage":{"input_tokens":3,"cache_read_tokens":null,"cache_write_tokens":12304,"output_tokens":550,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'10','every_leg',NULL,NULL,7,'2026-11','acme','build-bot','{"input":"30","cache_read":null,"cache_write":null,"output":"15"}',1,250000,8000);
INSERT INTO "legs" VALUES('3dfe563103ab11bec75bb5081e7a1dbe','cb7524d792327e4c443d619de5c71a7a',1,'4baca2b394f878ff175f94bbba134cd5','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}','0.87','USD',1794932700000,0,'winner',NULL,NULL,'req_4',214000,NULL,NULL,3400,NULL,'0.693','provider_reported','authoritative','{"schema_version":1,"call_id":"cb7524d792327e4c443d619de5c71a7a","b_leg_id":"3dfe563103ab11bec75bb5081e7a1dbe","attempt_seq":1,"dedupe_key":"4baca2b394f878ff175f94bbba134cd5","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_4","usage":{"input_tokens":214000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":3400,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'10','every_leg',NULL,NULL,13,'2026-11','globex','support-bot','{"input":"30","cache_read":null,"cache_write":null,"output":"15"}',1,250000,8000);
INSERT INTO "legs" VALUES('528953727ef3a4e1c441c6078534c39b','5a34d1edaea4e32871b6f7503ad4727e',1,'fcd5bedda19f2a81f252ea7dddfbff76','main','claude-sonnet-4-5','api.anthropic.com','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}','0.87','USD',1796083080000,0,'winner',NULL,NULL,'req_6',30000,NULL,NULL,1000,NULL,'0.105','provider_reported','authoritative','{"schema_version":1,"call_id":"5a34d1edaea4e32871b6f7503ad4727e","b_leg_id":"528953727ef3a4e1c441c6078534c39b","attempt_seq":1,"dedupe_key":"fcd5bedda19f2a81f252ea7dddfbff76","outcome":"winner","failure":null,"provider_status":null,"provider_request_id":"req_6","usage":{"input_tokens":30000,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":1000,"reasoning_tokens":null},"source":"provider_reported","authority":"authoritative"}',2,'10','nothing',NULL,NULL,19,'2026-11',NULL,NULL,NULL,0,250000,8000);
CREATE TABLE prices (
    version BIGINT PRIMARY KEY,
    model TEXT NOT NULL,
    effective_from TEXT NOT NULL,
    -- 'own' came with a leg. Any other is in the price list.
    source TEXT NOT NULL,
    price TEXT NOT NULL,
    added_at_ms BIGINT NOT NULL
);
INSERT INTO "prices" VALUES(1,'claude-sonnet-4-5','2026-11-01','set','{"input":"30","cache_read":null,"cache_write":null,"output":"15"}',1798774962197);
INSERT INTO "prices" VALUES(2,'claude-sonnet-4-5','2026-11-01','set','{"input":"3","cache_read":null,"cache_write":null,"output":"15"}',1798774964263);
CREATE TABLE reviews (
    id TEXT PRIMARY KEY,
    received_at_ms BIGINT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    record TEXT NOT NULL
, tenant TEXT, dedupe_key TEXT, resolution TEXT, resolution_reason TEXT, resolved_by TEXT, resolved_at_ms BIGINT);
INSERT INTO "reviews" VALUES('0e5f69634e90dca9f6e1674fcd0609b8',1798774964234,'unknown_cost','the provider gave no counts, so the leg''s cost is unknown','{"schema_version":1,"call_id":"25ea1682e16466c0667abdc095920f6c","b_leg_id":"2283335d8d12b21001439091e74f5028","attempt_seq":1,"dedupe_key":"0e5f69634e90dca9f6e1674fcd0609b8","outcome":"failed","failure":"cut_off","provider_status":null,"provider_request_id":"req_5","usage":{"input_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":null,"reasoning_tokens":null},"source":"unavailable","authority":"unavailable"}','globex','0e5f69634e90dca9f6e1674fcd0609b8','dismissed','No log','ana',1798774964386);
INSERT INTO "reviews" VALUES('518249b977e08145f8ec6e1354910271',1798774964284,'correction','Reprice claude-sonnet-4-5, from 2026-11-01 to 2026-11-30','{"change":{"reprice":{"model":"claude-sonnet-4-5","month":"2026-11","from":null,"to":null,"tenant":null,"route":null,"own_prices":false}},"reason":"Typed 30 for 3","actor":"ana","preview":false}',NULL,NULL,'accepted','Typed 30 for 3','ana',1798774964289);
INSERT INTO "reviews" VALUES('96fcb840a4eb47cd90afc119052115da',1798774964305,'correction','Move the legs of acme, principal support-bot, from 2026-11-01 to 2026-11-30, to tenant globex','{"change":{"move":{"tenant":"acme","principal":"support-bot","model":null,"dedupe_key":null,"month":"2026-11","from":null,"to":null,"to_tenant":"globex","to_principal":null}},"reason":"Used the wrong key","actor":"ana","preview":false}',NULL,NULL,'accepted','Used the wrong key','ana',1798774964308);
INSERT INTO "reviews" VALUES('f3cdf614ebdcbdc922262b5f784ebd28',1798774964321,'correction','Credit acme 0.10 USD for 2026-11','{"change":{"credit":{"tenant":"acme","amount":"0.1","month":"2026-11"}},"reason":"Outage on 17 November","actor":"ana","preview":false}',NULL,NULL,'accepted','Outage on 17 November','ana',1798774964321);
INSERT INTO "reviews" VALUES('efa7e55f832364f9999b70f4f3d57e1f',1798775109335,'unknown_tenant','acmee is not in [[tenants]], so nobody is charged for this leg','fcd5bedda19f2a81f252ea7dddfbff76','acmee','fcd5bedda19f2a81f252ea7dddfbff76',NULL,NULL,NULL,NULL);
INSERT INTO "reviews" VALUES('690e1ceca944dc1ab26a59ac71c20bb6',1798775109422,'correction','Debit acme 1.00 USD for 2026-11','{"change":{"debit":{"tenant":"acme","amount":"1","month":"2026-11"}},"reason":"Support","actor":"ana","preview":false}',NULL,NULL,'accepted','Support','ana',1798775109422);
CREATE TABLE spend (
    tenant TEXT NOT NULL,
    principal TEXT NOT NULL,
    day TEXT NOT NULL,
    amount TEXT NOT NULL,
    denials BIGINT NOT NULL, denied_amount TEXT,
    PRIMARY KEY (tenant, principal, day)
);
INSERT INTO "spend" VALUES('acme','','2026-11-03','0.045171',0,NULL);
INSERT INTO "spend" VALUES('acme','','2026-11-17','0.1965',0,NULL);
INSERT INTO "spend" VALUES('acme','build-bot','2026-11-03','0.045171',0,NULL);
INSERT INTO "spend" VALUES('acme','build-bot','2026-11-17','0.1965',0,NULL);
INSERT INTO "spend" VALUES('acme','support-bot','2026-11-03','0',0,NULL);
INSERT INTO "spend" VALUES('globex','','2026-11-17','0.693',0,NULL);
INSERT INTO "spend" VALUES('globex','','2026-11-24','0.87',0,NULL);
INSERT INTO "spend" VALUES('globex','support-bot','2026-11-17','0.693',0,NULL);
INSERT INTO "spend" VALUES('globex','support-bot','2026-11-24','0.87',0,NULL);
INSERT INTO "spend" VALUES('globex','','2026-11-03','0.5061',0,NULL);
INSERT INTO "spend" VALUES('globex','support-bot','2026-11-03','0.5061',0,NULL);
INSERT INTO "spend" VALUES('acmee','','2026-11-30','0.105',0,NULL);
INSERT INTO "spend" VALUES('acmee','build-bot','2026-11-30','0.105',0,NULL);
INSERT INTO "spend" VALUES('acme','','2027-01-01','0',1,'0.87');
INSERT INTO "spend" VALUES('acme','build-bot','2027-01-01','0',1,NULL);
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
CREATE INDEX reviews_waiting ON reviews (received_at_ms, id) WHERE resolution IS NULL;
CREATE INDEX spend_by_day ON spend (day);
COMMIT;
