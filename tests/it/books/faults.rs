//! Faults that users report of other billing systems, each with its right result.

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};
use futures_util::future::join_all;
use ledger::Settlement;
use rig::{Kind, route};
use scripted::story;
use serde_json::json;

use super::office::{Office, admission, cut_off, key, leg, record, rows, with};
use crate::stage::{Stage, WAITS, session};

super::on_both_databases!(
    each_class_of_token_has_its_own_price_in_its_own_tier,
    zero_is_zero_and_nothing_is_unknown,
    a_record_that_comes_twice_is_one_entry,
    tiny_charges_add_up_exactly,
    one_of_eight_first_calls_fits_a_budget_for_one,
    a_dead_workers_leg_is_unknown_and_waits_for_review,
);

async fn each_class_of_token_has_its_own_price_in_its_own_tier(kind: Kind) {
    let office = Office::new(kind, "").await;
    let tier = json!({ "above_tokens": 200_000, "input": "6", "cache_read": "0.6", "cache_write": "7.5", "cache_write_1h": "12", "output": "22.5" });
    let price = with(leg(0, json!({}))["price"].clone(), json!({ "tiers": [tier] }));
    let cached = |input| json!({ "input_tokens": input, "cache_read_tokens": 100_000, "cache_write_tokens": 50_000, "cache_write_1h_tokens": 20_000, "output_tokens": 1000 });
    let usages = [
        json!({ "input_tokens": 3, "cache_write_tokens": 12_304, "output_tokens": 550 }),
        cached(50_000),
        cached(50_001),
    ];
    office
        .post(
            usages
                .iter()
                .zip(0..)
                .map(|(usage, number)| leg(number, json!({ "usage": usage, "price": price }))),
        )
        .await;
    assert_eq!(rows(&json!(office.legs().await), "cost"), ["0.054399", "0.4275", "0.847506"]);
}

#[tokio::test]
async fn a_count_that_a_stream_repeats_is_billed_once() {
    let events = [
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 27, "output_tokens": 1 } } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "input_tokens": 27, "output_tokens": 10 } }),
        json!({ "type": "message_stop" }),
    ];
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let toml =
        format!("{WAITS}extractor.enabled = true\n{}", route("small", "anthropic", "{provider}"));
    let stage = Stage::new(Kind::Embedded, &toml, move |request| {
        let streamed = ([(CONTENT_TYPE, "text/event-stream")], stream.clone());
        async move {
            if request.is_extraction() {
                streamed.into_response()
            } else {
                story::provide(request).await
            }
        }
    })
    .await;
    stage.compact(&mut session("s")).await;
    let leg = stage.settled_legs(1).await.unwrap().remove(0);
    assert_eq!((leg.usage.input_tokens, leg.cost.as_deref()), (Some(27), Some("0.00001005")));
}

async fn zero_is_zero_and_nothing_is_unknown(kind: Kind) {
    let office = Office::new(kind, "").await;
    let zero = json!({ "usage": { "input_tokens": 0, "output_tokens": 0 }, "reported_cost": "0" });
    let half =
        json!({ "usage": { "input_tokens": 27 }, "outcome": "failed", "failure": "cut_off" });
    office.post([leg(1, zero), leg(2, cut_off()), leg(3, half)]).await;
    let legs = rows(&json!(office.legs().await), "cost reported_cost charge failure");
    assert_eq!(legs, ["0 0 0 null", "null null null cut_off", "null null null cut_off"]);
    let report = office.json("report --month 2025-11");
    assert_eq!(rows(&report["data"], "legs cost unknown_legs unknown_reserved"), ["3 0 2 0.27"]);
}

async fn a_record_that_comes_twice_is_one_entry(kind: Kind) {
    let (office, leg) = (Office::new(kind, "").await, leg(1, json!({})));
    office.admit(&leg).await;
    let in_one_batch = office.ledger.settle_all(&[record(&leg), record(&leg)]).await.unwrap();
    assert_eq!(in_one_batch, [Settlement::Settled, Settlement::Duplicate]);
    assert_eq!(office.settle(&leg).await, Settlement::Duplicate);
    let found = office.json("ledger verify");
    assert_eq!(
        (&found["entries"], &found["accounts"]["revenue"]["in_journal"]),
        (&json!(1), &json!("-0.0045"))
    );
}

