//! What is called, and what is billed for it.

use std::time::Duration;

use axum::{
    body::Body,
    http::{Request, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use config::KeyHash;
use contracts::{DedupeKey, Failure, Leg, Outcome, UsageAuthority, UsageSource};
use futures_util::{StreamExt, stream};
use rig::{Kind, eventually, free_port, route};
use scripted::{
    Agent, Api, Reply, Session, send,
    story::{self, RULE, UNDERSTOOD},
};
use serde_json::{Value, json};

use crate::stage::{Gate, HURRIES, Stage, WAITS, extracting, session};

/// 1,200 tokens in and 80 out, at 0.15 and 0.60 USD per million.
const COST: Option<&str> = Some("0.000228");

fn ending(leg: &Leg) -> (u32, Option<Outcome>, Option<Failure>, Option<&str>) {
    (leg.attempt_seq.0.get(), leg.outcome, leg.failure, leg.cost.as_deref())
}

#[tokio::test]
async fn a_refused_compaction_makes_no_job_and_no_leg() {
    const ERROR: &str =
        r#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#;
    let refusal = |how: &str| match how {
        "status" => (StatusCode::TOO_MANY_REQUESTS, "application/json", ERROR.to_owned()),
        "body" => (StatusCode::OK, "application/json", ERROR.to_owned()),
        "event" => {
            (StatusCode::OK, "text/event-stream", format!("event: error\ndata: {ERROR}\n\n"))
        }
        _ => (
            StatusCode::OK,
            "text/event-stream",
            format!(": hi\n\ndata: {{\"type\":\"ping\"}}\n\ndata: {ERROR}\n\n"),
        ),
    };
    let stage = Stage::fleet(WAITS, move |request| async move {
        let Some(how) = request.headers.get("refuse") else { return story::provide(request).await };
        let (status, content_type, body) = refusal(how.to_str().unwrap());
        (status, [(CONTENT_TYPE, content_type)], body).into_response()
    })
    .await;
    for how in ["status", "body", "event", "event after a ping"] {
        for agent in [Agent::ClaudeCode, Agent::Codex(Api::Responses)] {
            let (head, body) = Session::new(agent, how).user(RULE).compaction(stage.url());
            let reply = send((head.header("refuse", how), body)).await.unwrap();
            let (status, _, body) = refusal(how);
            assert_eq!((reply.status, reply.body), (status, body.into()));
        }
    }
    // One that is accepted shows that the others' work would have been seen by now.
    stage.compact(&mut session("accepted")).await;
    assert_eq!(stage.jobs_drain().await, 1);
    assert_eq!(stage.boundaries().await.len(), 1);
    assert_eq!(stage.settled_legs(1).await.unwrap().len(), 1);
    assert_eq!(stage.provider.extractions().len(), 1);
}

#[tokio::test]
async fn one_compaction_sent_to_two_gateways_makes_one_call() {
    let gate = Gate::closed();
    let mut stage = Stage::fleet(WAITS, gate.holding_extractions()).await;
    let other = stage.deployment.add("gateway").unwrap().url.clone();
    stage.deployment.add("extractor").unwrap();
    let (mut first, mut second) = (session("s"), session("s"));
    let both_have_published = async {
        for gateway in [stage.gateway(), &stage.services[3]] {
            gateway.counts_up_to("source_sentences", "model", 1).await.unwrap();
        }
        gate.open();
    };
    let (first, second, ()) =
        tokio::join!(first.compact(stage.url()), second.compact(&other), both_have_published);
    let summary = first.unwrap();
    assert!(summary.contains(UNDERSTOOD));
    assert_eq!(second.unwrap(), summary);
    assert_eq!(session("s").compact(&other).await.unwrap(), summary, "a retry after the job");

    stage.jobs_drain().await;
    assert_eq!(stage.provider.extractions().len(), 1);
    let legs = stage.settled_legs(1).await.unwrap();
    assert_eq!(
        legs.iter().map(ending).collect::<Vec<_>>(),
        [(1, Some(Outcome::Winner), None, COST)]
    );
}

#[tokio::test]
async fn failover_makes_legs_1_and_2_of_one_call() {
    let routes = route("first", "anthropic", "{provider}")
        + &route("second", "openai-responses", "{provider}");
    let toml = format!("{WAITS}extractor.enabled = true\n{routes}");
    let stage =
        Stage::new(Kind::Fleet, &toml, async |request| match request.mentions("first-model") {
            true => {
                (StatusCode::SERVICE_UNAVAILABLE, [("request-id", "req_1")], "busy").into_response()
            }
            false => story::provide(request).await,
        })
        .await;
    assert!(stage.compact(&mut session("s")).await.contains(UNDERSTOOD));

    let [failed, winner] = &stage.settled_legs(2).await.unwrap()[..] else {
        panic!("not two legs")
    };
    assert_eq!(ending(failed), (1, Some(Outcome::Failed), Some(Failure::ProviderError), None));
    assert_eq!(
        (failed.source, failed.authority),
        (UsageSource::Unavailable, UsageAuthority::Unavailable)
    );
    assert_eq!(failed.provider_request_id.as_ref().unwrap().as_str(), "req_1");
    assert!(failed.usage.is_unknown());
    assert!(failed.provider_status == Some(503));
    assert_eq!(ending(winner), (2, Some(Outcome::Winner), None, COST));
    assert_eq!(
        (winner.source, winner.authority),
        (UsageSource::ProviderReported, UsageAuthority::Authoritative)
    );
    assert_eq!((winner.usage.input_tokens, winner.usage.output_tokens), (Some(1200), Some(80)));
    assert_eq!((failed.call_id, failed.a_leg_id), (winner.call_id, winner.a_leg_id));
    assert_eq!([failed.route.as_str(), winner.route.as_str()], ["first", "second"]);
    for leg in [failed, winner] {
        assert_eq!(leg.dedupe_key, DedupeKey::of(leg.call_id, leg.attempt_seq));
    }
}

#[tokio::test]
async fn every_way_to_fail_is_a_leg_that_says_how_little_is_known() {
    let unreachable =
        route("unreachable", "openai-chat", &format!("http://127.0.0.1:{}", free_port()));
    let routes =
        ["cut", "slow", "silent"].map(|name| route(name, "openai-chat", "{provider}")).concat();
    let toml =
        format!("{WAITS}extractor.enabled = true\nextractor.timeout = '3s'\n{unreachable}{routes}");
    let stage =
        Stage::new(Kind::Fleet, &toml, async |request| match request.json()["model"].as_str() {
            Some("cut-model") => {
                let broken = stream::once(async { Err(std::io::Error::other("cut")) });
                Body::from_stream(stream::iter([Ok("{\"usage\":")]).chain(broken)).into_response()
            }
            Some("slow-model") => std::future::pending().await,
            Some("silent-model") => {
                json!({ "choices": [{ "message": { "content": "{\"moves\":[]}" } }] })
                    .to_string()
                    .into_response()
            }
            _ => story::provide(request).await,
        })
        .await;
    stage.compact(&mut session("s")).await;
    assert_eq!(
        stage.settled_legs(4).await.unwrap().iter().map(ending).collect::<Vec<_>>(),
        [
            (1, Some(Outcome::NeverStarted), Some(Failure::Unreachable), Some("0")),
            (2, Some(Outcome::Failed), Some(Failure::CutOff), None),
            (3, Some(Outcome::Canceled), Some(Failure::TimedOut), None),
            (4, Some(Outcome::Winner), None, None),
        ]
    );
}

#[tokio::test]
async fn an_invalid_answer_is_billed_and_changes_nothing() {
    let stage = Stage::fleet(WAITS, async |request| match request.is_extraction() {
        true if request.mentions("garbled") => Reply::text("{\"moves\": [{").to(&request),
        true => story::answer([
            json!({ "sentences": "Upload the keys every night.", "place": "decision" }),
        ])
        .to(&request),
        false => story::provide(request).await,
    })
    .await;
    for kind in ["garbled", "invented"] {
        let block = stage.compact(session(kind).user(kind)).await;
        assert!(block.contains(RULE), "{block}");
        assert!(!block.contains(UNDERSTOOD), "{block}");
        assert!(!block.contains("Upload"), "{block}");
        assert_eq!(stage.stored(&block).await.revision(), 1);
    }
    let legs = stage.settled_legs(2).await.unwrap();
    let billed = (1, Some(Outcome::Failed), Some(Failure::InvalidAnswer), COST);
    assert_eq!(legs.iter().map(ending).collect::<Vec<_>>(), [billed, billed]);
}

#[tokio::test]
async fn an_answer_whose_capsule_has_expired_is_billed_as_stale() {
    let gate = Gate::closed();
    let stage = Stage::fleet(HURRIES, gate.holding_extractions()).await;
    stage.compact(&mut session("s")).await;
    stage.model_is_called(1).await;
    stage.redis::<()>(&["FLUSHALL"]).await;
    gate.open();
    let legs = stage.settled_legs(1).await.unwrap();
    assert_eq!(ending(&legs[0]), (1, Some(Outcome::Canceled), Some(Failure::Stale), COST));
    stage.jobs_drain().await;
    assert_eq!(
        (stage.boundaries().await.len(), stage.settled_legs(1).await.unwrap().len()),
        (0, 1)
    );
}

#[tokio::test]
async fn each_protocol_is_called_with_a_strict_schema_no_tools_and_the_routes_key() {
    let routes = [("a", "anthropic"), ("b", "openai-responses"), ("c", "openai-chat")];
    let routes = routes.map(|(name, protocol)| route(name, protocol, "{provider}")).concat();
    let extras = "headers = { x-team = 'core' }\nquery = { api-version = 'a b&c' }\n";
    let toml = format!("{WAITS}extractor.enabled = true\n{routes}{extras}");
    let stage =
        Stage::new(Kind::Fleet, &toml, async |request| Reply::text("No.").to(&request)).await;
    let mut session = session("s");
    session.headers.push(("x-api-key", "the-agents-key".into()));
    stage.compact(&mut session).await;

    let calls = stage.provider.extractions();
    let expected = [
        ("/v1/messages", "x-api-key", "route-key", "/output_config/format"),
        ("/v1/responses", "authorization", "Bearer route-key", "/text/format"),
        (
            "/v1/chat/completions?api-version=a+b%26c",
            "authorization",
            "Bearer route-key",
            "/response_format/json_schema",
        ),
    ];
    assert_eq!(calls.len(), expected.len());
    for (call, (target, header, credential, format)) in calls.iter().zip(expected) {
        assert_eq!(
            (&call.target[..], call.headers[header].to_str().unwrap()),
            (target, credential)
        );
        assert!(call.headers.values().all(|value| value != "the-agents-key"));
        let body = call.json();
        let format = body.pointer(format).unwrap();
        let claim = &format["schema"]["properties"]["moves"]["items"];
        assert_eq!(claim["additionalProperties"], false);
        assert_eq!(
            claim["required"].as_array().unwrap().len(),
            claim["properties"].as_object().unwrap().len()
        );
        let is_openai = call.api() != Api::Messages;
        assert_eq!((format["strict"] == true, call.mentions("maxItems")), (is_openai, is_openai));
        assert!(body.get("tools").is_none());
        assert!(!call.mentions("oneOf"));
        assert!(!call.mentions("$ref"));
    }
    assert_eq!(calls[2].headers["x-team"], "core");
    assert!(stage.settled_legs(3).await.unwrap().iter().all(|leg| leg.cost.as_deref() == COST));
}

#[tokio::test]
async fn no_new_source_makes_no_job() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    for agent in [Agent::ClaudeCode, Agent::Codex(Api::Responses)] {
        let mut session = Session::new(agent, "s");
        let first = stage.compact(session.user(RULE)).await;
        assert_eq!(stage.compact(session.assistant("Still working.")).await, first);
    }
    // Codex sends its old messages again, and here no block says that they were read.
    let mut blockless = Session::new(Agent::Codex(Api::Responses), "blockless");
    assert_eq!(stage.compact(blockless.user("The nightly job is slow.")).await, "");
    stage.compact(blockless.assistant("Still working.")).await;
    assert_eq!((stage.jobs_drain().await, stage.provider.extractions().len()), (3, 3));
}

#[tokio::test]
async fn without_admission_there_is_no_call_and_the_job_is_given_up() {
    let mut stage =
        Stage::fleet(&format!("{HURRIES}extractor.max_deliveries = 2\n"), story::provide).await;
    stage.deployment.services[1].process.kill();
    assert!(stage.compact(&mut session("s")).await.contains(RULE));
    stage.worker().counts_up_to("jobs", "given_up", 1).await.unwrap();
    assert!(stage.worker().count("jobs", "retried").await >= 1);
    assert_eq!(stage.jobs_drain().await, 1);
    assert!(stage.provider.extractions().is_empty());
}

#[tokio::test]
async fn a_bad_record_on_the_queue_is_refused_and_kept_for_review() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    stage.compact(&mut session("s")).await;
    let legs = stage.settled_legs(1).await.unwrap();
    let jetstream = stage.jetstream().await;
    for (field, value) in
        [("attempt_seq", json!(0)), ("attempt_seq", json!(-1)), ("authority", json!("estimated"))]
    {
        let mut record = json!(legs[0]);
        record["schema_version"] = 1.into();
        record[field] = value;
        jetstream
            .publish("carryover.legs", record.to_string().into())
            .await
            .unwrap()
            .await
            .unwrap();
    }
    let reviews = eventually("three reviews", async || {
        let page = send((Request::get(format!("{}/v1/reviews", stage.ledger().admin)), ()))
            .await
            .ok()?
            .json();
        page["data"].as_array().filter(|reviews| reviews.len() == 3).cloned()
    });
    let mut reasons: Vec<_> =
        reviews.await.unwrap().iter().map(|review| review["reason"].to_string()).collect();
    reasons.sort();
    assert_eq!(reasons, ["\"invalid_evidence\"", "\"malformed\"", "\"malformed\""]);
    assert_eq!(stage.legs().await.unwrap(), legs);
}

