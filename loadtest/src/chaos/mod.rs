//! Keeps sessions going through a fleet while its parts are killed, paused and restarted.
//!
//! `agents` and `provider` each write down what they saw, `faults` what it did, and `audit` compares
//! those with the ledger's database. None of them shares code with the services. The seed fixes the
//! faults, their order and their lengths; what each one meets depends on timing.

mod agents;
mod audit;
mod balancer;
mod chat;
mod cluster;
mod faults;
mod front;
mod hooks;
mod provider;
mod story;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering::Relaxed},
    time::Duration,
};

pub use audit::Audit;
use tokio::task::JoinSet;

use self::{agents::Agents, cluster::Cluster, faults::Schedule, provider::Model};

const BARRIER: Duration = Duration::from_secs(1);

pub struct Plan {
    pub seed: u64,
    /// The run goes on until it has had at least this many of both.
    pub faults: usize,
    pub compactions: usize,
    pub agents: usize,
    /// What a request may take besides the barrier, on a machine that the whole fleet shares.
    /// With `None`, no request is timed.
    pub allowance: Option<Duration>,
}

pub async fn run(binary: &Path, plan: &Plan) -> anyhow::Result<Audit> {
    let model = Model::start(plan.seed).await?;
    let mut cluster = Cluster::start(binary, &model.provider.url).await?;
    let (front, seed) = (cluster.front(), plan.seed);
    let shared = Arc::new(Agents { binary: binary.into(), front, seed, compactions: 0.into() });
    let Agents { front, compactions, .. } = &*shared;
    let agents: JoinSet<_> = (0..plan.agents).map(|number| shared.clone().work(number)).collect();
    let (mut schedule, mut faults) = (Schedule::new(plan.seed), Vec::new());
    while faults.len() < plan.faults || compactions.load(Relaxed) < plan.compactions {
        faults.extend(schedule.next(&mut cluster, front, plan.faults).await?);
        model.forget_bodies();
        if plan.allowance.is_some() {
            eprint!("\r{} faults, {} compactions", faults.len(), compactions.load(Relaxed));
        }
    }
    front.close();
    let mut sessions = Vec::new();
    for stories in agents.join_all().await {
        sessions.extend(stories?);
    }
    cluster.settle().await?;
    audit::audit(&audit::Evidence { plan, sessions, faults, seen: model.log(), cluster: &cluster })
        .await
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
