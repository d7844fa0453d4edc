//! Measures the ledger against PostgreSQL's own tools, on one server with its default settings.

mod admissions;
mod legs;

use std::{
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use axum::http::Request;
use chrono::{DateTime, Datelike, Months, NaiveTime, Utc};
use contracts::LegRecord;
use futures_util::{StreamExt, TryStreamExt, stream};
use queue::Queue;
use rig::{Deployment, Postgres, Server};
use scripted::send;
use serde_json::{Value, json};

const POSTED_AT_ONCE: u64 = 1000;
/// pgbench and admissions each get their best of these.
const CLIENTS: [usize; 4] = [1, 4, 8, 32];
const ROUNDS: usize = 5;
const BARE_GROUP_BY: &str =
    "SELECT model, count(*), sum(CAST(cost AS NUMERIC)) FROM legs GROUP BY model";

struct Bench {
    postgres: Postgres,
    nats: Server,
    fleet: Deployment,
    legs: u64,
    month_start: DateTime<Utc>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let binary = arguments.next().context("usage: bench-ledger CARRYOVER [LEGS]")?;
    let legs = arguments.next().map_or(Ok(1_000_000), |count| count.parse())?;
    let (postgres, nats) = (Postgres::start("")?, Server::nats()?);
    let fleet = start_ledger(&binary, &nats, &postgres.database("ledger")?)?;
    let last_month = Utc::now().date_naive().with_day(1).context("no first day")? - Months::new(1);
    let mut bench = Bench {
        postgres,
        nats,
        fleet,
        legs,
        month_start: last_month.and_time(NaiveTime::MIN).and_utc(),
    };
    bench.fill().await?;
    bench.reports()?;
    bench.verify()?;
    bench.exports().await?;
    let transactions = bench.pgbench()?;
    let records = bench.admissions(transactions).await?;
    bench.settlement(&records, transactions).await?;
    let other_nats = Server::nats()?;
    let elsewhere = start_ledger(&binary, &other_nats, &bench.copy_books()?)?;
    bench.neighbours(&elsewhere).await?;
    rig::run(bench.fleet.command("ledger").arg("verify"))?;
    Ok(())
}

fn start_ledger(binary: &str, nats: &Server, database_url: &str) -> anyhow::Result<Deployment> {
    let mut fleet = Deployment::idle(Path::new(binary), legs::CONFIG)?;
    fleet.set("NATS__URL", &nats.url);
    fleet.set("LEDGER__DATABASE_URL", database_url);
    fleet.add("ledger")?;
    Ok(fleet)
}

fn timed<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(Duration, T)> {
    let started = Instant::now();
    work().map(|result| (started.elapsed(), result))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

async fn post(ledger: &Deployment, path: &str, body: String) -> anyhow::Result<Value> {
    let head = Request::post(format!("{}{path}", ledger.ledger().admin));
    let reply = send((head.header("content-type", "application/json"), body)).await?;
    ensure!(reply.status.is_success(), "{:?}", reply.body);
    Ok(reply.json())
}

fn peak_mb(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.split("VmHWM:").nth(1)?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? * 1024 / 1_000_000)
}

impl Bench {
    fn month(&self) -> String {
        self.month_start.format("%Y-%m").to_string()
    }

    fn sql(&self, statement: &str) -> anyhow::Result<String> {
        self.postgres.run("psql", &["-XAtc", statement, "ledger"])
    }

    async fn fill(&self) -> anyhow::Result<()> {
        let batch = |first: u64| {
            let numbers = first..self.legs.min(first + POSTED_AT_ONCE);
            let legs = numbers.map(|number| legs::posted(number, self.legs, self.month_start));
            post(&self.fleet, "/v1/legs", legs.collect::<Value>().to_string())
        };
        let (firsts, started) = ((0..self.legs).step_by(POSTED_AT_ONCE as usize), Instant::now());
        stream::iter(firsts)
            .map(batch)
            .buffer_unordered(2)
            .map_ok(drop)
            .try_collect::<()>()
            .await?;
        let rate = self.legs as f64 / started.elapsed().as_secs_f64();
        println!("POST /v1/legs: {} legs, {rate:.0} a second", self.legs);
        self.sql("VACUUM ANALYZE").and_then(|_| self.sql("CHECKPOINT")).map(drop)
    }

    /// Both sides are whole commands, and take turns.
    fn reports(&self) -> anyhow::Result<()> {
        for by in ["tenant", "model", "day", "tenant,principal,model"] {
            let (mut bare, mut ours) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                bare.push(timed(|| self.sql(BARE_GROUP_BY))?.0);
                let options = ["--month", &self.month(), "--by", by, "--format", "json"];
                let (took, report) =
                    timed(|| rig::run(self.fleet.command("report").args(options)))?;
                let total = &serde_json::from_str::<Value>(&report)?["total"];
                ensure!(total["cost"] == json!(legs::cost(self.legs)), "a wrong total: {total}");
                ours.push(took);
            }
            let [bare, ours] = [bare, ours].map(median);
            println!(
                "report by {by}: {ours:.2?}, a bare GROUP BY {bare:.2?}, ratio {:.2}",
                ours.div_duration_f64(bare)
            );
        }
        Ok(())
    }

    fn verify(&self) -> anyhow::Result<()> {
        let (mut bare, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            bare.push(timed(|| self.sql(BARE_GROUP_BY))?.0);
            ours.push(timed(|| rig::run(self.fleet.command("ledger").arg("verify")))?.0);
        }
        let [bare, ours] = [bare, ours].map(median);
        println!(
            "verify: {ours:.1?}, a bare GROUP BY {bare:.2?}, ratio {:.1}",
            ours.div_duration_f64(bare)
        );
        Ok(())
    }

    async fn exports(&mut self) -> anyhow::Result<()> {
        self.restart()?;
        for form in ["journal", "focus"] {
            let mut command = self.fleet.command("export");
            let mut export =
                command.args([form, "--month", &self.month()]).stdout(Stdio::null()).spawn()?;
            let (started, mut peak) = (Instant::now(), 0);
            while export.try_wait()?.is_none() {
                peak = peak_mb(export.id()).unwrap_or(peak);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            ensure!(export.wait()?.success(), "the export failed");
            let (took, ledger) = (started.elapsed(), self.fleet.ledger());
            let url = format!("{}/v1/exports/{form}?month={}", ledger.admin, self.month());
            let size = [
                "--fail",
                "--silent",
                "--noproxy",
                "*",
                "--output",
                "/dev/null",
                "--write-out",
                "%{size_download}",
            ];
            let mb = rig::run(std::process::Command::new("curl").args(size).arg(url))?
                .parse::<u64>()?
                / 1_000_000;
            let served = peak_mb(ledger.process.id()).context("no /proc")?;
            println!(
                "export {form}: {mb} MB in {took:.1?}; peak memory {peak} MB as a command, {served} MB as a server"
            );
        }
        Ok(())
    }

    fn restart(&mut self) -> anyhow::Result<()> {
        self.fleet.services.clear();
        self.fleet.add("ledger").map(drop)
    }

    /// Returns the copy's URL. Writing to empty books would be far less work for the disk.
    fn copy_books(&mut self) -> anyhow::Result<String> {
        self.fleet.services.clear();
        self.postgres
            .run("createdb", &["--template", "ledger", "--strategy", "file_copy", "copy"])?;
        self.restart().map(|()| self.postgres.url("copy"))
    }

    /// The records wait in NATS, and the clock runs from the ledger's start to its last commit.
    async fn settlement(&mut self, records: &[LegRecord], transactions: f64) -> anyhow::Result<()> {
        let count = records.len() as u64;
        self.fleet.services.clear();
        let queue = Queue::new(queue::Nats::new(&rig::nats_at(&self.nats.url))?);
        let published = stream::iter(records).map(|record| queue.publish_record(record));
        published.buffer_unordered(8).try_collect::<()>().await?;
        self.sql("CHECKPOINT")?;
        let started = Instant::now();
        self.restart()?;
        self.fleet.ledger().counts_up_to("settlements", "settled", count).await?;
        let settled = count as f64 / started.elapsed().as_secs_f64();
        println!(
            "settlement: {count} legs, {settled:.0} a second, ratio {:.2}",
            settled / transactions
        );
        Ok(())
    }

    /// Its best rate.
    fn pgbench(&self) -> anyhow::Result<f64> {
        self.postgres.database("pgbench")?;
        self.postgres.run("pgbench", &["--initialize", "--scale", "32", "--quiet", "pgbench"])?;
        let mut best = 0.0;
        for clients in CLIENTS.map(|count| count.to_string()) {
            self.sql("CHECKPOINT")?;
            let said = self.postgres.run(
                "pgbench",
                &["--client", &clients, "--jobs", "2", "--time", "10", "pgbench"],
            )?;
            let rate: f64 = said
                .split("tps = ")
                .nth(1)
                .and_then(|rest| rest.split(' ').next())
                .context("no rate")?
                .parse()?;
            println!("pgbench with {clients} clients: {rate:.0} transactions a second");
            best = rate.max(best);
        }
        Ok(best)
    }
}
