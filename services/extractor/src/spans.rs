//! The worker's part of a compaction's trace. A B-leg follows OpenTelemetry's GenAI conventions,
//! without the attributes that would hold a conversation.

use capsule::Owner;
use contracts::{Admit, CallId, LegRecord};
use runtime::telemetry::{self, SPANS};
use tracing::{Span, field::Empty};
use wire::{Protocol, Provider};

use crate::route::Route;

pub(crate) fn job(owner: &Owner, call_id: CallId, parent: &Option<String>, delivery: u32) -> Span {
    let tenant = owner.tenant.as_str();
    let span =
        tracing::info_span!("job", tenant, %call_id, delivery, outcome = Empty, trace_id = Empty);
    telemetry::join_trace(&span, parent.as_deref());
    span
}

pub(crate) fn admission(admit: &Admit) -> Span {
    tracing::info_span!(target: SPANS, "ask for admission", otel.kind = "client", carryover.route = admit.route.as_str())
}

pub(crate) fn leg(route: &Route, admit: &Admit, is_json: bool) -> Span {
    let (protocol, model) = (route.protocol(), admit.model.as_str());
    let operation = if protocol == Protocol::Gemini { "generate_content" } else { "chat" };
    let (address, port) = route.listed().map(|route| route.base_url.address()).unzip();
    tracing::info_span!(
        target: SPANS,
        "leg",
        otel.name = format!("{operation} {model}"),
        otel.kind = "client",
        otel.status_code = Empty,
        "error.type" = Empty,
        gen_ai.operation.name = operation,
        gen_ai.provider.name = match protocol.provider() {
            Provider::Anthropic => "anthropic",
            Provider::OpenAi => "openai",
            Provider::Gemini => "gcp.gemini",
        },
        gen_ai.request.model = model,
        gen_ai.request.max_tokens = i64::from(admit.max_output_tokens),
        "gen_ai.output.type" = if is_json { "json" } else { "text" },
        gen_ai.response.id = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        server.address = address,
        server.port = port.map(i64::from),
        http.response.status_code = Empty,
        carryover.route = admit.route.as_str(),
        carryover.b_leg_id = %admit.b_leg_id,
        carryover.attempt_seq = Empty,
    )
}

pub(crate) fn ended(leg: &Span, record: &LegRecord) {
    let usage = &record.usage;
    for (field, count) in [
        // The conventions count what was cached as input, and the ledger does not.
        ("gen_ai.usage.input_tokens", usage.prompt_tokens()),
        ("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens),
        ("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens),
        ("gen_ai.usage.output_tokens", usage.output_tokens),
        ("http.response.status_code", record.provider_status.map(u32::from)),
        ("carryover.attempt_seq", Some(record.attempt_seq.0.get())),
    ] {
        leg.record(field, count.map(i64::from));
    }
    leg.record("gen_ai.response.id", record.provider_request_id.as_ref().map(|id| id.as_str()));
    if let Some(failure) = record.failure {
        leg.record("error.type", serde_json::json!(failure).as_str())
            .record("otel.status_code", "error");
    }
}