#[tokio::test]
async fn a_leg_is_billed_to_the_tenant_whose_key_was_sent() {
    let hash = |key: &str| KeyHash::of(key.as_bytes());
    let tenants = ["acme", "bolt"]
        .map(|id| format!("{{ id = '{id}', key_sha256 = '{}' }}", hash(id)))
        .join(",");
    let keys = ["worker", "finance"]
        .map(|role| format!("{{ role = '{role}', key_sha256 = '{}' }}", hash(role)))
        .join(",");
    let settings =
        format!("{WAITS}tenants = [{tenants}]\nadmin.keys = [{keys}]\nledger.api_key = 'worker'\n");
    let stage = Stage::new(Kind::Fleet, &extracting(&settings), story::provide).await;

    let mut session = session("s");
    let refused = send(session.compaction(stage.url())).await.unwrap();
    assert_eq!(
        (refused.status.as_u16(), &refused.json()["error"]["type"]),
        (401, &json!("authentication_error"))
    );
    session.headers = vec![("x-carryover-key", "acme".into())];
    assert!(stage.compact(&mut session).await.contains(UNDERSTOOD));
    // The same session, block and all, carries nothing over for another tenant.
    session.headers = vec![("x-carryover-key", "bolt".into())];
    assert!(!stage.compact(session.user("Always lint.")).await.contains(RULE));
    assert!(
        stage
            .provider
            .seen()
            .iter()
            .all(|request| !request.headers.contains_key("x-carryover-key"))
    );

    let list = async |key: &str, query: &str| {
        let request = Request::get(format!("{}/v1/legs{query}", stage.ledger().admin));
        send((request.header("authorization", format!("Bearer {key}")), ())).await.unwrap()
    };
    for (key, query, status) in [
        ("acme", "", 401),
        ("worker", "", 403),
        ("finance", "?limit=0", 400),
        ("finance", "?cursor=x", 400),
    ] {
        assert_eq!(list(key, query).await.status, status);
    }
    let first = list("finance", "?limit=1").await.json();
    let second = list("finance", &format!("?cursor={}", first["next_cursor"].as_str().unwrap()))
        .await
        .json();
    assert_eq!(
        (&first["data"][0]["tenant"], &second["data"][0]["tenant"]),
        (&json!("acme"), &json!("bolt"))
    );
    assert_eq!(second["next_cursor"], Value::Null);
}

