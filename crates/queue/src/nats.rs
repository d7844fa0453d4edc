//! The fleet's queues: one JetStream work-queue stream per topic, created on first use.

use std::time::Duration;

use async_nats::jetstream::{
    self, AckKind,
    consumer::{PullConsumer, pull},
    context::PublishErrorKind,
    message::PublishMessage,
    stream::{self, DiscardPolicy, RetentionPolicy, Stream},
};
use async_trait::async_trait;
use futures_util::TryStreamExt;
use tokio::sync::Mutex;

use crate::{Backend, Delivery, Disposition, Error, POLL, Receipt, Topic};

const MAX_MESSAGE_BYTES: i32 = 64 * 1024;
/// Messages in hand or waiting for a retry, over all consumers of a topic.
const MAX_ACK_PENDING: i64 = 20_000;
const ACK_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSES_FOR_NEW_STREAM: [Duration; 4] = [
    Duration::ZERO,
    Duration::from_millis(100),
    Duration::from_millis(500),
    Duration::from_secs(2),
];

pub struct Nats {
    context: jetstream::Context,
    consumers: [Mutex<Option<PullConsumer>>; 2],
}

impl Nats {
    /// Connects in the background, and again after any loss, so NATS need not be up yet.
    pub async fn new(url: &str) -> Result<Self, Error> {
        let servers: Vec<_> = url.split(',').map(str::trim).collect();
        let options =
            async_nats::ConnectOptions::new().name("carryover").retry_on_initial_connect();
        let client = options.connect(servers).await.map_err(nats)?;
        Ok(Self { context: jetstream::new(client), consumers: Default::default() })
    }

    /// A stream that exists is left as it is, so an operator's replicas and limits hold.
    async fn stream(&self, topic: Topic) -> Result<Stream, Error> {
        let config = stream::Config {
            name: format!("CARRYOVER_{}", topic.name().to_uppercase()),
            subjects: vec![subject(topic)],
            retention: RetentionPolicy::WorkQueue,
            discard: DiscardPolicy::New,
            max_messages: topic.max_messages(),
            max_age: topic.max_age(),
            max_message_size: MAX_MESSAGE_BYTES,
            ..Default::default()
        };
        self.context.get_or_create_stream(config).await.map_err(nats)
    }

    /// It has no `max_deliver`: a message past that would stay in the stream and take up room,
    /// so handlers count deliveries themselves.
    async fn consumer(&self, topic: Topic, lease: Duration) -> Result<PullConsumer, Error> {
        let config = pull::Config {
            durable_name: Some(topic.name().into()),
            ack_wait: lease,
            max_ack_pending: MAX_ACK_PENDING,
            ..Default::default()
        };
        self.stream(topic).await?.create_consumer(config).await.map_err(nats)
    }
}

#[async_trait]
impl Backend for Nats {
    async fn publish(&self, topic: Topic, id: &str, payload: Vec<u8>) -> Result<(), Error> {
        let message = PublishMessage::build().payload(payload.into()).message_id(id);
        let send = async || self.context.send_publish(subject(topic), message.clone()).await?.await;
        let mut ack = send().await;
        // A stream that another process is just creating exists a moment before it takes messages.
        for pause in PAUSES_FOR_NEW_STREAM {
            if !ack.as_ref().is_err_and(|error| error.kind() == PublishErrorKind::StreamNotFound) {
                break;
            }
            tokio::time::sleep(pause).await;
            self.stream(topic).await?;
            ack = send().await;
        }
        // A cluster before 2.12 answers the retry of a refused message as a duplicate at sequence 0.
        if ack.map_err(nats)?.sequence == 0 { Err(Error::Full) } else { Ok(()) }
    }

    async fn take(&self, topic: Topic, lease: Duration, most: u32) -> Result<Vec<Delivery>, Error> {
        // Any error leaves the slot empty, so a consumer that NATS has lost is made again.
        let mut slot = self.consumers[topic as usize].lock().await;
        let consumer = match slot.take() {
            Some(consumer) => consumer,
            None => self.consumer(topic, lease).await?,
        };
        let first =
            consumer.batch().max_messages(1).expires(POLL).messages().await.map_err(nats)?;
        let mut messages: Vec<_> = first.try_collect().await.map_err(nats)?;
        let waiting = messages.first().and_then(|first| Some(first.info().ok()?.pending));
        let more = waiting.unwrap_or(0).min(u64::from(most) - 1);
        if more > 0 {
            let rest =
                consumer.fetch().max_messages(more as usize).messages().await.map_err(nats)?;
            messages.extend(rest.try_collect::<Vec<_>>().await.map_err(nats)?);
        }
        *slot = Some(consumer);
        let delivery = |message: jetstream::Message| {
            let number = message.info().map_err(nats)?.delivered.try_into().unwrap_or(u32::MAX);
            Ok(Delivery { payload: message.payload.to_vec(), number, receipt: Box::new(message) })
        };
        messages.into_iter().map(delivery).collect()
    }
}

#[async_trait]
impl Receipt for jetstream::Message {
    async fn heartbeat(&self) -> Result<(), Error> {
        self.ack_with(AckKind::Progress).await.map_err(nats)
    }

    async fn settle(&self, disposition: Disposition) -> Result<(), Error> {
        let settled = async {
            match disposition {
                Disposition::Done => self.double_ack().await,
                Disposition::RetryAfter(delay) => self.ack_with(AckKind::Nak(Some(delay))).await,
            }
        };
        tokio::time::timeout(ACK_TIMEOUT, settled).await.map_err(|_| Error::TimedOut)?.map_err(nats)
    }
}

fn subject(topic: Topic) -> String {
    format!("carryover.{}", topic.name())
}

fn nats(error: impl Into<async_nats::Error>) -> Error {
    Error::Nats(error.into())
}
