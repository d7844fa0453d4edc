//! Real agents with hooks, whose user rewinds and forks.

use anyhow::ensure;
use scripted::{Api, story::RULE};

use crate::{
    drivers::{Back, RewindDriver},
    opencode::OpenCode,
    pi::Pi,
    pipe::Home,
    stories::{has_once, long_reply},
    trial::{Model, Programs},
};

const DROPPED: &str = "Always expose the service over gRPC.";
const LATER: &str = "Do not add new dependencies.";
const LAST: &str = "Use UUIDv7 for primary keys.";

pub async fn of(agent: &str, programs: &Programs) -> anyhow::Result<()> {
    println!("\n{agent} with hooks, rewound and forked");
    let model = &Model::start(true).await?;
    let mut home = Home::new(programs, &model.provider.url, None)?;
    home.use_hooks(agent, None)?;
    match agent {
        "pi" => play(model, Pi::open(home, Api::Messages)?).await,
        _ => play(model, OpenCode::open(home, Api::Chat).await?).await,
    }
}

async fn play(model: &Model, mut agent: impl RewindDriver) -> anyhow::Result<()> {
    // What is typed, how the user goes back and to before which prompt, and what is then carried.
    let windows = [
        ("after a rewind", [RULE, DROPPED], Back::Rewind, DROPPED, &[RULE][..]),
        ("in a fork", [LATER, LAST], Back::Fork, LAST, &[RULE, LATER]),
        ("after a rewind past a compaction", [LAST, "Go on."], Back::Rewind, LATER, &[RULE]),
    ];
    for (when, prompts, how, before, carried) in windows {
        for prompt in prompts {
            agent.say(prompt).await?;
        }
        agent.go_back(how, before).await?;
        for _ in 0..4 {
            model.queue([long_reply()]);
            agent.say("How is it going?").await?;
        }
        agent.compact().await?;
        agent.say("Go on.").await?;
        let blocks = model.blocks()?.concat();
        for rule in [DROPPED, LATER, LAST].into_iter().filter(|rule| !carried.contains(rule)) {
            ensure!(!blocks.contains(rule), "{when}: {rule:?} came back:\n{blocks}");
        }
        has_once(&blocks, when, carried)?;
    }
    Ok(())
}
