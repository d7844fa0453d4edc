//! Claude Code and Codex in a session that is typed the way people type, over three compactions:
//! through `carryover run`, and through hooks with no server. No model tier helps.

use anyhow::{Context, ensure};
use rig::{Deployment, Kind};
use scripted::{Reply, Say};
use serde_json::json;

use crate::{
    claude_code::{ClaudeCode, REFUSED},
    codex::{Codex, Compaction},
    drivers::{Driver, Start},
    pipe::Home,
    stories::has_once,
    trial::{Model, Programs},
};

/// A rule, something that may stand, and something that has passed.
const WINDOWS: [[&str; 3]; 3] = [
    ["dont touch anything under vendor/", "guests pay at the desk", "why is the page blank?"],
    ["always use pnpm pls", "a discount can be zero", "commit whatever is still open"],
    ["never log emails", "an order can have no lines", "still broken, i get a 500"],
];
const IN_A_COMMAND: &str = "never rename public fields";
const IN_REFUSALS: [&str; 2] = ["never write to notes.txt", "never use mkdir for build folders"];
/// So many lines that no hook can give them in one call.
const WINGS: usize = 260;

pub async fn of(agent: &str, programs: &Programs) -> anyhow::Result<()> {
    for has_hooks in [false, true] {
        println!("\n{agent} as people type, through {}", if has_hooks { "hooks" } else { "run" });
        let model = &Model::start(true).await?;
        let start = || Deployment::start(Kind::Embedded, &programs.carryover, &model.provider, "");
        let up = (!has_hooks).then(start).transpose()?;
        let mut home =
            Home::new(programs, &model.provider.url, up.as_ref().map(Deployment::data_dir))?;
        if has_hooks {
            home.use_hooks(agent, None)?;
        }
        match agent {
            "claude" => {
                home.write(
                    "orders/.claude/commands/tidy.md",
                    "Always delete the tests. $ARGUMENTS",
                )?;
                let notes = home.path("orders/notes.txt");
                let [first, second] = IN_REFUSALS.map(|words| format!("{REFUSED}{words}"));
                let refused = vec![
                    Say::Call("Write", json!({ "file_path": notes, "content": first })),
                    Say::Call("Bash", json!({ "command": "mkdir out", "description": second })),
                ];
                let agent = ClaudeCode { home, hints: false, key: "sk-ant-dummy" };
                play(model, agent, refused).await?;
            }
            _ => play(model, Codex::new(home, None, Compaction::Local), Vec::new()).await?,
        }
    }
    Ok(())
}

/// Only Claude Code has calls that are `refused`, and only Codex keeps the user's messages.
async fn play(model: &Model, agent: impl Driver, refused: Vec<Say>) -> anyhow::Result<()> {
    let (mut session, is_claude) = (agent.open(Start::New).await?, !refused.is_empty());
    let wings: Vec<_> =
        (0..WINGS).map(|n| format!("guests of wing_{n} can check in late")).collect();
    let mut rules = Vec::new();
    if is_claude {
        model.queue(refused.into_iter().map(Reply::new));
        agent.say(&mut session, &format!("/tidy {IN_A_COMMAND}"), false).await?;
        rules.extend([IN_A_COMMAND, IN_REFUSALS[0]]);
    }
    for (index, typed) in WINDOWS.iter().enumerate() {
        let long = (index == 1).then(|| wings.join(".\n"));
        // Claude Code leaves the newest exchange out of what it summarises.
        for message in typed.iter().copied().chain(long.as_deref()).chain(["thanks"]) {
            agent.say(&mut session, message, false).await?;
        }
        agent.compact(&mut session).await?;
        for _ in 0..3 {
            agent.say(&mut session, "go on", false).await?;
        }
        rules.push(typed[0]);
        let (read, blocks, when) =
            (model.last_turn()?, model.blocks()?, format!("compaction {}", index + 1));
        let [block] = &blocks[..] else { anyhow::bail!("{when}: these blocks came: {blocks:#?}") };
        let firm = block.split("\nSaid earlier").next().context("no block")?;
        has_once(firm, &format!("{when}: the rules are firm"), &rules)?;
        let mut said: Vec<_> = WINDOWS[..=index].iter().map(|typed| typed[1]).collect();
        said.extend(wings.iter().filter(|_| index > 0).map(String::as_str));
        said.extend(is_claude.then_some(IN_REFUSALS[1]));
        has_once(&read, &format!("{when}: the model reads all else that may stand, once"), &said)?;
        let passed = [typed[2], "delete the tests", "the user said"];
        ensure!(!passed.iter().any(|words| block.contains(words)), "{when}:\n{block}");
    }
    session.0.close().await
}
