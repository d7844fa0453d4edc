//! Lists branches through the API of a store that holds few, and of one that holds many.

use std::{
    collections::HashSet,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use axum::http::Request;
use capsule::{Boundary, Budget, Capsule, Digest, Event, Hex, Owner, Redactor, Source};
use futures_util::{StreamExt, TryStreamExt, stream};
use rig::{Deployment, Kind, Provider};
use scripted::{send, story};
use serde_json::Value;
use store::Store;

const FEW: usize = 1000;
const TENANTS: usize = 10;
const PRINCIPALS: usize = 20;
const ROUNDS: usize = 101;
const RETENTION: Duration = Duration::from_hours(24);

type Route = fn(&Filled) -> String;

struct Filled {
    deployment: Deployment,
    /// That of the page before the last.
    deepest: String,
    newest: String,
}

pub async fn run(carryover: &Path, many: usize) -> anyhow::Result<()> {
    let provider = Provider::start(story::provide).await?;
    println!(
        "| Store | Request | {FEW} branches | {many} branches | Ratio |\n|---|---|---|---|---|"
    );
    for (name, kind) in [("SQLite", Kind::Embedded), ("Redis", Kind::Fleet)] {
        let mut sizes = Vec::new();
        for count in [FEW, many] {
            sizes.push(fill(Deployment::start(kind, carryover, &provider, "")?, count).await?);
        }
        let requests: [(&str, Route); 5] = [
            ("The first page of 50", |_| "branches".into()),
            ("The last page", |filled| format!("branches?cursor={}", filled.deepest)),
            ("One tenant's first page", |_| "branches?tenant=t3".into()),
            ("One branch", |filled| format!("branches/{}", filled.newest)),
            ("One branch, by the start of its id", |filled| {
                format!("branches/{:.10}", filled.newest)
            }),
        ];
        for (what, path) in requests {
            // In turns, so that a slow moment of the machine meets both.
            let mut times = [Vec::new(), Vec::new()];
            for (filled, size) in sizes.iter().zip(0..).cycle().take(ROUNDS * 2) {
                let started = Instant::now();
                get(&filled.deployment, &path(filled)).await?;
                times[size].push(started.elapsed());
            }
            let [few, many] =
                times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e3);
            println!("| {name} | {what} | {few:.1} ms | {many:.1} ms | {:.1} |", many / few);
        }
        let mut times = Vec::new();
        for Filled { deployment, .. } in &sizes {
            let (started, mut erase) = (Instant::now(), deployment.command("erase"));
            rig::run(erase.args(["--tenant", "t3", "--yes"]))?;
            times.push(started.elapsed().as_secs_f64());
            ensure!(
                get(deployment, "lifetime?tenant=t3").await?["branches"] == 0,
                "a branch outlived its erasure"
            );
        }
        println!(
            "| {name} | Erasing a tenth of them | {:.1} s | {:.1} s | {:.1} |",
            times[0],
            times[1],
            times[1] / times[0]
        );
    }
    Ok(())
}

async fn get(deployment: &Deployment, path: &str) -> anyhow::Result<Value> {
    let reply =
        send((Request::get(format!("{}/v1/{path}", deployment.gateway().admin)), ())).await?;
    ensure!(reply.status.is_success(), "{path}: {}", reply.json());
    Ok(reply.json())
}

/// Commits a compaction on each of `count` branches, and checks that a walk meets each once.
async fn fill(deployment: Deployment, count: usize) -> anyhow::Result<Filled> {
    let store = &open(&deployment).await?;
    let source = &Source::new(
        0,
        vec![Event::Human([story::RULE, story::OLD_PORT].join(" "))],
        &Redactor::default(),
    );
    let commit = async |index: usize| {
        let (tenant, principal) =
            (format!("t{}", index % TENANTS), format!("p{}", index / TENANTS % PRINCIPALS));
        let owner = Owner { tenant: tenant.parse()?, principal: principal.parse()? };
        let boundary = Boundary::new(owner.bind(&[index.to_string()]), None, Digest(Hex([0; 32])));
        let capsule = Capsule::open(boundary, None, source, Budget::of(2500));
        store
            .create(&owner, &capsule, None, &lineage::Event::compacted(boundary.fingerprint, None))
            .await?;
        anyhow::Ok(())
    };
    stream::iter(0..count).map(commit).buffer_unordered(8).try_collect::<()>().await?;

    let (mut ids, mut deepest) = (Vec::new(), String::new());
    let mut page = get(&deployment, "branches").await?;
    loop {
        ids.extend(
            page["data"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|one| one["id"].as_str().map(str::to_owned)),
        );
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        deepest = cursor.into();
        page = get(&deployment, &format!("branches?cursor={deepest}")).await?;
    }
    ensure!(
        ids.len() == count && ids.iter().collect::<HashSet<_>>().len() == count,
        "a walk met {} of {count}",
        ids.len()
    );
    Ok(Filled { deployment, deepest, newest: ids.into_iter().next().context("no branch")? })
}

pub(crate) async fn open(deployment: &Deployment) -> anyhow::Result<Store> {
    if let Some(redis) = &deployment.redis {
        return Ok(Store::new(store::Redis::new(&rig::redis_at(&redis.url), RETENTION)?));
    }
    let pool = runtime::sql::sqlite(&deployment.data_dir().join("carryover.db")).await?;
    // Only the filling goes without waiting for the disk.
    sqlx::query("PRAGMA synchronous = OFF").execute(&pool).await?;
    Ok(Store::new(store::Sqlite::open(pool, RETENTION).await?))
}
