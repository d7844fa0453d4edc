//! `carryover doctor`: checks a configuration and what it points at, and says how to fix each fault.
//! It changes nothing, and calls no model.

mod servers;

use std::{collections::BTreeMap, fmt::Display};

use clap::ValueEnum;
use config::{BaseUrl, Command, Config};
use extractor::Worker;
use futures_util::future::join_all;
use gateway::Gateway;
use runtime::{client, server::allow_many_files, sql};

use crate::{MIN_SECRET_BYTES, data_dir::DataDir, terminal};

/// Two for each of 5,000 streams, and some to spare.
const MIN_FILES: u64 = 10_240;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Service {
    Up,
    Gateway,
    Extractor,
    Ledger,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} of the checks failed")]
struct Failed(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Fine,
    /// It works, with a risk.
    Doubtful,
    Faulty,
}

struct Check {
    verdict: Verdict,
    subject: String,
    found: String,
    fix: String,
}

impl Check {
    fn fine(subject: &str, found: impl Display) -> Self {
        Self::new(Verdict::Fine, subject, found, "")
    }

    fn doubtful(subject: &str, found: impl Display, fix: &str) -> Self {
        Self::new(Verdict::Doubtful, subject, found, fix)
    }

    fn faulty(subject: &str, found: impl Display, fix: &str) -> Self {
        Self::new(Verdict::Faulty, subject, found, fix)
    }

    fn new(verdict: Verdict, subject: &str, found: impl Display, fix: &str) -> Self {
        Self { verdict, subject: subject.into(), found: found.to_string(), fix: fix.into() }
    }
}

pub async fn run(config: Config, service: Option<Service>) -> anyhow::Result<()> {
    let commands = match service {
        Some(Service::Up) => vec![Command::Up],
        Some(Service::Gateway) => vec![Command::Gateway],
        Some(Service::Extractor) => vec![Command::Extractor],
        Some(Service::Ledger) => vec![Command::Ledger],
        None => commands_for(&config),
    };
    let is_any = |wanted: &[Command]| commands.iter().any(|command| wanted.contains(command));
    let (proxies, extracts) = (is_any(&[Command::Up, Command::Gateway]), config.extractor.enabled);
    let mut checks: Vec<_> =
        commands.iter().map(|command| configuration(&config, *command)).collect();
    if proxies {
        checks.extend(gateway_host(&config, is_any(&[Command::Up])).await);
    }
    let works = extracts && is_any(&[Command::Extractor]);
    let queues = is_any(&[Command::Ledger]) || works || (extracts && is_any(&[Command::Gateway]));
    let (redis, nats, postgres, ledger, hosts) = tokio::join!(
        when(is_any(&[Command::Gateway]) || works, servers::redis(&config)),
        when(queues, servers::nats(&config)),
        when(is_any(&[Command::Ledger]), servers::postgres(&config)),
        when(works, servers::ledger(&config)),
        hosts(&config, proxies, extracts && is_any(&[Command::Up, Command::Extractor])),
    );
    checks.extend([redis, nats, postgres, ledger, hosts].into_iter().flatten());
    print(&checks)?;
    match checks.iter().filter(|check| check.verdict == Verdict::Faulty).count() {
        0 => Ok(()),
        faults => Err(Failed(faults).into()),
    }
}

/// The services that this configuration seems to be for.
fn commands_for(config: &Config) -> Vec<Command> {
    let has_books = config.ledger.database_url.is_some();
    if config.nats.url.is_none() && config.redis.url.is_none() && !has_books {
        return vec![Command::Up];
    }
    let extracts = config.extractor.enabled;
    let wanted = [
        (Command::Gateway, true),
        (Command::Extractor, extracts),
        (Command::Ledger, extracts || has_books),
    ];
    wanted.into_iter().filter_map(|(command, is_wanted)| is_wanted.then_some(command)).collect()
}

async fn when(is_needed: bool, checks: impl Future<Output = Vec<Check>>) -> Vec<Check> {
    if is_needed { checks.await } else { Vec::new() }
}

fn configuration(config: &Config, command: Command) -> Check {
    let checked = config.clone().checked_for(command).and_then(|config| {
        if matches!(command, Command::Up | Command::Gateway) {
            Gateway::check(&config)?;
        }
        if matches!(command, Command::Up | Command::Extractor) && config.extractor.enabled {
            Worker::check(&config)?;
        }
        Ok(config)
    });
    let name = command.name();
    match checked {
        Err(invalid) => Check::faulty(
            "configuration",
            format!("`{name}` would not start"),
            &invalid.to_string(),
        ),
        Ok(config) if matches!(command, Command::Up | Command::Gateway) && !config.carries() => {
            let found = format!("`{name}` would be a plain proxy");
            Check::doubtful("configuration", found, "set continuity.enabled = true")
        }
        Ok(config)
            if matches!(command, Command::Up | Command::Gateway)
                && let Some((tenant, fix)) = config.managed_in_vain() =>
        {
            let found = format!("managed compaction is on for {tenant}, but could not run");
            Check::doubtful("configuration", found, fix)
        }
        Ok(_) => Check::fine("configuration", format!("complete for `{name}`")),
    }
}

