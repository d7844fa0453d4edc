//! Logs, and the trace context that follows a compaction from the agent to its worker.

use std::collections::HashMap;

use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt,
};

const TRACEPARENT: &str = "traceparent";

/// Logs to standard error, at `default_level` unless `RUST_LOG` is set.
pub fn init(default_level: tracing::Level) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new(format!("{default_level},async_nats=warn,sqlx=warn")));
    let logs = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    let tracer = SdkTracerProvider::builder().build().tracer("carryover");
    let traces = tracing_opentelemetry::layer().with_tracer(tracer);
    let ours = Targets::new().with_target("carryover", tracing::Level::INFO);
    tracing_subscriber::registry()
        .with(logs.with_filter(filter))
        .with(traces.with_filter(ours))
        .init();

    // A panic's message can quote the string that caused it, and that may be a user's.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
    }));
}

/// Makes `span`, which must not have been entered, a part of the trace that `traceparent` names,
/// and fills in its `trace_id` field.
pub fn join_trace(span: &Span, traceparent: Option<&str>) {
    if let Some(traceparent) = traceparent {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        // This fails only where no subscriber records traces.
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    span.record(
        "trace_id",
        tracing::field::display(span.context().span().span_context().trace_id()),
    );
}

pub fn current_traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}
