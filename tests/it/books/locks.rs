//! What waits for what, and what may run at once, on PostgreSQL. SQLite has one writer.

use std::time::Duration;

use contracts::{Admission, Amount};
use futures_util::{FutureExt, future::join_all};
use ledger::{Selection, table::Document};
use rig::Kind;
use serde_json::{from_value, json};

use super::office::{ANYTHING, Office, admission, leg, rows};

fn is_admitted(answer: Admission) -> bool {
    matches!(answer, Admission::Admitted { .. })
}

#[tokio::test]
async fn an_admission_waits_for_its_own_tenant_and_for_nothing_else() {
    let office = Office::new(Kind::Fleet, "budget.daily = '100'").await;
    office.post([leg(0, json!({}))]).await;
    // Another ledger has frozen with the journal's lock, and with the lock of one tenant.
    let mut frozen = office.pool.begin().await.unwrap();
    let locks = "SELECT pg_advisory_xact_lock(hashtextextended('busy', 0))::text; UPDATE journal_head SET last_entry = last_entry";
    sqlx::raw_sql(locks).execute(&mut *frozen).await.unwrap();

    let busy = |number| leg(number, json!({ "tenant": "busy" }));
    let mut admissions =
        join_all((1..=50).map(async |number| office.admit(&busy(number)).await)).boxed_local();
    let mut posts = join_all((51..=100).map(|number| office.post([busy(number)]))).boxed_local();
    let others = async {
        for number in 101..=120 {
            assert!(is_admitted(office.admit(&leg(number, json!({}))).await));
        }
    };
    tokio::select! {
        _ = &mut admissions => panic!("the busy tenant was admitted without its lock"),
        _ = &mut posts => panic!("legs were booked without the journal's lock"),
        () = others => frozen.rollback().await.unwrap(),
    }
    assert!(tokio::join!(admissions, posts).0.into_iter().all(is_admitted));
    assert_eq!(office.json("ledger verify")["legs"], 121);
}

#[tokio::test]
async fn one_call_that_comes_by_several_ways_at_once_has_one_owner() {
    let office = Office::new(Kind::Fleet, "").await;
    let ledgers = [office.another_ledger().await, office.another_ledger().await];
    office.post([leg(0, json!({}))]).await;
    for call in 1..=40 {
        let of = |tenant: &str, seq: u32| {
            leg(
                call,
                json!({ "tenant": tenant, "attempt_seq": seq, "b_leg_id": format!("{tenant}{call:031x}") }),
            )
        };
        let ([a, b], posted) = (
            ["a", "b"].map(|it| admission(&of(it, 1))),
            [from_value(of("c", 1 + call % 2)).unwrap()],
        );
        let (a, b, c) =
            tokio::join!(ledgers[0].admit(&a), ledgers[1].admit(&b), office.ledger.post(&posted));
        let booked = c.unwrap() == [ledger::Settlement::Settled];
        let admitted = [a, b].into_iter().filter(|answer| match answer {
            Ok(answer) => is_admitted(*answer),
            Err(error) => !error.is_callers() && panic!("{error}"),
        });
        assert_eq!(admitted.count() + usize::from(booked), 1, "call {call}");
    }
    assert_eq!(office.json("ledger verify")["legs"], 41);
}

#[tokio::test]
async fn a_close_races_with_nothing() {
    for pause_ms in [0, 5, 20, 60] {
        let office = Office::new(Kind::Fleet, "budget.monthly = '1000'").await;
        let (other, month) = (office.another_ledger().await, "2025-11".parse().unwrap());
        office.post((0..600).map(|number| leg(number, json!({})))).await;
        office.set_clock("2025-12-01T00:00:00Z");
        let moved = json!({ "change": { "move": { "tenant": "acme", "month": month, "to_principal": "bo" } }, "reason": "r" });
        let moved = from_value(moved).unwrap();
        let close = async {
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            other.close(month, ANYTHING, "test").await.unwrap();
            other.statements(Some(month), None).await.unwrap().csv()
        };
        let posts = join_all((600..640).map(|number| office.post([leg(number, json!({}))])));
        let calls = join_all((640..680).map(async |number| {
            office.admit(&leg(number, json!({}))).await;
            office.settle(&leg(number, json!({}))).await
        }));
        let (frozen, made, ..) =
            tokio::join!(close, office.ledger.correct(&moved, None), posts, calls);
        made.unwrap();

        assert_eq!(other.statements(Some(month), None).await.unwrap().csv(), frozen);
        let all = Selection { from: "2025-11-01".parse().ok(), ..Selection::default() };
        assert_eq!(
            other.report(&all, Default::default()).await.unwrap().total.charged,
            Amount::new(680 * 45, 4)
        );
        assert_eq!(rows(&json!([other.verify().await.unwrap()]), "legs fault_count"), ["680 0"]);
    }
}
