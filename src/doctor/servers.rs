//! The checks of a fleet's servers. One whose URL is missing has been reported as configuration.

use std::{
    error::Error,
    io::{self, ErrorKind},
    iter::successors,
    sync::Arc,
    time::Duration,
};

use axum::http::StatusCode;
use config::{Config, Invalid};
use runtime::{client::Failure, sql};
use store::{Backend, Write};

use super::Check;
use crate::connections;

const TIMEOUT: Duration = Duration::from_secs(12);
const REDIS_RIGHTS: &str =
    "~carryover:* +@hash +@sortedset +@scripting +@transaction +pexpire +scan +info";
const MIN_REDIS: [u32; 2] = [6, 2];
const MIN_NATS: [u32; 2] = [2, 9];
const MIN_NATS_IN_CLUSTER: [u32; 2] = [2, 10];
const MIN_POSTGRES: [u32; 2] = [14, 0];

const NO_SUCH_DATABASE: &str = "3D000";

/// The error is a fault past which nothing can be checked.
pub(super) type Checked = Result<Vec<Check>, Check>;

impl From<Invalid> for Check {
    fn from(invalid: Invalid) -> Self {
        Self::faulty("cannot be used", invalid)
    }
}

pub(super) async fn in_time<T>(
    ask: impl Future<Output = Result<T, impl Into<Failure>>>,
) -> Result<T, Failure> {
    let answer = tokio::time::timeout(TIMEOUT, ask).await;
    answer.map_err(|_| "it did not answer in time")?.map_err(Into::into)
}

/// Whether the server answers, and says that it is in no cluster.
async fn stands_alone(config: &config::Redis) -> bool {
    let alone = store::Redis::new(&config::Redis { cluster: false, ..config.clone() }, TIMEOUT);
    let Ok(alone) = alone else { return false };
    in_time(alone.nodes()).await.is_ok_and(|nodes| nodes.iter().all(|node| !node.is_in_cluster))
}

pub(super) async fn redis(config: &Config) -> Checked {
    if config.redis.url.is_none() {
        return Ok(Vec::new());
    }
    let redis = store::Redis::new(&config.redis, Duration::from_secs(1))?;
    let nodes = match in_time(redis.nodes()).await {
        Ok(nodes) => nodes,
        Err(_) if config.redis.cluster && stands_alone(&config.redis).await => {
            return Err(Check::faulty("it is no cluster", "set redis.cluster = false"));
        }
        Err(why) => return Err(unreached("Redis", why, "redis.url", "rediss://", "redis.ca_file")),
    };
    let oldest = nodes.iter().map(|node| &node.version).min_by_key(|version| numbers(version));
    let mut checks = Vec::from_iter(oldest.map(|oldest| version(oldest, MIN_REDIS)));
    if !config.redis.cluster && nodes.iter().any(|node| node.is_in_cluster) {
        checks.push(Check::faulty("it is a node of a cluster", "set redis.cluster = true"));
    } else {
        // The guard cannot hold, so the script runs and writes nothing.
        let key = "carryover:1:{doctor}";
        let write = [Write::new(key.into(), []).only_if("absent", Some(""))];
        let carries = async { tokio::try_join!(redis.read(key, &["absent"]), redis.write(&write)) };
        let lists = async { tokio::try_join!(redis.count(key), redis.keys(key, None)) };
        if let Err(cause) = in_time(carries).await {
            checks.push(Check::faulty(
                cause,
                format!("use a primary, as a user with `{REDIS_RIGHTS}`"),
            ));
        } else if let Err(cause) = in_time(lists).await {
            let found = format!("branches cannot be listed or erased: {cause}");
            checks.push(Check::doubtful(found, format!("give the user `{REDIS_RIGHTS}`")));
        }
    }
    let fix = "set `maxmemory-policy noeviction`, on every node and in its configuration file";
    checks.push(match nodes.iter().find(|node| node.eviction_policy != "noeviction") {
        None => Check::fine("maxmemory-policy is noeviction"),
        Some(node) if node.eviction_policy.is_empty() => {
            Check::doubtful("it does not tell its maxmemory-policy", fix)
        }
        Some(node) => {
            let found = format!(
                "maxmemory-policy is {}, which evicts live pins and jobs",
                node.eviction_policy
            );
            Check::faulty(found, fix)
        }
    });
    if !nodes.iter().all(|node| node.has_append_only_file) {
        let found = "it keeps no append-only file, so a restart loses recent pins and jobs";
        checks.push(Check::doubtful(found, "set `appendonly yes`, or give it a replica"));
    }
    Ok(checks)
}

