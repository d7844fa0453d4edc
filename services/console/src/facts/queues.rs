//! The health of the queues.

use queue::Topic;
use window::metrics;

use super::Reasons;
use crate::{
    Console,
    views::{QueueFacts, Queues},
};

impl Console {
    pub(crate) async fn queues(&self) -> Queues {
        let depth = async |topic| match &self.queue {
            Some(queue) => queue.depth(topic).await.map_err(|error| {
                tracing::debug!(%error, "could not measure a queue");
                "the queue does not answer, or nothing has made its stream yet"
            }),
            None => Err("this process has no queue; set nats.url"),
        };
        let (jobs, legs) = tokio::join!(depth(Topic::Jobs), depth(Topic::Legs));
        let mut reasons = Reasons::default();
        let data = [(Topic::Jobs, jobs), (Topic::Legs, legs)].map(|(topic, depth)| QueueFacts {
            topic: topic.name().into(),
            messages: reasons.take(topic.name(), depth),
            capacity: topic.max_messages().unsigned_abs(),
        });
        Queues {
            model_tier: self.config.extractor.enabled,
            data: data.into(),
            publications: metrics::PUBLICATIONS.counts(),
            barriers: metrics::BARRIERS.counts(),
            unavailable: reasons.0,
        }
    }
}