/// A million are added up in `Amount`'s own test, and booked by the benchmark.
async fn tiny_charges_add_up_exactly(kind: Kind) {
    let office = Office::new(kind, "billing.markup_percent = '0.0001'").await;
    let tiny = json!({ "price": { "input": "0.000000000001", "output": "1000000" }, "usage": { "input_tokens": 1, "output_tokens": 0 } });
    let large = with(
        tiny.clone(),
        json!({ "usage": { "input_tokens": 0, "output_tokens": 4_000_000_000u32 } }),
    );
    office.post((1..=2500).map(|number| leg(number, tiny.clone())).chain([leg(0, large)])).await;
    let report = office.json("report --month 2025-11");
    assert_eq!(
        rows(&report["data"], "cost charged"),
        ["4000000000.0000000000000025 4000004000.0000000000000025000025"]
    );
    assert_eq!(office.json("ledger verify")["entries"], 2501);
    assert_eq!(office.ok("export journal --month 2025-11").lines().count(), 2502);
}

#[tokio::test]
async fn a_route_without_a_price_is_refused_at_start_up() {
    let priced = format!(
        "extractor.enabled = true\n{}",
        route("small", "openai-chat", "http://127.0.0.1:9")
    );
    let unpriced = &priced[..priced.find("price =").unwrap()];
    let mut office = Office::new(Kind::Embedded, &format!("{unpriced}price = 'listed'")).await;
    office.refuses("up", "routes[0].price: the price list has none in effect for small-model");
    office.ok("prices set small-model --input 1 --output 2");
    office.serve();
    let inherit =
        "inherit = [{ model = 'any*', price = 'listed' }, { model = 'big', price = 'listed' }]";
    let inheriting = Office::new(Kind::Embedded, &format!("{priced}{inherit}")).await;
    inheriting
        .refuses("up", "routes[0].inherit[1].price: the price list has none in effect for big");
    office.file("config.toml", unpriced);
    office.refuses("up", "routes[0].price: missing");
}

async fn one_of_eight_first_calls_fits_a_budget_for_one(kind: Kind) {
    let office = Office::new(kind, "budget.daily = '0.2'").await;
    let ledgers = [office.ledger.clone(), office.another_ledger().await];
    for tenant in 0..10 {
        let requests = (0..8).map(|call| {
            admission(&leg(tenant * 8 + call, json!({ "tenant": tenant.to_string() })))
        });
        let answers = requests
            .zip(ledgers.iter().cycle())
            .map(async |(request, ledger)| json!(ledger.admit(&request).await.unwrap()));
        let mut answers = rows(&json!(join_all(answers).await), "decision");
        answers.sort();
        assert_eq!(answers, [&["admitted"][..], &["denied"; 7]].concat());
    }
    assert_eq!(office.legs().await.len(), 10);
}

async fn a_dead_workers_leg_is_unknown_and_waits_for_review(kind: Kind) {
    let (office, held) = (Office::new(kind, "budget.daily = '0.2'").await, leg(1, json!({})));
    office.admit(&held).await;
    office.set_clock("2025-11-30T12:01:00Z");
    office.ledger.sweep().await.unwrap();
    assert_eq!(rows(&json!(office.legs().await), "outcome cost"), ["unknown null"]);
    let reviews = office.json("ledger reviews");
    assert_eq!(rows(&reviews["data"], "reason dedupe_key"), [format!("unreported {}", key(&held))]);
    assert_eq!(json!(office.admit(&leg(2, json!({}))).await)["decision"], "denied");

    office.settle(&held).await;
    assert_eq!(json!(office.admit(&leg(2, json!({}))).await)["decision"], "admitted");
    assert_eq!(rows(&office.json("ledger reviews --all")["data"], "resolution"), ["reported"]);
    assert_eq!(office.json("ledger verify")["entries"], 3);
}
