//! Calls that a provider refuses: they cost nothing, and their route is left alone.

use axum::{http::StatusCode, response::IntoResponse};
use rig::{Kind, route};
use scripted::story::{self, RULE, UNDERSTOOD};
use serde_json::json;

use crate::stage::{Stage, WAITS, session};

/// The route `first` answers with `status`, and `second` works.
async fn stage(kind: Kind, settings: &str, status: u16, retry_after: &'static str) -> Stage {
    let routes = ["first", "second"].map(|name| route(name, "openai-chat", "{provider}")).concat();
    let toml = format!("{WAITS}{settings}extractor.enabled = true\n{routes}");
    Stage::new(kind, &toml, move |request| async move {
        match request.mentions("first-model") {
            true => (StatusCode::from_u16(status).unwrap(), [("retry-after", retry_after)], "no")
                .into_response(),
            false => story::provide(request).await,
        }
    })
    .await
}

async fn compact(stage: &Stage, sessions: std::ops::Range<u32>) {
    for number in sessions {
        let block = stage.compact(&mut session(&number.to_string())).await;
        assert!(block.contains(RULE), "{number}: {block}");
        assert!(block.contains(UNDERSTOOD), "{number}: {block}");
    }
}

fn calls_to_first(stage: &Stage) -> usize {
    stage.provider.seen().iter().filter(|call| call.mentions("first-model")).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_costs_nothing_and_a_route_that_keeps_refusing_is_left_alone() {
    for status in [400, 401, 429] {
        // Three legs at their worst case would not fit.
        let stage = stage(Kind::Embedded, "budget.monthly = '0.006'\n", status, "").await;
        compact(&stage, 0..5).await;
        let mut legs = stage.settled_legs(8).await.unwrap();
        legs.retain(|leg| leg.route.as_str() == "first");
        let booked: Vec<_> =
            legs.iter().map(|leg| json!([leg.provider_status, leg.cost])).collect();
        assert_eq!(booked, [0; 3].map(|_| json!([status, "0"])));
        assert_eq!(calls_to_first(&stage), 3);
        assert!(stage.worker().metrics().await.contains("carryover_resting_routes_total 2\n"));
        assert_eq!(stage.ledger().count("legs", "unknown").await, 0);
        assert_eq!(stage.text(&["ledger", "reviews"]), "Nothing waits for review.\n");
    }
}

#[tokio::test]
async fn every_worker_waits_for_as_long_as_the_provider_has_asked_one() {
    let mut stage = stage(Kind::Fleet, "", 429, "3600").await;
    compact(&stage, 0..1).await;
    stage.jobs_drain().await;
    stage.deployment.services[2].restart().unwrap();
    compact(&stage, 1..3).await;
    assert_eq!(calls_to_first(&stage), 1);
}

#[tokio::test]
async fn a_route_is_called_again_once_the_wait_is_over() {
    let stage = stage(Kind::Embedded, "", 429, "1").await;
    compact(&stage, 0..1).await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    compact(&stage, 1..2).await;
    assert_eq!(calls_to_first(&stage), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_that_may_have_cost_something_is_under_review_and_in_the_metric() {
    let stage = stage(Kind::Embedded, "", 500, "").await;
    compact(&stage, 0..1).await;
    let leg = stage.settled_legs(2).await.unwrap().remove(0);
    let review = stage.api("", "GET reviews", json!(null)).await.1["data"].take();
    assert_eq!(
        json!([leg.cost, review[0]["reason"], review[0]["dedupe_key"], review[1]]),
        json!([null, "unknown_cost", leg.dedupe_key, null])
    );
    assert_eq!(stage.ledger().count("legs", "unknown").await, 1);
}
