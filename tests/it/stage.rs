//! Sets the stage for a test: a scripted provider, with a deployment in front of it.

use std::{ops::Deref, path::Path, time::Duration};

use async_nats::jetstream;
use axum::response::Response;
use capsule::{Block, Capsule, Keyring, Owner};
use futures_util::future::BoxFuture;
use rig::{Deployment, Kind, Provider, route};
use scripted::{Agent, Reply, Seen, Session, block_in, story};
use store::Store;
use tokio::sync::watch;

pub const BINARY: &str = env!("CARGO_BIN_EXE_carryover");
/// A barrier that a working job never reaches, and one that a held job always does.
pub const WAITS: &str = "continuity.barrier = '50s'\n";
pub const HURRIES: &str = "continuity.barrier = '300ms'\n";

pub struct Stage {
    pub provider: Provider,
    pub deployment: Deployment,
}

impl Deref for Stage {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Stage {
    /// `{provider}` in `toml` stands for the provider's URL.
    pub async fn new<F>(
        kind: Kind,
        toml: &str,
        script: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let provider = Provider::start(script).await.unwrap();
        let toml = toml.replace("{provider}", &provider.url);
        Self {
            deployment: Deployment::start(kind, Path::new(BINARY), &provider, &toml).unwrap(),
            provider,
        }
    }

    /// A fleet with the model tier on one route.
    pub async fn fleet<F>(
        settings: &str,
        script: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        Self::new(Kind::Fleet, &extracting(settings), script).await
    }

    /// Compacts through the first gateway, and returns the block.
    pub async fn compact(&self, session: &mut Session) -> String {
        block_in(&session.compact(self.url()).await.unwrap()).unwrap_or_default().into()
    }

    pub async fn model_is_called(&self, times: usize) {
        let called = async || (self.provider.extractions().len() >= times).then_some(());
        rig::eventually("the model's call", called).await.unwrap();
    }

    pub async fn jobs_are_merged(&self, count: u64) {
        self.worker().counts_up_to("jobs", "merged", count).await.unwrap();
    }

    pub fn store(&self) -> Store {
        Store::new(
            store::Redis::new(
                &rig::redis_at(&self.redis.as_ref().unwrap().url),
                Duration::from_hours(1),
            )
            .unwrap(),
        )
    }

    /// The newest stored revision of the boundary that `block` names.
    pub async fn stored(&self, block: &str) -> Capsule {
        let block = Block::find(block, &Owner::local(), &Keyring::new(rig::SECRET, [])).unwrap();
        self.store().load(block.read_back().boundary()).await.unwrap().unwrap()
    }

    pub async fn redis<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        let client = redis::Client::open(&*self.redis.as_ref().unwrap().url).unwrap();
        redis::cmd(command[0])
            .arg(&command[1..])
            .query(&mut client.get_connection().unwrap())
            .unwrap()
    }

    /// The store of either deployment.
    pub async fn any_store(&self) -> Store {
        if self.redis.is_some() {
            return self.store();
        }
        let pool = runtime::sql::sqlite(&self.data_dir().join("carryover.db")).await.unwrap();
        crate::conformance::store::on_sqlite(pool, Duration::from_hours(1)).await
    }

    /// The keys of the boundaries' records.
    pub async fn boundaries(&self) -> Vec<String> {
        let mut keys: Vec<String> = self.redis(&["KEYS", "*"]).await;
        keys.retain(|key| key.matches(':').count() == 3);
        keys
    }

    pub async fn jetstream(&self) -> jetstream::Context {
        jetstream::new(async_nats::connect(&self.nats.as_ref().unwrap().url).await.unwrap())
    }

    /// Waits until every job has left the queue, and returns how many were ever in it.
    pub async fn jobs_drain(&self) -> u64 {
        let jetstream = self.jetstream().await;
        let drained = async || {
            let state =
                jetstream.get_stream("CARRYOVER_JOBS").await.ok()?.cached_info().state.clone();
            (state.messages == 0).then_some(state.last_sequence)
        };
        rig::eventually("an empty queue", drained).await.unwrap()
    }
}

pub fn extracting(settings: &str) -> String {
    format!("{settings}extractor.enabled = true\n{}", route("small", "openai-chat", "{provider}"))
}

/// A session whose first window holds a rule, a port, and a fact that only a model finds.
pub fn session(id: &str) -> Session {
    let mut session = Session::new(Agent::ClaudeCode, id);
    session.user(&[story::RULE, story::OLD_PORT, story::UNDERSTOOD].join(" ")).assistant("Noted.");
    session
}

/// Keeps the scripted model from answering until the test opens it.
#[derive(Clone)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn closed() -> Self {
        Self(watch::Sender::new(false))
    }

    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub async fn pass(&self) {
        self.0.subscribe().wait_for(|open| *open).await.unwrap();
    }

    /// The usual story, with every extraction held here.
    pub fn holding_extractions(&self) -> impl Fn(Seen) -> BoxFuture<'static, Response> + use<> {
        self.holding(Seen::is_extraction, story::reply)
    }

    pub fn holding(
        &self,
        is_held: fn(&Seen) -> bool,
        reply: fn(&Seen) -> Reply,
    ) -> impl Fn(Seen) -> BoxFuture<'static, Response> + use<> {
        let gate = self.clone();
        move |request| {
            let gate = gate.clone();
            Box::pin(async move {
                if is_held(&request) {
                    gate.pass().await;
                }
                reply(&request).to(&request)
            })
        }
    }
}