async fn gateway_host(config: &Config, is_embedded: bool) -> Vec<Check> {
    let mut checks = Vec::new();
    if config.secret.as_ref().is_some_and(|secret| secret.reveal().len() < MIN_SECRET_BYTES) {
        let fix = "set it to the output of `openssl rand -hex 32`, and move the old one to previous_secrets";
        checks.push(Check::doubtful("secret", "short enough to guess", fix));
    }
    if is_embedded {
        checks.push(data_dir(config));
        checks.extend(database(config).await);
    } else if let Some(files) = allow_many_files().filter(|files| *files < MIN_FILES) {
        let found = format!("{files} allow only {} streams", files / 2);
        checks.push(Check::doubtful(
            "open files",
            found,
            "raise the hard limit, as with `ulimit -Hn` or LimitNOFILE",
        ));
    }
    checks
}

fn data_dir(config: &Config) -> Check {
    let fix = "set data_dir to a folder that this user can write in";
    let Ok(DataDir(folder)) = DataDir::locate(config) else {
        return Check::faulty("data_dir", "there is no home folder to put it in", fix);
    };
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Check::fine("data_dir", folder.display()),
        Err(error) => Check::faulty("data_dir", format!("{}: {error}", folder.display()), fix),
    }
}

async fn database(config: &Config) -> Option<Check> {
    let file = DataDir::locate(config).ok().map(|it| it.database()).filter(|file| file.exists())?;
    Some(match sql::is_sound(&file).await {
        Ok(true) => Check::fine("database", file.display()),
        Ok(false) => Check::faulty(
            "database",
            format!("{} is damaged", file.display()),
            terminal::IF_DAMAGED,
        ),
        Err(error) => Check::faulty("database", error, "let this user read and write the file"),
    })
}

/// Connects to each, and sends nothing.
async fn hosts(config: &Config, proxies: bool, extracts: bool) -> Vec<Check> {
    let own = config.tenants.iter().flat_map(|tenant| &tenant.upstreams);
    let upstreams = config.upstreams.iter().chain(own).filter(|_| proxies);
    let upstreams = upstreams
        .map(|(name, upstream)| (format!("upstream {name}"), &upstream.url, Verdict::Doubtful));
    let routes = config.extractor.routes.iter().filter(|_| extracts);
    let routes =
        routes.map(|route| (format!("route {}", route.name), &route.base_url, Verdict::Faulty));
    let collector =
        config.telemetry.otlp_endpoint.iter().map(|url| ("OTLP".into(), url, Verdict::Doubtful));
    let hosts: BTreeMap<_, _> = upstreams
        .chain(routes)
        .chain(collector)
        .map(|(subject, url, verdict)| ((subject, url.origin()), (url, verdict)))
        .collect();
    join_all(hosts.into_iter().map(|((subject, _), (url, verdict))| reach(subject, url, verdict)))
        .await
}

async fn reach(subject: String, url: &BaseUrl, if_not: Verdict) -> Check {
    let origin = url.origin();
    let mut is_untrusted = false;
    let connect = async {
        let connected = client::connect(url.join("/").ok_or("the URL is too long")?).await;
        is_untrusted = connected.as_ref().is_err_and(|error| client::is_untrusted(&**error));
        connected.map(drop).map_err(|error| client::cause(&*error))
    };
    match servers::in_time(connect).await {
        Ok(()) => Check::fine(&subject, format!("{origin} takes connections")),
        Err(cause) => {
            let fix = match is_untrusted {
                true => {
                    "name its authority's PEM file in SSL_CERT_FILE, or correct the host's name"
                }
                false => {
                    "if it is in use, check its URL, and that DNS and the firewall let this host reach it"
                }
            };
            Check::new(if_not, &subject, format!("{origin}: {cause}"), fix)
        }
    }
}

fn print(checks: &[Check]) -> anyhow::Result<()> {
    let width = checks.iter().map(|check| check.subject.chars().count()).max().unwrap_or(0);
    let line = |Check { verdict, subject, found, fix }: &Check| {
        let fix = format!("      {:width$}  fix: {fix}\n", "");
        match verdict {
            Verdict::Fine => format!("ok    {subject:width$}  {found}\n"),
            Verdict::Doubtful => format!("warn  {subject:width$}  {found}\n{fix}"),
            Verdict::Faulty => format!("FAIL  {subject:width$}  {found}\n{fix}"),
        }
    };
    terminal::print(&checks.iter().map(line).collect::<String>())
}
