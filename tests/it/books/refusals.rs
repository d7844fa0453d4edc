//! Legs that an earlier release booked as unknown, with no review.

use rig::{Kind, eventually};
use serde_json::json;

use super::{
    office::{Office, cut_off, key, leg, record, rows, with},
    upgrade::{admitted, first_format},
};

super::on_both_databases!(one_command_settles_past_refusals_and_the_rest_come_under_review);

async fn one_command_settles_past_refusals_and_the_rest_come_under_review(kind: Kind) {
    let legs = [400, 429, 500].map(|status| {
        let error = json!({ "failure": "provider_error", "provider_status": status });
        leg(status, with(cut_off(), error))
    });
    let failed = legs.iter().map(|leg| {
        format!(
            "{} UPDATE legs SET outcome = 'failed', provider_status = {}, source = 'unavailable',
                 authority = 'unavailable', record = '{}' WHERE dedupe_key = '{}';",
            admitted(leg),
            leg["provider_status"],
            String::from_utf8(record(leg)).unwrap(),
            key(leg),
        )
    });
    let script = sqlx::AssertSqlSafe(failed.collect::<String>());
    let mut office = Office::on(kind, "", async |pool| {
        first_format(pool).await;
        sqlx::raw_sql(script).execute(pool).await.unwrap();
    })
    .await;
    office.serve();
    let reviews = || rows(&office.json("ledger reviews")["data"], "reason dedupe_key");
    eventually("a review of each", async || (reviews().len() == 3).then_some(())).await.unwrap();

    for expected in ["Legs: 2.\nThey had held 0.15 USD", "nothing to change"] {
        let said = office.ok("ledger settle-refusals");
        assert!(said.contains(expected), "{said}");
    }
    assert_eq!(reviews(), [format!("unknown_cost {}", key(&legs[2]))]);
    assert_eq!(rows(&json!(office.legs().await), "cost"), ["0", "0", "null"]);
    assert_eq!(office.settle(&legs[0]).await, ledger::Settlement::Duplicate);

    office.ok(&format!("ledger correct {} --input 0 --output 0 --reason log", key(&legs[2])));
    assert_eq!(reviews(), [""; 0]);
    office.ok("ledger verify");
}
