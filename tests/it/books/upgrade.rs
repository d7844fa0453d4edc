//! Books of every format open whole. The first format had legs and reviews, and no journal.

use capsule::Hasher;
use ledger::Settlement;
use rig::Kind;
use runtime::sql;
use serde_json::{Value, json};
use sqlx::{AnyPool, AssertSqlSafe};

use super::{
    office::{Office, key, leg, record, rows, with},
    on_both_databases,
};

on_both_databases!(legs_of_the_first_format_are_booked_once_at_cost);

const PRICE: &str = r#"{"input":"3","cache_read":null,"cache_write":null,"output":"15"}"#;
/// 2025-11-10, at noon.
const STARTED_AT_MS: i64 = 1_762_776_000_000;
const SETTLED: u32 = 1200;

pub async fn first_format(pool: &AnyPool) {
    let script = include_str!("../../../services/ledger/migrations/1_legs.sql");
    sql::migrate(pool, "ledger", &[script]).await.unwrap();
}

/// The leg as the first release admitted it.
pub fn admitted(leg: &Value) -> String {
    let [call, b_leg] = ["call_id", "b_leg_id"].map(|name| leg[name].as_str().unwrap());
    format!(
        "INSERT INTO calls VALUES ('{call}', '{call}', 'acme', 'ana', 'auxiliary', 'compaction_continuity_extractor');
         INSERT INTO legs (b_leg_id, call_id, attempt_seq, dedupe_key, route, model, provider_account,
             price, reserved, currency, started_at_ms, expires_at_ms)
         VALUES ('{b_leg}', '{call}', 1, '{}', 'small', 'm', 'account', '{PRICE}', '0.075', 'USD', {STARTED_AT_MS}, {});",
        key(leg),
        i64::MAX,
    )
}

fn settled(leg: &Value) -> String {
    format!(
        "UPDATE legs SET outcome = 'winner', input_tokens = 1000, output_tokens = 100, cost = '0.0045',
             source = 'provider_reported', authority = 'authoritative', record = '{}' WHERE dedupe_key = '{}';",
        String::from_utf8(record(leg)).unwrap(),
        key(leg),
    )
}

fn swept(leg: &Value) -> String {
    let key = key(leg).to_string();
    let id = Hasher::new("carryover/review/1").part(key.as_bytes()).finish::<16>();
    format!(
        "UPDATE legs SET outcome = 'unknown' WHERE dedupe_key = '{key}';
         INSERT INTO reviews VALUES ('{id}', {STARTED_AT_MS}, 'unreported', 'no record came', '{key}');"
    )
}

async fn legs_of_the_first_format_are_booked_once_at_cost(kind: Kind) {
    let [open, unreported, first] = [0, 1, 2].map(|number| leg(number, json!({})));
    let mut script = admitted(&open) + &admitted(&unreported) + &swept(&unreported);
    let other =
        record(&with(first.clone(), json!({ "usage": { "input_tokens": 0, "output_tokens": 0 } })));
    let (conflict, other) = ("c".repeat(32), String::from_utf8(other).unwrap());
    script += &format!(
        "INSERT INTO reviews VALUES ('{conflict}', {STARTED_AT_MS} - 1, 'conflict', 'it differs', '{other}');"
    );
    for leg in (2..2 + SETTLED).map(|number| leg(number, json!({}))) {
        script += &(admitted(&leg) + &settled(&leg));
    }
    let office = Office::on(kind, "billing.markup_percent = '50'", async |pool| {
        first_format(pool).await;
        let script = AssertSqlSafe(format!("BEGIN; {script} COMMIT;"));
        sqlx::raw_sql(script).execute(pool).await.unwrap();
    })
    .await;
    office.another_ledger().await;

    let figures = "tenant legs cost charged unknown_legs unknown_reserved open_legs";
    let report = || rows(&office.json("report --month 2025-11")["data"], figures);
    assert_eq!(report(), ["acme 1201 5.4 5.4 1 0.075 1"]);
    assert_eq!(office.json("ledger verify")["entries"], 1201);
    let reviews = || rows(&office.json("ledger reviews")["data"], "reason tenant dedupe_key");
    assert_eq!(
        reviews(),
        ["conflict null null".into(), format!("unreported acme {}", key(&unreported))]
    );

    assert_eq!(office.settle(&first).await, Settlement::Duplicate);
    assert_eq!(office.settle(&open).await, Settlement::Settled);
    assert_eq!(office.settle(&unreported).await, Settlement::Settled);
    assert_eq!(report(), ["acme 1202 5.409 5.409 0 0 0"]);
    office.ok(&format!("ledger resolve {conflict} --accept --reason log"));
    assert_eq!(report(), ["acme 1202 5.4045 5.4045 0 0 0"]);
    assert!(reviews().is_empty());
    assert_eq!(office.json("ledger verify")["entries"], 1206);
}

