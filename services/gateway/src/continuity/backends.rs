//! The store and the queue, and what is logged of the work on them.

use capsule::Capsule;
use queue::Queue;
use runtime::telemetry;
use store::Store;
use tracing::{Span, field::Empty};
use window::{Closer, Inspected};

#[derive(Clone)]
pub(super) struct Backends {
    pub store: Store,
    /// `None` in a fleet that has no NATS, and so no model tier.
    pub queue: Option<Queue>,
}

impl Backends {
    pub fn closer<'a>(&'a self, request: &'a Inspected) -> Closer<'a> {
        let (owner, policy, model) =
            (&request.owner, &*request.policy, request.reading.model.as_deref());
        Closer { store: &self.store, queue: self.queue.as_ref(), owner, policy, model }
    }
}

pub(super) enum Work {
    Compaction,
    Pin,
}

/// A part of the agent's trace, if it sent one.
pub(super) fn span(request: &Inspected, work: Work) -> Span {
    let (tenant, dialect) = (request.owner.tenant.as_str(), request.reading.dialect);
    let span = match work {
        Work::Compaction => {
            tracing::info_span!("compaction", tenant, dialect, branch = Empty, trace_id = Empty)
        }
        Work::Pin => tracing::info_span!("pin", tenant, dialect, trace_id = Empty),
    };
    telemetry::join_trace(&span, request.traceparent.as_deref());
    span
}

pub(super) fn log_carried(capsule: &Capsule, by: &str) {
    let contents = capsule.contents();
    let steps = contents.plan.as_ref().map_or(0, |plan| plan.live_steps().count());
    tracing::info!(
        revision = capsule.revision(),
        facts = contents.active().count(),
        steps,
        by,
        "carried over"
    );
}