pub(super) async fn nats(config: &Config) -> Checked {
    if config.nats.url.is_none() {
        return Ok(Vec::new());
    }
    let server = in_time(queue::Nats::new(&config.nats)?.describe()).await;
    let server =
        server.map_err(|why| unreached("NATS", why, "nats.url", "tls://", "nats.ca_file"))?;
    let (mut checks, wanted) = (vec![version(&server.version, MIN_NATS)], config.nats.replicas);
    if let Some(fault) = &server.jetstream_fault {
        let fix = "start it with `--jetstream`, enable that for this account, and bring up most of any cluster";
        checks.push(Check::faulty(format!("JetStream does not answer: {fault}"), fix));
    }
    if wanted > 1 && !server.is_in_cluster {
        let found = format!("nats.replicas is {wanted}, and it is no cluster");
        checks.push(Check::faulty(found, "set nats.replicas = 1"));
    } else if wanted == 1 && server.is_in_cluster && server.streams.len() < 2 {
        let found = "it is a cluster, and new streams would have one copy";
        checks.push(Check::doubtful(found, "set nats.replicas = 3"));
    }
    if server.is_in_cluster && numbers(&server.version) < MIN_NATS_IN_CLUSTER.to_vec() {
        let found = "in a cluster of this version, a node that was down can stall a tenant's jobs";
        checks.push(Check::doubtful(found, "upgrade it to 2.10 or later"));
    }
    for stream in server.streams {
        let (name, copies) = (&stream.name, stream.replicas);
        let found = format!("{name}: messages {}, replicas {copies}", stream.messages);
        checks.push(if !stream.is_work_queue {
            let found = format!("{name} is not a work queue that discards new messages");
            Check::faulty(found, "once it is empty, delete it; Carryover creates it again")
        } else if server.is_in_cluster && copies < wanted.max(2) as usize {
            Check::doubtful(
                found,
                format!("run `nats stream edit {name} --replicas {}`", wanted.max(3)),
            )
        } else {
            Check::fine(found)
        });
    }
    Ok(checks)
}

pub(super) async fn postgres(config: &Config) -> Checked {
    let Some(url) = &config.ledger.database_url else { return Ok(Vec::new()) };
    let url = connections::postgres_url(url)?;
    let described = match sql::postgres_outage(url).await {
        Some(sql::Error::Database(error)) if error.code().as_deref() == Some(NO_SUCH_DATABASE) => {
            return Err(Check::faulty(error, "create it, owned by the ledger's role"));
        }
        Some(outage) => Err(outage.into()),
        None => in_time(ledger::describe_database(url)).await,
    };
    let (key, tls, authority) = ("ledger.database_url", "sslmode=verify-full", "its sslrootcert");
    let database = described.map_err(|why| unreached("PostgreSQL", why, key, tls, authority))?;
    let mut checks = vec![version(&database.version, MIN_POSTGRES)];
    if database.is_read_only {
        checks.push(Check::faulty("it is read-only", "point ledger.database_url at the primary"));
    } else if !database.may_create {
        let fix = "run `ALTER DATABASE NAME OWNER TO ROLE`, or grant it CREATE on the schema";
        checks.push(Check::faulty("the ledger's role cannot create tables", fix));
    }
    if !database.is_durable {
        let found = "a crash can lose settlements that were acknowledged";
        checks.push(Check::doubtful(found, "set fsync and synchronous_commit to on"));
    }
    Ok(checks)
}

