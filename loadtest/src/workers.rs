//! Jobs a second with one worker and with four, and a quiet tenant's wait behind another's flood.

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use rig::{Deployment, Postgres, Provider, Server, eventually, route};
use scripted::{Agent, Seen, Session, story};

use crate::{
    fleet::{self, TENANTS},
    meter::{percentile, verdict},
};

const MODEL_TAKES: Duration = Duration::from_millis(500);
/// About fifteen seconds of work.
const JOBS_PER_WORKER: usize = 240;
const FLOOD: usize = 400;
const QUIET_JOBS: usize = 20;

/// When the model was called, and whether for the second tenant.
type Calls = Arc<Mutex<Vec<(Instant, bool)>>>;

struct Bench {
    fleet: Deployment,
    calls: Calls,
    sessions: std::ops::RangeFrom<usize>,
}

pub async fn run(binary: &Path) -> anyhow::Result<()> {
    let calls = Calls::default();
    let log = calls.clone();
    let provider = Provider::start(move |request: Seen| {
        let log = log.clone();
        async move {
            if request.is_extraction() {
                let call = (Instant::now(), request.mentions(TENANTS[1]));
                log.lock().unwrap_or_else(PoisonError::into_inner).push(call);
                tokio::time::sleep(MODEL_TAKES).await;
            }
            story::reply(&request).to(&request)
        }
    });
    let (provider, postgres, nats, redis) =
        (provider.await?, Postgres::start("")?, Server::nats()?, Server::redis()?);
    let settings = format!(
        "nats.url = '{}'\nredis.url = '{}'\nledger.database_url = '{}'\ncontinuity.barrier = '0s'\nextractor.enabled = true\n{}",
        nats.url,
        redis.url,
        postgres.database("ledger")?,
        route("small", "openai-chat", &provider.url)
    );
    let mut fleet = fleet::idle(binary, &provider.url, &settings)?;
    fleet.add("gateway")?;
    let ledger = fleet.add("ledger")?.admin.clone();
    fleet.set("LEDGER__URL", &ledger);
    let mut bench = Bench { fleet, calls, sessions: 0.. };

    let (one, four) = (bench.rate(1).await?, bench.rate(4).await?);
    let share = four / (4.0 * one);
    println!(
        "One worker: {one:.1} jobs a second. Four: {four:.1}, {:.1}% of four times one: {}",
        share * 100.0,
        verdict(share >= 0.9)
    );
    bench.fairness().await
}

impl Bench {
    /// From the first call of the model to the end of the last job, for a backlog of jobs.
    async fn rate(&mut self, workers: usize) -> anyhow::Result<f64> {
        let jobs = JOBS_PER_WORKER * workers;
        self.compact(TENANTS[0], jobs).await?;
        for _ in 0..workers {
            self.fleet.add("extractor")?;
        }
        // Asking sooner would take CPU from the workers.
        eventually("the calls", async || (self.calls().len() >= jobs).then_some(())).await?;
        let merged = async || {
            let counts = stream::iter(&self.fleet.services[2..])
                .then(|worker| worker.count("jobs", "merged"));
            (counts.collect::<Vec<_>>().await.iter().sum::<u64>() == jobs as u64).then(Instant::now)
        };
        let ended = eventually("the jobs", merged).await?;
        self.fleet.services.truncate(2);
        let calls = std::mem::take(&mut *self.calls());
        ensure!(calls.len() == jobs, "{jobs} jobs made {} calls", calls.len());
        Ok(jobs as f64 / (ended - calls[0].0).as_secs_f64())
    }

    async fn fairness(&mut self) -> anyhow::Result<()> {
        self.compact(TENANTS[0], FLOOD).await?;
        self.fleet.add("extractor")?;
        let mut waits = Vec::new();
        for nth in 0..QUIET_JOBS {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(100..500))).await;
            let sent = Instant::now();
            self.compact(TENANTS[1], 1).await?;
            let called = async || {
                self.calls().iter().filter(|(_, is_quiet)| *is_quiet).nth(nth).map(|(at, _)| *at)
            };
            waits.push(eventually("the quiet tenant's call", called).await? - sent);
        }
        let waiting = FLOOD + QUIET_JOBS - self.calls().len();
        let first = self.calls().first().context("the model was not called")?.0;
        eventually("the flood", async || (self.calls().len() == FLOOD + QUIET_JOBS).then_some(()))
            .await?;
        println!(
            "One worker took {:.0} s over a flood of {FLOOD} jobs. Another tenant's {QUIET_JOBS} jobs reached the model after \
             {:.0} ms (median) and {:.0} ms (longest), with {waiting} of the flood still waiting: {}",
            first.elapsed().as_secs_f64(),
            percentile(&waits, 50),
            percentile(&waits, 100),
            verdict(waiting > 0)
        );
        Ok(())
    }

    /// Returns once their jobs are in the queue.
    async fn compact(&mut self, tenant: &str, count: usize) -> anyhow::Result<()> {
        let (gateway, numbers) = (self.fleet.gateway(), self.sessions.by_ref().take(count));
        let stored = gateway.count("publications", "stored").await;
        let compact = async |number: usize| {
            let mut session = Session::new(Agent::ClaudeCode, &number.to_string());
            session.headers.push(("x-carryover-key", fleet::key_of(tenant)));
            session
                .user(&format!("{} We sell in the {tenant}.", story::UNDERSTOOD))
                .assistant("Noted.");
            session.compact(&gateway.url).await
        };
        stream::iter(numbers).map(compact).buffer_unordered(8).try_collect::<Vec<_>>().await?;
        gateway.counts_up_to("publications", "stored", stored + count as u64).await
    }

    fn calls(&self) -> std::sync::MutexGuard<'_, Vec<(Instant, bool)>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