/// The sample is the close of `docs/finance.md`, then a conflict, a swept leg and an open one.
#[tokio::test]
async fn books_of_the_second_format_open_whole() {
    let office = Office::on(Kind::Embedded, "", async |pool| {
        sqlx::raw_sql(include_str!("../../formats/2/ledger.sql")).execute(pool).await.unwrap();
    })
    .await;
    let verified = office.json("ledger verify");
    assert_eq!((&verified["legs"], &verified["entries"]), (&json!(8), &json!(9)));
    let report = office.json("report --from 2026-11-01 --to 2026-12-31");
    assert_eq!(
        rows(&report["data"], "tenant cost late_cost unknown_legs open_legs charged"),
        ["acme 0.678999 0.105 1 1 0.7468989", "globex 1.52115 0 0 0 1.673265"]
    );
    let statement = office.ok("statement --month 2026-11 --tenant acme");
    assert!(statement.contains("(final)"), "{statement}");
    assert!(statement.contains("0.63 USD"), "{statement}");
    let prices = office.json("prices list");
    assert_eq!(rows(&prices["data"], "version source"), ["1 litellm", "2 set"]);
    let reviews = office.json("ledger reviews");
    assert_eq!(rows(&reviews["data"], "reason"), ["conflict", "unreported"]);

    // The conflict is known again by its id, and can still be accepted.
    let [id, record] = ["id", "record"].map(|name| rows(&reviews["data"], name).remove(0));
    let again = office.ledger.settle_all(&[record.into()]).await.unwrap().remove(0);
    assert!(matches!(again, Settlement::Refused { review, .. } if review == id));
    office.ok(&format!("ledger resolve {id} --accept --reason checked"));
    assert_eq!(office.json("ledger verify")["entries"], 11);

    // Its legs can be corrected as any other.
    office.ok("prices set claude-sonnet-4-5 --input 1 --output 1 --from 2026-11-01");
    office.ok("ledger reprice claude-sonnet-4-5 --month 2026-11 --reason test --yes");
    office.ok("ledger move --tenant globex --month 2026-11 --to-principal ana --reason test --yes");
    assert_eq!(office.ok("statement --month 2026-11 --tenant acme"), statement);
    office.ok("ledger verify");
}

#[tokio::test]
async fn books_of_the_third_format_open_with_their_windows() {
    let office = Office::on(Kind::Embedded, "", async |pool| {
        sqlx::raw_sql(include_str!("../../formats/3/ledger.sql")).execute(pool).await.unwrap();
    })
    .await;
    assert_eq!(office.json("ledger verify")["legs"], 3);
    let windows = office.ledger.windows(&Default::default()).await.unwrap();
    assert_eq!(json!(windows.data), json!([{ "model": "m", "tokens": 128_000 }]));
}

/// The sample is the session of `docs/corrections.md`, then a leg of an unknown tenant, a denied call,
/// a close, and a debit for the closed month.
#[tokio::test]
async fn books_of_the_fourth_format_open_with_their_corrections() {
    let office = Office::on(Kind::Embedded, "", async |pool| {
        sqlx::raw_sql(include_str!("../../formats/4/ledger.sql")).execute(pool).await.unwrap();
    })
    .await;
    assert_eq!(office.json("ledger verify")["entries"], 20);
    let totals =
        |month| rows(&office.json(&format!("statement --month {month}"))["data"], "tenant total");
    assert_eq!(
        (totals("2026-11"), totals("2026-12")),
        (vec!["acme 0.17".into(), "globex 1.32".into()], vec!["acme 1.00".into()])
    );
    assert_eq!(
        rows(&office.json("ledger reviews")["data"], "reason tenant"),
        ["unknown_tenant acmee"]
    );
    let again = office.ok("ledger debit acme 1 --month 2026-11 --reason Support --yes");
    assert!(again.contains("It was booked with this reason by ana."), "{again}");
}
