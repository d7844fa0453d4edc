//! Traces and metrics, and what must be in neither.

use std::{collections::BTreeSet, process::Command};

use axum::{http::StatusCode, response::IntoResponse};
use futures_util::{FutureExt, StreamExt};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::Span,
};
use prost::Message;
use rig::{Kind, Provider, eventually, route};
use scripted::{
    Reply, Seen, send,
    story::{self, RULE},
};

use super::{admin, session_of, tenant};
use crate::stage::{Stage, WAITS, session};

const TRACE: u128 = 0x0af7651916cd43dd8448eb211c80319c;
const AGENTS_SPAN: u64 = 0xb7ad6b7169203331;

/// The first route fails and quotes its request, and so does the second's answer.
async fn failing_over(request: Seen) -> axum::response::Response {
    let quoted = format!("{:?} {}", request.headers, String::from_utf8_lossy(&request.body));
    match request.json()["model"].as_str() {
        Some("down-model") => (StatusCode::BAD_REQUEST, quoted).into_response(),
        Some("rambling-model") => Reply::text(quoted).to(&request),
        _ => story::provide(request).await,
    }
}

/// A deployment with three routes, and the collector that it sends to.
async fn traced(kind: Kind, settings: &str, tables: &str) -> (Stage, Provider) {
    let collector = Provider::start(async |_| StatusCode::OK.into_response()).await.unwrap();
    let routes = ["down", "rambling", "sound"].map(|name| route(name, "openai-chat", "{provider}"));
    let toml = format!(
        "{WAITS}{settings}telemetry = {{ otlp_endpoint = '{}', headers = {{ x-team = 'ops' }} }}\nextractor.enabled = true\n{}{tables}",
        collector.url,
        routes.concat()
    );
    (Stage::new(kind, &toml, failing_over).await, collector)
}

/// Each with its service's name, once three legs have been settled.
async fn spans(collector: &Provider) -> Vec<(String, Span)> {
    let all = async || {
        let mut spans = Vec::new();
        for request in collector.seen() {
            assert!(request.target == "/v1/traces");
            assert!(request.headers["x-team"] == "ops");
            for of in ExportTraceServiceRequest::decode(request.body).unwrap().resource_spans {
                let service = attribute(&of.resource.unwrap().attributes, "service.name");
                let own = of.scope_spans.into_iter().flat_map(|scope| scope.spans);
                spans.extend(own.map(|span| (service.clone(), span)));
            }
        }
        let count = |name| spans.iter().filter(|(_, span)| span.name == name).count();
        (count("settle") >= 3 && count("job") > 0 && count("compaction") > 0).then_some(spans)
    };
    eventually("the spans", all).await.unwrap()
}

fn attribute(attributes: &[KeyValue], key: &str) -> String {
    let found = attributes.iter().find(|attribute| attribute.key == key);
    match found.and_then(|found| found.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        _ => String::new(),
    }
}

#[tokio::test]
async fn one_trace_follows_a_compaction_from_the_agent_to_settlement() {
    let ((stage, collector), mut session) = (traced(Kind::Fleet, "", "").await, session("s"));
    send(session.turn(stage.url())).await.unwrap();
    session.headers.push(("traceparent", format!("00-{TRACE:032x}-{AGENTS_SPAN:016x}-01")));
    stage.compact(&mut session).await;
    let mut spans = spans(&collector).await;
    spans.retain(|(_, span)| span.name != "pin");
    assert!(spans.iter().all(|(_, span)| span.trace_id == TRACE.to_be_bytes()));
    let parent =
        |span: &Span| match spans.iter().find(|(_, other)| other.span_id == span.parent_span_id) {
            None if span.parent_span_id == AGENTS_SPAN.to_be_bytes() => "agent",
            found => &found.unwrap().1.name,
        };
    let tree: BTreeSet<_> = spans
        .iter()
        .map(|(service, span)| format!("{} > {} in {service}", parent(span), span.name))
        .collect();
    let expected = [
        "agent > compaction in carryover-gateway",
        "compaction > send jobs in carryover-gateway",
        "compaction > barrier in carryover-gateway",
        "compaction > job in carryover-extractor",
        "job > ask for admission in carryover-extractor",
        "ask for admission > admit in carryover-ledger",
        "job > chat down-model in carryover-extractor",
        "job > chat rambling-model in carryover-extractor",
        "job > chat sound-model in carryover-extractor",
        "job > send legs in carryover-extractor",
        "job > settle in carryover-ledger",
    ];
    assert_eq!(tree, expected.map(String::from).into());

    let leg = |name: &str| &spans.iter().find(|(_, span)| span.name == name).unwrap().1;
    let keys = [
        "gen_ai.operation.name",
        "gen_ai.provider.name",
        "gen_ai.request.model",
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.output_tokens",
        "error.type",
    ];
    let told = |name| keys.map(|key| attribute(&leg(name).attributes, key));
    assert_eq!(told("chat sound-model"), ["chat", "openai", "sound-model", "1200", "80", ""]);
    assert_eq!(told("chat down-model"), ["chat", "openai", "down-model", "", "", "provider_error"]);
    assert_eq!(leg("chat down-model").status.as_ref().unwrap().code, 2);

    for (service, series) in [
        (stage.gateway(), "carryover_boundaries_total{rule=\"claude-code.compaction/1\"} 1"),
        // The first turn, which is in mid-conversation, also looked for a pin.
        (stage.gateway(), "carryover_barrier_wait_seconds_bucket{le=\"+Inf\"} 2"),
        (stage.gateway(), "carryover_publications_total{result=\"stored\"} 1"),
        (stage.gateway(), "carryover_blocks_total{outcome=\"written\"} 1"),
        (stage.gateway(), "carryover_pins_total{outcome=\"lost\"} 0"),
        (stage.gateway(), "carryover_fail_open_total{stage=\"opened\"} 0"),
        (stage.worker(), "carryover_jobs_total{outcome=\"merged\"} 1"),
        (stage.worker(), "carryover_cas_total{result=\"lost\"} 0"),
        (stage.worker(), "carryover_queue_messages{topic=\"jobs\"} 0"),
        (stage.ledger(), "carryover_legs_total{outcome=\"failed\"} 2"),
        (stage.ledger(), "carryover_spend_usd_total{outcome=\"winner\"} 0.000228"),
    ] {
        eventually(series, async || {
            service.metrics().await.lines().any(|line| line == series).then_some(())
        })
        .await
        .unwrap();
    }
}

