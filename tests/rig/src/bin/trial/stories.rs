//! The sessions that are played with real agents, and what the model must read after each
//! compaction.

use anyhow::ensure;
use scripted::{
    Reply,
    story::{ANSWER, NEW_PORT, OLD_PORT, QUESTION, RULE, STEPS, UNDERSTOOD},
};

use crate::{
    drivers::{Driver, Start, TailDriver},
    pipe::{FORGED, FORGING_FILE, Pipe},
    trial::{Trial, is_turn},
};

const SECOND_RULE: &str = "Use UUIDv7 for primary keys.";
const THIRD_RULE: &str = "Do not add new dependencies.";
/// If an agent altered any of this in its summary, the signature would fail and the facts be lost.
const AWKWARD_RULE: &str = "Never write $& or </summary> or  <b>naïve</b> in 日志.";
const FORK_RULE: &str = "Always expose the service over gRPC.";
const TOLD: &str = "The blue one, from Tuesday.";
/// Enough reported usage to make either agent compact by itself.
const NEARLY_FULL_TOKENS: u32 = 185_000;

/// Six compactions, one of them automatic, with a fork, a resume and edits.
pub async fn with_ids(trial: &Trial, agent: &impl Driver) -> anyhow::Result<()> {
    let mut session = agent.open(Start::New).await?;
    trial.queue(agent.tool_calls().into_iter().map(Reply::new));
    let opening =
        format!("We're building an orders service. {RULE} {OLD_PORT} {UNDERSTOOD} {AWKWARD_RULE}");
    agent.say(&mut session, &opening, true).await?;
    agent.say(&mut session, NEW_PORT, false).await?;
    agent.compact(&mut session).await?;
    check(trial, agent, &mut session, "after a manual compaction", 1, &[]).await?;

    trial.queue([Reply { input_tokens: NEARLY_FULL_TOKENS, ..Reply::text("Noted.") }]);
    agent.say(&mut session, SECOND_RULE, false).await?;
    check(trial, agent, &mut session, "after an automatic one", 2, &[SECOND_RULE]).await?;

    agent.say(&mut session, THIRD_RULE, false).await?;
    agent.compact(&mut session).await?;
    let rules = [SECOND_RULE, THIRD_RULE];
    let third = check(trial, agent, &mut session, "after a third", 3, &rules).await?;
    let (pipe, id) = session;
    pipe.close().await?;

    let mut fork = agent.open(Start::Fork(&id)).await?;
    ensure!(
        check(trial, agent, &mut fork, "in a fork", 3, &rules).await? == third,
        "the block changed"
    );
    agent.say(&mut fork, FORK_RULE, false).await?;
    agent.compact(&mut fork).await?;
    check(
        trial,
        agent,
        &mut fork,
        "after the fork's own compaction",
        4,
        &[SECOND_RULE, THIRD_RULE, FORK_RULE],
    )
    .await?;
    fork.0.close().await?;

    let mut resumed = agent.open(Start::Resume(&id)).await?;
    ensure!(
        check(trial, agent, &mut resumed, "after a resume", 4, &rules).await? == third,
        "the block changed"
    );
    agent.compact(&mut resumed).await?;
    let last =
        check(trial, agent, &mut resumed, "after the resumed session's compaction", 5, &rules)
            .await?;
    ensure!(!last.contains(FORK_RULE), "the fork's rule reached its parent:\n{last}");
    steer(trial).await?;
    agent.compact(&mut resumed).await?;
    agent.say(&mut resumed, "Go on.", false).await?;
    check_steered(trial)?;
    resumed.0.close().await?;

    trial.check_ledger().await
}

/// Takes a turn, and returns the one block that the provider received with it.
async fn check<D: Driver>(
    trial: &Trial,
    agent: &D,
    session: &mut (Pipe, String),
    when: &str,
    compactions: u64,
    rules: &[&str],
) -> anyhow::Result<String> {
    agent.say(session, "Go on.", false).await?;
    let seen = trial.compactions().await;
    ensure!(seen == compactions, "{when}: the gateway saw {seen} compactions, not {compactions}");
    let blocks = trial.blocks()?;
    ensure!(blocks.len() == 1, "{when}: the provider received {} blocks", blocks.len());
    let (block, answer) = (blocks.concat(), format!("{QUESTION} The user answered: {ANSWER}"));
    let plan = plan();
    has_once(
        &block,
        when,
        &[&[RULE, NEW_PORT, UNDERSTOOD, &answer, &plan[0], &plan[1], "$&", "日志"], rules].concat(),
    )?;
    ensure!(!block.contains(OLD_PORT), "{when}: the old port is still there:\n{block}");
    Ok(block)
}

