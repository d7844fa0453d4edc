CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;

CREATE TRIGGER journal_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON journal
EXECUTE FUNCTION refuse_change();
CREATE TRIGGER prices_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON prices
EXECUTE FUNCTION refuse_change();
CREATE TRIGGER closes_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON closes
EXECUTE FUNCTION refuse_change();

CREATE FUNCTION refuse_closed_month() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT substr(min(day), 1, 7) FROM added) <= (SELECT max(month) FROM closes) THEN
        RAISE EXCEPTION 'that month is closed';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER journal_keeps_closed_months AFTER INSERT ON journal REFERENCING NEW TABLE AS added
EXECUTE FUNCTION refuse_closed_month();