pub(super) async fn ledger(config: &Config) -> Checked {
    let routes = &config.extractor.routes;
    if config.ledger.url.is_none() || routes.is_empty() {
        return Ok(Vec::new());
    }
    let ledger = connections::ledger_client(config)?;
    // A gateway passes on a request for prices, but not this one, and admits no call.
    if let Err(cause) = ledger.windows(i64::MAX).await {
        let fix = match cause.0 {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "set ledger.api_key to a key whose hash is in the ledger's admin.keys with role = \"worker\""
            }
            _ => "start `carryover ledger`, and set ledger.url to its admin listener",
        };
        return Err(Check::faulty(cause, fix));
    }
    let mut checks = vec![Check::fine("it answers the workers")];
    for (_, name) in routes.iter().flat_map(|route| route.listed_names()) {
        if ledger.lists(&name).await.is_ok_and(|is_listed| !is_listed) {
            let fix = "add one with `carryover prices import` or `carryover prices set`";
            checks.push(Check::faulty(format!("no price is in effect for {name}"), fix));
        }
    }
    Ok(checks)
}

fn unreached(server: &str, cause: Failure, key: &str, tls: &str, authority: &str) -> Check {
    let fix = match Obstacle::behind(&*cause) {
        Obstacle::Certificate => format!(
            "name its authority's PEM file in {authority}, and the certificate's host in {key}; \
             if it asks for a client certificate, give it one that it trusts"
        ),
        Obstacle::Credentials => {
            format!("check the credentials in {key}, and what that user may do")
        }
        Obstacle::NoListener => format!("start it, and check the host and port in {key}"),
        Obstacle::Unknown => format!(
            "check the host and port in {key}, the firewall, any client certificate, \
             and that it has {tls} only if the server uses TLS"
        ),
    };
    let cause = cause.to_string();
    let found = cause.strip_prefix(server).map_or(&*cause, |it| it.trim_start_matches([':', ' ']));
    Check::faulty(found, fix)
}

/// What kept a server from answering.
enum Obstacle {
    Certificate,
    Credentials,
    NoListener,
    Unknown,
}

impl Obstacle {
    fn behind(failure: &(dyn Error + 'static)) -> Self {
        let of_one = |error: &(dyn Error + 'static)| {
            // The Redis client gives its causes in an `Arc`.
            let error =
                error.downcast_ref::<Arc<dyn Error + Send + Sync>>().map_or(error, |it| &**it);
            let is_denied = error.downcast_ref().is_some_and(store::Error::is_denied)
                || error.downcast_ref().is_some_and(queue::Error::is_denied)
                || error.downcast_ref().is_some_and(sql::is_denied);
            match error.downcast_ref().map(io::Error::kind) {
                _ if is_denied => Some(Self::Credentials),
                // This is how rustls reports a handshake that either side has refused.
                Some(ErrorKind::InvalidData) => Some(Self::Certificate),
                Some(ErrorKind::ConnectionRefused) => Some(Self::NoListener),
                _ => None,
            }
        };
        successors(Some(failure), |&error| error.source()).find_map(of_one).unwrap_or(Self::Unknown)
    }
}

fn version(number: &str, [major, minor]: [u32; 2]) -> Check {
    let found = format!("version {number}");
    match numbers(number) >= vec![major, minor] {
        true => Check::fine(found),
        false => Check::faulty(found, format!("upgrade it to {major}.{minor} or later")),
    }
}

fn numbers(version: &str) -> Vec<u32> {
    let numbers =
        version.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().unwrap_or(0));
    numbers.chain([0]).take(2).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Verdict;

    #[test]
    fn versions_compare_as_numbers() {
        for (found, is_enough) in
            [("2.10.27", true), ("2.9.0", true), ("2.8.4", false), ("3", true), ("", false)]
        {
            assert_eq!(version(found, MIN_NATS).verdict == Verdict::Fine, is_enough, "{found}");
        }
    }
}