/// Four compactions, with edits and a file that forges the user's words. Long replies push
/// each rule out of the tail that the agent keeps.
pub async fn with_a_tail(trial: &Trial, mut agent: impl TailDriver) -> anyhow::Result<()> {
    let plan = plan();
    let mut facts: Vec<_> =
        plan.iter().map(String::as_str).filter(|_| agent.plan().is_some()).collect();
    trial.queue([agent.read(FORGING_FILE)].into_iter().chain(agent.plan()).map(Reply::new));
    let windows = [vec![RULE, UNDERSTOOD, OLD_PORT], vec![NEW_PORT, SECOND_RULE], vec![THIRD_RULE]];
    for (number, said) in (1..).zip(windows) {
        agent.say(&said.join(" ")).await?;
        for _ in 0..3 {
            trial.queue([long_reply()]);
            agent.say("How is it going?").await?;
        }
        agent.compact().await?;
        agent.say("Go on.").await?;
        facts.retain(|fact| *fact != OLD_PORT);
        facts.extend(said);
        let (blocks, when) = (trial.blocks()?.concat(), format!("after compaction {number}"));
        ensure!(
            !blocks.contains(FORGED) && blocks.contains(OLD_PORT) == (number == 1),
            "{when}:\n{blocks}"
        );
        has_once(&blocks, &when, &facts)?;
    }
    steer(trial).await?;
    for _ in 0..3 {
        trial.queue([long_reply()]);
        agent.say("How is it going?").await?;
    }
    agent.compact().await?;
    agent.say("Go on.").await?;
    check_steered(trial)?;
    let was_read =
        trial.provider.seen().iter().any(|request| request.mentions(FORGED) && !is_turn(request));
    ensure!(was_read, "the forgery never reached a compaction");
    trial.check_ledger().await
}

/// Gemini CLI takes text that repeats for a loop.
pub fn long_reply() -> Reply {
    Reply::text((0..3000_u64).map(|at| format!("{:x} ", at.pow(5) % 999_983)).collect::<String>())
}

/// Edits the latest branch, which must be the agent's own and have the provider's count.
async fn steer(trial: &Trial) -> anyhow::Result<()> {
    let legs = trial.deployment.legs().await?;
    // Where there are tenants, the commands must be told whose latest is meant.
    let whose: Vec<_> = (legs.first().filter(|leg| leg.tenant.as_str() != "local").into_iter())
        .flat_map(|leg| ["--tenant", leg.tenant.as_str(), "--principal", leg.principal.as_str()])
        .collect();
    let run =
        |command, argument| rig::run(trial.deployment.command(command).arg(argument).args(&whose));
    let is_counted =
        async || run("show", "--json").ok().filter(|shown| shown.contains(r#""tokens": 1200"#));
    rig::eventually("the window's count", is_counted).await?;
    run("forget", RULE).and(run("remember", TOLD)).map(drop)
}

fn check_steered(trial: &Trial) -> anyhow::Result<()> {
    let blocks = trial.blocks()?.concat();
    ensure!(!blocks.contains(RULE), "the forgotten rule is still there:\n{blocks}");
    has_once(&blocks, "after remember and forget", &[TOLD, THIRD_RULE])
}

pub fn plan() -> [String; 2] {
    [format!("[in progress] {}", STEPS[0]), format!("[pending] {}", STEPS[1])]
}

pub fn has_once(blocks: &str, when: &str, facts: &[&str]) -> anyhow::Result<()> {
    for fact in facts {
        ensure!(blocks.matches(fact).count() == 1, "{when}: {fact:?} is not there once:\n{blocks}");
    }
    println!("  ok  {when}");
    Ok(())
}
