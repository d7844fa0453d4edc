-- INSERT OR REPLACE deletes a row without running a delete trigger, so inserts are guarded too.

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
