//! Legs that are ended in a race, under a wrong name, or a second time by a person.

use futures_util::future::join_all;
use rig::Kind;
use serde_json::json;

use super::office::{Office, cut_off, key, leg, record, rows};

super::on_both_databases!(
    what_changes_while_a_ledger_waits_for_the_lock_is_seen,
    a_conflict_waits_though_its_record_was_dismissed_before,
    a_misspelled_tenant_is_neither_billed_nor_sent_a_statement,
    a_correction_keeps_the_counts_that_it_leaves_out,
);

async fn what_changes_while_a_ledger_waits_for_the_lock_is_seen(kind: Kind) {
    let (office, admitted) = (Office::new(kind, "").await, leg(1, json!({})));
    office.admit(&admitted).await;
    let ledgers = [office.another_ledger().await, office.another_ledger().await];
    let rival = leg(2, json!({ "attempt_seq": 2, "b_leg_id": "c".repeat(32) }));
    for (legs, expected) in [([&admitted, &admitted], 1), ([&leg(2, json!({})), &rival], 3)] {
        let mut lock = office.pool.begin().await.unwrap();
        sqlx::raw_sql("UPDATE journal_head SET last_entry = last_entry")
            .execute(&mut *lock)
            .await
            .unwrap();
        let posts = ledgers.iter().zip(legs).map(async |(ledger, leg)| {
            ledger.post(&[serde_json::from_value(leg.clone()).unwrap()]).await.unwrap()
        });
        tokio::join!(join_all(posts), async {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            lock.rollback().await.unwrap();
        });
        assert_eq!(office.json("ledger verify")["entries"], expected);
    }
    let mut outcomes = rows(&json!(office.legs().await), "outcome failure");
    outcomes.sort();
    assert_eq!(outcomes, ["canceled overtaken", "winner null", "winner null"]);
}

async fn a_conflict_waits_though_its_record_was_dismissed_before(kind: Kind) {
    let (office, early) = (Office::new(kind, "").await, leg(1, cut_off()));
    let early: contracts::LegRecord = serde_json::from_slice(&record(&early)).unwrap();
    let early = [serde_json::to_vec(&early).unwrap()];
    let waiting = |names| rows(&office.json("ledger reviews")["data"], names);
    office.ledger.settle_all(&early).await.unwrap();
    office.ok(&format!("ledger resolve {} --dismiss --reason early", waiting("id")[0]));
    office.post([leg(1, json!({}))]).await;
    office.ledger.settle_all(&early).await.unwrap();
    assert_eq!(waiting("reason"), ["conflict"]);
}

async fn a_misspelled_tenant_is_neither_billed_nor_sent_a_statement(kind: Kind) {
    let toml = format!("[[tenants]]\nid = 'acme'\nkey_sha256 = '{}'", "a".repeat(64));
    let office = Office::new(kind, &toml).await;
    office.ok("statement --month 2025-11 --tenant acme");
    let misspelled = serde_json::from_value(leg(1, json!({ "tenant": "Acme" }))).unwrap();
    let refusal = office.ledger.post(&[misspelled]).await.unwrap_err().to_string();
    assert_eq!(refusal, "tenant: write it as in [[tenants]], \"acme\"");
    for command in ["statement", "report", "export journal"] {
        office.refuses(&format!("{command} --tenant Acme"), "tenant: \"Acme\" has no leg");
    }
    office.post([leg(3, json!({ "tenant": "other" }))]).await;
    assert_eq!(office.json("report --month 2025-11 --tenant other")["total"]["legs"], 1);
}

async fn a_correction_keeps_the_counts_that_it_leaves_out(kind: Kind) {
    let usage = json!({ "input_tokens": 1000, "cache_read_tokens": 10_000, "output_tokens": 100, "reasoning_tokens": 90 });
    let (office, cached, unknown) =
        (Office::new(kind, "").await, leg(1, json!({ "usage": usage })), leg(2, cut_off()));
    office.post([cached.clone(), unknown.clone()]).await;
    let correct = |leg, counts| format!("ledger correct {} {counts} --reason log", key(leg));
    assert!(office.ok(&correct(&cached, "--output 50")).contains("0.00675"));
    assert!(office.ok(&correct(&cached, "--cache-read 0")).contains("0.00375"));
    office.refuses(&correct(&unknown, "--output 50"), "give input_tokens and output_tokens");
    for (query, expected) in [
        (json!({ "dedupe_key": key(&cached) }), &cached),
        (json!({ "outcome": "failed" }), &unknown),
    ] {
        let found = office.ledger.legs(&serde_json::from_value(query).unwrap()).await.unwrap();
        assert_eq!(rows(&json!(found.data), "dedupe_key"), [key(expected).to_string()]);
    }
}
