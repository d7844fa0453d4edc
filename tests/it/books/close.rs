//! What may never change, how it is corrected instead, and how a change would be found.

use contracts::Admit;
use ledger::{Agreed, Closing, Settlement};
use rig::Kind;
use serde_json::json;

use super::office::{Office, admission, cut_off, key, leg, rows, with};

super::on_both_databases!(
    the_database_refuses_to_change_the_journal,
    what_comes_after_the_close_is_booked_in_the_open_month,
    a_close_shows_what_it_freezes_and_refuses_while_anything_waits,
    what_is_learned_of_a_closed_month_hides_no_unknown_leg_of_the_open_one,
    a_review_is_resolved_once_with_its_reason,
    verify_finds_what_was_changed_behind_the_ledger,
);

async fn the_database_refuses_to_change_the_journal(kind: Kind) {
    let office = Office::new(kind, "").await;
    office.post([leg(1, json!({}))]).await;
    office.ok("ledger close 2025-11");
    let own = if kind == Kind::Fleet {
        "TRUNCATE {}"
    } else {
        "INSERT OR REPLACE INTO {} SELECT * FROM {}"
    };
    for (table, column) in [("journal", "revenue"), ("prices", "price"), ("closes", "closed_by")] {
        for change in [&format!("UPDATE {{}} SET {column} = '0'"), "DELETE FROM {}", own] {
            let refusal = office.sql(&change.replace("{}", table)).await.unwrap_err();
            assert!(
                refusal.contains("append-only") || refusal.contains("is closed"),
                "{change}: {refusal}"
            );
        }
    }
    let copy = "CREATE TABLE copy AS SELECT * FROM journal; UPDATE copy SET entry = 2; INSERT INTO journal SELECT * FROM copy";
    assert!(office.sql(copy).await.unwrap_err().contains("that month is closed"));
    office.ok("ledger verify");
}

async fn what_comes_after_the_close_is_booked_in_the_open_month(kind: Kind) {
    let office = Office::new(kind, "").await;
    let (slow, october) =
        (leg(2, json!({})), leg(4, json!({ "started_at": "2025-10-31T23:59:59Z" })));
    office.post([leg(1, json!({})), october]).await;
    office.admit(&slow).await;
    office.refuses("ledger close 2025-11", "2025-10 has entries, so close it first");
    office.refuses("ledger close 2999-01", "has not ended yet");
    office.ok("ledger close 2025-10");
    office.ok("ledger close 2025-11 --accept-waiting");
    let closed = office.ok("ledger close 2025-11");
    assert!(closed.starts_with("2025-11 is closed, by clerk"), "{closed}");
    assert!(closed.contains("unknown cost: 1"), "{closed}");
    let november = || {
        ["report", "statement", "export journal", "export focus"]
            .map(|what| office.ok(&format!("{what} --month 2025-11")))
    };
    let frozen = november();

    office.set_clock("2025-12-05T08:00:00Z");
    office.settle(&slow).await;
    office.post([leg(3, json!({}))]).await;
    assert_eq!(november(), frozen);
    assert_eq!(office.ok("ledger close 2025-11"), closed);
    let december = office.json("report --month 2025-12 --by day,late_for");
    assert_eq!(
        rows(&december["data"], "day late_for cost late_cost unknown_legs"),
        ["2025-12-05 2025-11 0.009 0.009 0"]
    );
    assert_eq!(
        rows(&office.json("statement --month 2025-12")["data"][0]["lines"], "late_for amount"),
        ["2025-11 0.009"]
    );
    assert_eq!(
        rows(&json!(office.legs().await), "period"),
        ["2025-10", "2025-11", "2025-12", "2025-12"]
    );
    assert_eq!(office.ok("export focus --month 2025-12").matches(",Usage,Correction,").count(), 4);
    office.ok("ledger verify");
}

async fn a_close_shows_what_it_freezes_and_refuses_while_anything_waits(kind: Kind) {
    let (office, month) = (Office::new(kind, "").await, "2025-11".parse().unwrap());
    let (unknown, open) = (leg(2, cut_off()), leg(3, json!({})));
    office.post([leg(1, json!({})), unknown.clone()]).await;
    office.ledger.admit(&Admit { expires_in_ms: u32::MAX, ..admission(&open) }).await.unwrap();
    office.set_clock("2025-12-02T00:00:00Z");
    office.post([leg(4, with(cut_off(), json!({ "started_at": "2025-12-01T00:00:00Z" })))]).await;
    let Closing { waiting, as_of, .. } = office.ledger.closing(month).await.unwrap();
    assert_eq!((waiting.reviews, waiting.open_legs), (1, 1), "December's review is not November's");
    let refusal = office
        .ledger
        .close(month, Agreed { waiting: 1, as_of: None }, "test")
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("Reviews: 1. Open legs: 1."), "{refusal}");

    office.settle(&open).await;
    let stale = office.ledger.close(month, Agreed { waiting: 2, as_of: Some(as_of) }, "test").await;
    assert!(stale.unwrap_err().to_string().contains("more was booked in it"));
    let said = office.run("ledger close 2025-11");
    assert_eq!(said.code, 2);
    for shown in [
        "Legs: 3. Provider cost: 0.009 USD",
        "unknown cost: 1, of up to 0.135",
        "reviews` lists: 1.",
    ] {
        assert!(said.out.contains(shown), "{}", said.out);
    }
    office.ok("ledger close 2025-11 --accept-waiting --dry-run");
    assert!(office.ledger.closes().await.unwrap().is_empty());

    office.ok(&format!("ledger resolve {} --dismiss --reason lost", key(&unknown)));
    assert!(office.ok("ledger close 2025-11").contains("2025-11 is closed, by clerk"));
}

