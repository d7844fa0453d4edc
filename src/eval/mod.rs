//! `carryover eval`: plays labelled conversations through the real services, and scores the last
//! block of each.

mod case;
mod file;
mod report;
mod score;
mod turns;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use capsule::Label;
use config::{Command, Config, Invalid};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use scripted::{Agent, Provider, Reply, Session, block_in};

use self::{case::Case, report::Report, score::Scored, turns::Turn};
use crate::{sandbox::Sandbox, terminal};

const SUMMARY: &str = "<summary>Work is under way.</summary>";
/// On top of the model's timeout, so that every answer is in the block that is scored.
const SLACK: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Options {
    /// One conversation a line, as JSON with `messages`; it may be compressed as .xz, and - is standard input
    file: PathBuf,
    /// Add the model tier, with this route of the configuration; its calls cost what they cost
    #[arg(long, value_name = "NAME")]
    route: Option<Label>,
    /// List each entry that was lost, leaked or forbidden
    #[arg(long)]
    misses: bool,
    /// Print each conversation's last block
    #[arg(long)]
    blocks: bool,
    /// Print everything as JSON, with each conversation and each leg
    #[arg(long, conflicts_with_all = ["misses", "blocks"])]
    json: bool,
}

pub async fn run(config: Config, options: &Options) -> anyhow::Result<()> {
    let config = narrow(config, options.route.as_ref())?;
    let cases = file::read(&options.file).with_context(|| options.file.display().to_string())?;
    let at_once = if config.extractor.enabled { config.extractor.concurrency } else { 1 };
    let provider = Provider::start(async |seen| Reply::text(SUMMARY).to(&seen)).await?;
    // A budget is for the real books, which this never sees.
    let config = Config { budget: Default::default(), ..config };
    let sandbox = Sandbox::start(config, &provider, 0).await?;
    capsule::warm_up();

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} compactions, {eta} left")?;
    let compactions = cases.iter().map(Case::compactions).sum::<usize>();
    let progress = ProgressBar::new(compactions as u64).with_style(style);
    let (started, url) = (Instant::now(), &sandbox.running.url);
    let played = cases.iter().enumerate().map(|(index, case)| play(index, case, url, &progress));
    let scored = stream::iter(played).buffered(at_once as usize).try_collect().await?;
    let elapsed = started.elapsed();
    progress.finish_and_clear();

    let report = Report::new(options.route.clone(), scored, sandbox.settled_legs().await?, elapsed);
    sandbox.stop().await;
    terminal::print(&match options.json {
        true => serde_json::to_string_pretty(&report)? + "\n",
        false => report.text(options.misses, options.blocks),
    })?;
    if report.reached_no_model() {
        bail!("every call of the route failed, so these are the local tier's figures")
    }
    Ok(())
}

/// No route is called unless it is named, whatever `extractor.enabled` says.
fn narrow(mut config: Config, route: Option<&Label>) -> Result<Config, Invalid> {
    config.check(Command::Up)?;
    let extractor = &mut config.extractor;
    let names: Vec<_> = extractor.routes.iter().map(|route| route.name.to_string()).collect();
    extractor.routes.retain(|listed| Some(&listed.name) == route);
    extractor.enabled = route.is_some();
    if let Some(route) = route.filter(|_| extractor.routes.is_empty()) {
        let fix = match names.is_empty() {
            true => "add it to the file that --config names".to_owned(),
            false => format!("give --route one of: {}", names.join(", ")),
        };
        return Err(Invalid::new("extractor.routes", format!("none is named {route}; {fix}")));
    }
    if extractor.routes.iter().any(|route| route.listed_names().next().is_some()) {
        let fix =
            "`eval` keeps a ledger of its own, with no price list; write the route's price out";
        return Err(Invalid::new("extractor.routes", fix));
    }
    config.continuity.barrier.0 = extractor.timeout.0 + SLACK;
    Ok(config)
}

/// Plays one conversation as Claude Code would. A capsule is a function of the compaction
/// request, so the turns between are not sent.
async fn play(
    index: usize,
    case: &Case,
    url: &str,
    progress: &ProgressBar,
) -> anyhow::Result<Scored> {
    let mut session = Session::new(Agent::ClaudeCode, &format!("eval-{index}"));
    let (mut summary, mut times) = (String::new(), Vec::new());
    for turn in &case.turns {
        match turn {
            Turn::User(text) => _ = session.user(text),
            Turn::Assistant(text) => _ = session.assistant(text),
            Turn::Tool { name, input, result } => _ = session.tool(name, input.clone(), result),
            Turn::Compaction => {
                let started = Instant::now();
                summary = session.compact(url).await.with_context(|| case.id.clone())?;
                times.push(started.elapsed());
                progress.inc(1);
            }
        }
    }
    Scored::new(case, block_in(&summary).unwrap_or_default(), times)
        .with_context(|| case.id.clone())
}
