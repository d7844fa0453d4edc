//! Takes jobs from each lane in turn, so that a tenant's flood delays only that tenant.
//!
//! A worker cannot wait on every lane at once, or all of them could answer one free slot. It asks
//! the lanes that are said to have a job: by the gateway that has just stored one, and every second
//! by the stream itself, which is what finds retries and notices that were missed.

use std::{collections::HashMap, time::Duration};

use async_nats::{
    Subscriber,
    jetstream::{Message, consumer::PullConsumer, stream::Stream},
};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use hashlink::LinkedHashMap;
use tokio::time::{Instant, timeout, timeout_at};

use super::{nats, streams};
use crate::{Error, Lane, POLL, Topic};

pub(super) const NOTICES: &str = "carryover.notices";
/// A consumer on another server of the cluster may hear of a job a moment after the worker does.
const SECOND_LOOK: Duration = Duration::from_millis(25);
const ASK_TIMEOUT: Duration = Duration::from_secs(2);
/// A lane that fails is left alone for a second, and twice as long each time up to this.
const MAX_REST: Duration = Duration::from_secs(30);

pub(super) struct Rota {
    stream: Stream,
    lease: Duration,
    notices: Subscriber,
    consumers: HashMap<Lane, PullConsumer>,
    /// The lanes to ask, in order.
    turns: LinkedHashMap<Lane, Turn>,
    /// When each lane that has failed last did, and how long it rests.
    resting: HashMap<Lane, (Instant, Duration)>,
    next_census: Instant,
}

#[derive(Clone, Copy)]
struct Turn {
    not_before: Instant,
    is_noticed: bool,
}

impl Rota {
    pub async fn new(stream: Stream, notices: Subscriber, lease: Duration) -> Result<Self, Error> {
        // Without a filter, the consumer of a stream from before lanes would shut the others out.
        let main = streams::consumer(&stream, &Lane::main(Topic::Jobs), lease).await?;
        let (consumers, turns) =
            (HashMap::from([(Lane::main(Topic::Jobs), main)]), LinkedHashMap::new());
        let (resting, next_census) = (HashMap::new(), Instant::now());
        Ok(Self { stream, lease, notices, consumers, turns, resting, next_census })
    }

    /// Waits for one until the next census.
    pub async fn next(&mut self) -> Result<Option<Message>, Error> {
        if self.next_census <= Instant::now() {
            self.census().await?;
        }
        loop {
            while let Some(Some(notice)) = self.notices.next().now_or_never() {
                self.note(&notice.payload, true);
            }
            let now = Instant::now();
            let due = self.turns.iter().find(|(_, turn)| turn.not_before <= now);
            if let Some((lane, turn)) = due.map(|(lane, turn)| (lane.clone(), *turn)) {
                self.turns.remove(&lane);
                let message = self.ask(&lane).await;
                if message.is_some() || turn.is_noticed {
                    let not_before = if message.is_some() { now } else { now + SECOND_LOOK };
                    self.turns.insert(lane, Turn { not_before, is_noticed: false });
                }
                if message.is_some() || self.next_census <= now {
                    return Ok(message);
                }
                continue;
            }
            if self.next_census <= now {
                return Ok(None);
            }
            let until =
                self.turns.values().map(|turn| turn.not_before).fold(self.next_census, Ord::min);
            if let Ok(notice) = timeout_at(until, self.notices.next()).await {
                self.note(&notice.ok_or(Error::TimedOut)?.payload, true);
            }
        }
    }

    async fn census(&mut self) -> Result<(), Error> {
        let count = async {
            let subjects = self.stream.info_with_subjects(">").await.map_err(nats)?;
            subjects.try_collect::<Vec<_>>().await.map_err(nats)
        };
        for (subject, _) in timeout(ASK_TIMEOUT, count).await.map_err(|_| Error::TimedOut)?? {
            self.note(subject.as_bytes(), false);
        }
        self.next_census = Instant::now() + POLL;
        Ok(())
    }

    fn note(&mut self, subject: &[u8], is_noticed: bool) {
        let lane = str::from_utf8(subject).ok().and_then(|text| text.strip_prefix("carryover."));
        if let Some(lane) = lane.and_then(Lane::named)
            && self.resting.get(&lane).is_none_or(|(since, rest)| since.elapsed() >= *rest)
        {
            let not_before = Instant::now();
            let is_noticed =
                is_noticed || self.turns.get(&lane).is_some_and(|turn| turn.is_noticed);
            // A lane that is waiting keeps its place.
            self.turns.replace(lane, Turn { not_before, is_noticed });
        }
    }

    /// A lane that fails rests, so as not to hold the others up. Its consumer is made again, should NATS have lost it.
    async fn ask(&mut self, lane: &Lane) -> Option<Message> {
        let fetch = async {
            let consumer = match self.consumers.remove(lane) {
                Some(consumer) => consumer,
                None => streams::consumer(&self.stream, lane, self.lease).await?,
            };
            let mut messages = consumer.fetch().max_messages(1).messages().await.map_err(nats)?;
            Ok((messages.try_next().await.map_err(nats)?, consumer))
        };
        let fetched = timeout(ASK_TIMEOUT, fetch).await.unwrap_or(Err(Error::TimedOut));
        let rest = self.resting.remove(lane).map_or(POLL, |(_, rest)| MAX_REST.min(rest * 2));
        match fetched {
            Ok((message, consumer)) => {
                self.consumers.insert(lane.clone(), consumer);
                message
            }
            Err(error) => {
                tracing::warn!(%error, lane = lane.name, "cannot read a lane");
                self.resting.insert(lane.clone(), (Instant::now(), rest));
                None
            }
        }
    }
}