async fn what_is_learned_of_a_closed_month_hides_no_unknown_leg_of_the_open_one(kind: Kind) {
    let (office, novembers) = (Office::new(kind, "").await, leg(1, cut_off()));
    office.set_clock("2025-12-20T00:00:00Z");
    office
        .post([
            novembers.clone(),
            leg(2, with(cut_off(), json!({ "started_at": "2025-12-02T00:00:00Z" }))),
        ])
        .await;
    office.ok("ledger close 2025-11 --accept-waiting");
    office.ok(&format!("ledger correct {} --input 1000 --output 0 --reason log", key(&novembers)));
    for period in ["--month 2025-12", "--from 2025-11-01"] {
        let total = json!([office.json(&format!("report {period}"))["total"]]);
        assert_eq!(
            rows(&total, "unknown_legs unknown_reserved cost"),
            ["1 0.135 0.003"],
            "{period}"
        );
    }
    let lines = &office.json("statement --month 2025-12")["data"][0]["lines"];
    assert_eq!(rows(lines, "late_for charged_legs unknown_legs"), ["null 0 1", "2025-11 1 0"]);
}

async fn a_review_is_resolved_once_with_its_reason(kind: Kind) {
    let office = Office::new(kind, "").await;
    let (first, unknown) = (leg(1, json!({})), leg(2, cut_off()));
    office.post([first.clone(), unknown.clone()]).await;
    let conflict = async |input: u32| {
        let other =
            with(first.clone(), json!({ "usage": { "input_tokens": input, "output_tokens": 0 } }));
        let Settlement::Refused { review, .. } = office.settle(&other).await else {
            panic!("not refused")
        };
        review
    };
    let (wrong, right) = (conflict(7).await, conflict(2000).await);
    office.refuses(&format!("ledger resolve {wrong} --dismiss --reason="), "reason: say why");
    office.ok(&format!("ledger resolve {wrong} --dismiss --reason replayed"));
    office.ok(&format!("ledger resolve {right} --accept --reason logs"));
    office.refuses(&format!("ledger resolve {wrong} --accept --reason again"), "already resolved");
    office.settle(&first).await;
    let correct =
        format!("ledger correct {} --input 10 --output 1 --estimated --reason bill", key(&unknown));
    assert!(office.ok(&correct).ends_with("The correction is made.\n"));
    assert!(office.ok(&correct).ends_with("There is nothing to change.\n"));

    assert_eq!(
        rows(&json!(office.legs().await), "cost authority"),
        ["0.006 authoritative", "0.000045 estimated"]
    );
    assert_eq!(office.ok("ledger reviews"), "Nothing waits for review.\n");
    let mut trail = rows(
        &office.json("ledger reviews --all")["data"],
        "resolution_reason resolution resolved_by",
    );
    trail.sort();
    assert_eq!(
        trail,
        [
            "bill accepted clerk",
            "bill corrected clerk",
            "bill replaced clerk",
            "logs accepted clerk",
            "logs replaced clerk",
            "replayed dismissed clerk"
        ]
    );
    assert_eq!(office.json("ledger verify")["entries"], 6);
}

async fn verify_finds_what_was_changed_behind_the_ledger(kind: Kind) {
    let unguard = match kind {
        Kind::Fleet => "ALTER TABLE journal DISABLE TRIGGER journal_is_append_only",
        Kind::Embedded => {
            "DROP TRIGGER journal_refuses_update; DROP TRIGGER journal_refuses_delete"
        }
    };
    let office = Office::new(kind, "").await;
    office.post((1..=5).map(|number| leg(number, json!({})))).await;
    office.ok("ledger credit acme 5 --month 2025-11 --reason goodwill --yes");
    for (change, expected) in [
        ("UPDATE legs SET cost = '0' WHERE entry = 1", "does not follow from its record"),
        (
            "UPDATE spend SET amount = '1'",
            "the budget total of acme ana on 2025-11-10 is off by 0.9775",
        ),
        (unguard, "is missing or disabled"),
        (
            "UPDATE journal SET tenant = 'other' WHERE entry = 2",
            "is not in the journal as its record has it",
        ),
        (
            "UPDATE journal SET revenue = '-1' WHERE entry = 3",
            "entry 3 is out of balance by -0.9955",
        ),
        (
            "UPDATE journal SET customer_receivable = '-50', revenue = '50' WHERE entry = 6",
            "is not in the journal as it was asked for",
        ),
        ("UPDATE legs SET moved_tenant = 'other' WHERE entry = 1", "the budget total of other on"),
        ("DELETE FROM journal WHERE entry = 4", "entry 4 is missing"),
        (
            "UPDATE journal SET day = '2025-12-01' WHERE entry = 5",
            "entry 5 does not belong on 2025-12-01",
        ),
    ] {
        assert!(!office.run("ledger verify").out.contains(expected), "{expected}");
        office.sql(change).await.unwrap();
        let said = office.run("ledger verify");
        assert!(said.code == 3, "{}{}", said.out, said.error);
        assert!(said.out.contains(expected), "{}{}", said.out, said.error);
    }
}