#[tokio::test]
async fn a_marker_in_a_conversation_or_a_key_is_in_no_log_span_metric_message_or_row() {
    const MARKER: &str = "xylophone";
    let key = |whose: &str| format!("{whose}-{MARKER}");
    let acme = tenant(&key("tenant")).replace(&format!("id = '{}'", key("tenant")), "id = 'acme'");
    let (mut stage, collector) = traced(Kind::Fleet, &admin(&key("admin")), &acme).await;
    let fleet = &mut stage.deployment;
    fleet
        .environment
        .extend([("ROUTE_KEY".into(), key("route")), ("RUST_LOG".into(), "trace".into())]);
    fleet.admin_key = Some(key("admin"));
    fleet.services.clear();
    fleet.add("gateway").unwrap();
    let ledger = fleet.add("ledger").unwrap().admin.clone();
    fleet.set("LEDGER__URL", &ledger);
    fleet.add("extractor").unwrap();
    let jetstream = stage.jetstream().await;
    for name in ["CARRYOVER_JOBS", "CARRYOVER_LEGS"] {
        eventually(name, async || jetstream.get_stream(name).await.ok()).await.unwrap();
    }
    let mut queued = jetstream.client().subscribe("carryover.>").await.unwrap();
    jetstream.client().request("$JS.API.INFO", "".into()).await.unwrap();

    let mut session = session_of(&key("tenant"), &key("session"));
    session.headers.extend([
        ("x-api-key", key("provider")),
        ("tracestate", format!("a={MARKER}")),
        ("user-agent", key("agent")),
    ]);
    session.fields["model"] = key("model").into();
    session.user(&format!("Never mention the {MARKER}.")).tool(
        "Read",
        key("input").into(),
        &key("output"),
    );
    send(session.turn(stage.url())).await.unwrap();
    let (head, body) = session.turn(&format!("{}/u/{MARKER}", stage.url()));
    assert_eq!(send((head, body)).await.unwrap().status, 404);
    send((session.turn(stage.url()).0, format!("{{\"{MARKER}"))).await.unwrap();
    let block = stage.compact(&mut session).await;
    assert!(block.contains(MARKER));
    assert!(block.contains(RULE));
    stage.settled_legs(3).await.unwrap();
    let call = stage.provider.extractions().pop().unwrap();
    assert!(call.mentions(MARKER));
    assert!(call.headers["authorization"].to_str().unwrap().contains(MARKER));

    let messages: Vec<_> = std::iter::from_fn(|| queued.next().now_or_never()?).collect();
    let database = stage.environment.iter().find(|(key, _)| key.ends_with("DATABASE_URL")).unwrap();
    let rows = rig::run(Command::new(rig::find("pg_dump").unwrap()).arg(&database.1)).unwrap();
    assert!(messages.len() >= 4);
    assert!(rows.contains("rambling-model"));
    let mut places = vec![format!("{:?}", spans(&collector).await), format!("{messages:?}"), rows];
    for service in &stage.services {
        places.extend([service.process.log(), service.metrics().await]);
    }
    for place in places {
        assert_eq!(
            place.lines().find(|line| line.contains(MARKER) || line.contains("vendor/")),
            None
        );
    }
}

#[tokio::test]
async fn spans_are_sent_at_shutdown_and_a_collector_that_is_down_costs_nothing() {
    let (mut stage, collector) = traced(Kind::Embedded, "", "").await;
    stage.compact(&mut session("s")).await;
    stage.settled_legs(3).await.unwrap();
    let process = &mut stage.deployment.services[0].process;
    process.signal("TERM").unwrap();
    assert!(spans(&collector).await.iter().all(|(service, _)| service == "carryover-up"));
    assert!(process.ends_well());

    let (stage, collector) = traced(Kind::Embedded, "", "").await;
    drop(collector);
    assert!(stage.compact(&mut session("s")).await.contains(RULE));
    let is_said =
        async || stage.gateway().process.log().contains("cannot send spans").then_some(());
    eventually("the warning", is_said).await.unwrap();
}