#[tokio::test]
async fn secrets_and_conversation_stay_out_of_what_may_not_hold_them() {
    let (gate, key) = (Gate::closed(), format!("ghp_{}", "Zq7".repeat(12)));
    let stage = Stage::fleet(HURRIES, gate.holding_extractions()).await;
    let mut session = session("s");
    let trace_id = "0af7651916cd43dd8448eb211c80319c";
    session.headers = vec![
        ("x-api-key", key.clone()),
        ("traceparent", format!("00-{trace_id}-b7ad6b7169203331-01")),
    ];
    let block = stage.compact(session.user(&format!("Always deploy with {key}."))).await;
    stage.model_is_called(1).await;

    let jobs = stage.jetstream().await.get_stream("CARRYOVER_JOBS").await.unwrap();
    let job = String::from_utf8(jobs.get_raw_message(1).await.unwrap().payload.into()).unwrap();
    assert!(job.contains(trace_id));
    let record = stage.boundaries().await.remove(0);
    let stored = stage.redis::<Vec<String>>(&["HVALS", &record]).await.concat();
    assert!(
        Duration::from_secs(stage.redis(&["TTL", &record]).await) > Duration::from_hours(29 * 24)
    );
    gate.open();
    let mut textless = vec![job, json!(stage.settled_legs(1).await.unwrap()).to_string()];
    for service in &stage.services {
        textless.extend([service.process.log(), service.metrics().await]);
    }
    assert!(stage.worker().process.log().contains(trace_id));
    assert!(textless.iter().all(|text| !text.contains("vendor")
        && !text.contains("Zq7")
        && !text.contains("route-key")));
    let prompt = String::from_utf8_lossy(&stage.provider.extractions()[0].body).into_owned();
    assert!(
        [block, stored, prompt]
            .iter()
            .all(|text| text.contains("[redacted]") && !text.contains("Zq7"))
    );
}
