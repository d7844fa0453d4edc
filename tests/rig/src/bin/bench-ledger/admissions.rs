//! Measures admissions: their rate across many tenants, and one tenant's time beside a busy one.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use anyhow::ensure;
use chrono::Utc;
use contracts::LegRecord;
use futures_util::future::try_join_all;
use rig::Deployment;
use serde_json::{Value, json};

use crate::{Bench, CLIENTS, POSTED_AT_ONCE, legs, median, post};

/// As long as each of pgbench's runs.
const RUN: Duration = Duration::from_secs(10);
const BUSY_CLIENTS: usize = 32;
const QUIET_PAUSE: Duration = Duration::from_millis(10);
/// Above the number of any leg that fills the month.
static NEXT: AtomicU64 = AtomicU64::new(1 << 40);

/// Has a new leg admitted, for `tenant` or else for the next of them all.
async fn admit(ledger: &Deployment, tenant: Option<&str>) -> anyhow::Result<u64> {
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let answer = post(ledger, "/v1/admissions", legs::admission(number, tenant)).await?;
    ensure!(answer["decision"] == "admitted", "{answer}");
    Ok(number)
}

/// What `clients` get done by `end`, each asking again as soon as it is answered.
async fn flood<T>(
    clients: usize,
    end: Instant,
    ask: impl AsyncFn() -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let client = async |_| {
        let mut done = Vec::new();
        while Instant::now() < end {
            done.push(ask().await?);
        }
        anyhow::Ok(done)
    };
    Ok(try_join_all((0..clients).map(client)).await?.into_iter().flatten().collect())
}

impl Bench {
    /// Returns the records that settle them.
    pub async fn admissions(&self, transactions: f64) -> anyhow::Result<Vec<LegRecord>> {
        let (mut admitted, mut best) = (Vec::new(), 0.0);
        for clients in CLIENTS {
            self.sql("CHECKPOINT")?;
            let started = Instant::now();
            let some =
                flood(clients, started + RUN, async || admit(&self.fleet, None).await).await?;
            let rate = some.len() as f64 / started.elapsed().as_secs_f64();
            println!("admissions with {clients} clients: {rate:.0} a second");
            best = rate.max(best);
            admitted.extend(some);
        }
        println!(
            "admissions: {best:.0} a second, pgbench {transactions:.0}, ratio {:.2}",
            best / transactions
        );
        Ok(admitted.into_iter().map(legs::record).collect::<Result<_, _>>()?)
    }

    /// A busy tenant takes the machine's cores wherever it books. So its load `elsewhere`, on another
    /// ledger with a copy of the books on the same server, shows what sharing the books adds to that.
    pub async fn neighbours(&self, elsewhere: &Deployment) -> anyhow::Result<()> {
        let mut figures = Vec::new();
        for (name, busy) in
            [("alone", None), ("elsewhere", Some(elsewhere)), ("here", Some(&self.fleet))]
        {
            self.sql("CHECKPOINT")?;
            let end = Instant::now() + 2 * RUN;
            let quiet = flood(1, end, async || {
                tokio::time::sleep(QUIET_PAUSE).await;
                let started = Instant::now();
                admit(&self.fleet, Some("quiet")).await.map(|_| started.elapsed())
            });
            let (mut times, ()) = tokio::try_join!(quiet, keep_busy(busy, end))?;
            times.sort();
            let (worst, usual) = (times[times.len() * 99 / 100], median(times));
            println!(
                "a quiet tenant's admission, busy tenant {name}: median {usual:.1?}, 99th percentile {worst:.1?}"
            );
            figures.push([usual, worst]);
        }
        let [usual, worst] = [0, 1].map(|at| figures[2][at].div_duration_f64(figures[1][at]));
        println!(
            "a busy tenant here against elsewhere: ratio {usual:.2}, and {worst:.2} at the 99th percentile"
        );
        Ok(())
    }
}

/// One tenant floods a ledger with admissions, and with lists of whole legs.
async fn keep_busy(ledger: Option<&Deployment>, end: Instant) -> anyhow::Result<()> {
    let Some(ledger) = ledger else { return Ok(()) };
    let lists = flood(2, end, async || {
        let first = NEXT.fetch_add(POSTED_AT_ONCE, Ordering::Relaxed);
        let leg = |number| {
            let mut leg = legs::leg(number);
            (leg["tenant"], leg["started_at"]) = (json!("busy"), json!(Utc::now()));
            leg
        };
        // Making a list here would hold up the quiet tenant's clock.
        let list = move || (first..first + POSTED_AT_ONCE).map(leg).collect::<Value>().to_string();
        post(ledger, "/v1/legs", tokio::task::spawn_blocking(list).await?).await.map(drop)
    });
    let admissions = flood(BUSY_CLIENTS, end, async || admit(ledger, Some("busy")).await);
    tokio::try_join!(lists, admissions).map(drop)
}
