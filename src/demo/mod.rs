//! `carryover demo`: one session, played straight to a scripted provider and then through the
//! real services.

mod books;
mod serve;

use config::{Command, Config};
use contracts::Leg;
use ledger::table::{Column, Table};
use scripted::{
    Agent, Provider, Reply, Seen, Session, send,
    story::{self, ANSWER, QUESTION, STEPS},
};
use serde_json::json;

use crate::{sandbox::Sandbox, terminal};

/// The user's messages in each window.
const WINDOWS: [&[&str]; 3] = [
    &[
        "hey. its a django site, there is no node server",
        "dont touch anything under vendor/ pls",
        "lets keep the api on port 8080",
    ],
    &[
        "the orders page is blank, i get a 500",
        "hmm actually 8080 is taken, make it 9090",
        "the last invoice came back because it wasnt in German",
    ],
    &["a discount can be zero btw", "no new deps", "ok run the tests"],
];

/// Only the block's budget and any port for the console are taken from the user's configuration, so
/// that the demo can reach no real provider and touch no real state.
pub async fn play(user: Config, serves: bool) -> anyhow::Result<()> {
    let provider = Provider::start(async |request| provide(&request).to(&request)).await?;
    let mut config = Config::from_toml(&configuration(&provider.url))?;
    config.continuity.max_tokens = user.continuity.max_tokens;
    config.check(Command::Up)?;
    // The usual port is left for a real `carryover up`.
    let is_chosen = serves && user.admin.listen != config.admin.listen;
    let sandbox =
        Sandbox::start(config, &provider, if is_chosen { user.admin.listen.port() } else { 0 })
            .await?;

    let without = session(&provider.url).await?.0;
    let (with, mut played) = session(&sandbox.running.url).await?;
    terminal::print(&report(&without, &with, &sandbox.settled_legs().await?))?;
    if !serves {
        sandbox.stop().await;
        return Ok(());
    }
    serve::prepare(&sandbox).await?;
    send(played.user("Carry on with the endpoints.").turn(&sandbox.running.url)).await?;
    serve::until_stopped(sandbox).await
}

/// The story, in which an agent's prompt counts as if it had read a good deal of code.
fn provide(request: &Seen) -> Reply {
    let reply = story::reply(request);
    let read = if request.is_extraction() { 0 } else { 20_000 + 61 * request.body.len() as u32 };
    Reply { input_tokens: reply.input_tokens + read, ..reply }
}

fn configuration(provider: &str) -> String {
    format!(
        r#"
        continuity.barrier = "10s"
        extractor.enabled = true
        context_windows.scripted = 200000
        budget.principals.example-c.daily = "0.01"

        [[extractor.routes]]
        name = "small"
        protocol = "openai-chat"
        base_url = "{provider}/v1"
        model = "scripted"
        price = {{ input = "0.15", output = "0.60" }}
        "#
    )
}

/// Plays the session, and returns what the agent is left with after its last compaction.
async fn session(base_url: &str) -> anyhow::Result<(String, Session)> {
    let mut session = Session::new(Agent::ClaudeCode, "orders-service");
    let mut summary = String::new();
    for (window, typed) in WINDOWS.iter().enumerate() {
        for message in *typed {
            let reply = send(session.user(message).turn(base_url)).await?;
            session.assistant(&reply.text());
        }
        if window == 0 {
            let answered = format!("Answered: \"{QUESTION}\"=\"{ANSWER}\".");
            session.tool(
                "AskUserQuestion",
                json!({ "questions": [{ "question": QUESTION }] }),
                &answered,
            );
        }
        let statuses =
            if window < 2 { ["in_progress", "pending"] } else { ["completed", "in_progress"] };
        let todos: Vec<_> = STEPS
            .iter()
            .zip(statuses)
            .map(|(step, status)| json!({ "content": step, "status": status }))
            .collect();
        session.tool("TodoWrite", json!({ "todos": todos }), "Saved.").assistant("Done.");
        summary = session.compact(base_url).await?;
    }
    Ok((summary, session))
}

fn report(without: &str, with: &str, legs: &[Leg]) -> String {
    let indent = |text: &str| {
        text.lines()
            .map(|line| format!("  {line}").trim_end().to_owned() + "\n")
            .collect::<String>()
    };
    let mut story = String::new();
    for (window, typed) in (1..).zip(WINDOWS) {
        story.extend(typed.iter().map(|message| format!("user: {message}\n")));
        if window == 1 {
            story += &format!(
                "(The agent makes a plan, and asks \"{QUESTION}\" The user picks {ANSWER}.)\n"
            );
        }
        story += &format!("--- compaction {window} ---\n");
    }
    format!(
        "The gateway, worker and ledger in this demo are real. The agent and the model provider\n\
         are scripted: the summaries, the extractor's answers and the token counts are made up.\n\n\
         The session\n{}\nWithout Carryover, the agent now sees\n{}\nWith Carryover, it sees\n{}\n\
         The ledger's legs, one for each call of the extraction model\n{}",
        indent(&story),
        indent(without),
        indent(with),
        indent(&table(legs)),
    )
}

fn table(legs: &[Leg]) -> String {
    let row = |leg: &Leg| {
        json!({
            "call": format!("{:.8}", leg.call_id.to_string()), "route": leg.route, "outcome": leg.outcome,
            "source": leg.source, "authority": leg.authority, "attempt": leg.attempt_seq,
            "input": leg.usage.input_tokens, "output": leg.usage.output_tokens, "USD": leg.cost,
        })
    };
    let columns = Column::list("call route outcome source authority", "attempt input output USD");
    Table::new(columns, legs.iter().map(row)).text()
}
