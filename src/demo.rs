//! `carryover demo`: one session, played straight to a scripted provider and then through the
//! real services.

use contracts::Leg;
use runtime::config::{Command, Config};
use scripted::{
    Agent, Provider, Session, send,
    story::{self, ANSWER, NEW_PORT, OLD_PORT, QUESTION, RULE, STEPS, UNDERSTOOD},
};
use serde_json::json;

use crate::{sandbox::Sandbox, terminal};

/// What the user types in each window.
const WINDOWS: [&[&str]; 3] = [
    &["We're building an orders service.", RULE, OLD_PORT],
    &[NEW_PORT, UNDERSTOOD],
    &["Do not add new dependencies.", "Now run the tests."],
];

/// Only the block's budget is taken from the user's configuration, so that the demo can reach no
/// real provider and touch no real state.
pub async fn play(user: Config) -> anyhow::Result<()> {
    let provider = Provider::start(story::provide).await?;
    let mut config = Config::from_toml(&configuration(&provider.url))?;
    config.continuity.max_tokens = user.continuity.max_tokens;
    config.check(Command::Up)?;
    let sandbox = Sandbox::start(config, &provider).await?;

    let without = session(&provider.url).await?;
    let with = session(&sandbox.url()).await?;
    terminal::print(&report(&without, &with, &sandbox.finish().await?))
}

fn configuration(provider: &str) -> String {
    format!(
        r#"
        continuity.barrier = "10s"
        extractor.enabled = true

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
async fn session(base_url: &str) -> anyhow::Result<String> {
    let mut session = Session::new(Agent::ClaudeCode, "demo");
    let mut summary = String::new();
    for (window, typed) in WINDOWS.iter().enumerate() {
        session.user(&typed.join(" "));
        let reply = send(session.turn(base_url)).await?;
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
        session.tool("TodoWrite", json!({ "todos": todos }), "Saved.").assistant(&reply.text());
        summary = session.compact(base_url).await?;
    }
    Ok(summary)
}

fn report(without: &str, with: &str, legs: &[Leg]) -> String {
    let indent = |text: &str| {
        text.lines()
            .map(|line| format!("  {line}").trim_end().to_owned() + "\n")
            .collect::<String>()
    };
    let mut story = String::new();
    for (window, typed) in (1..).zip(WINDOWS) {
        story += &format!("user: {}\n", typed.join(" "));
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
    const COLUMNS: [(&str, &str, usize); 9] = [
        ("call", "/call_id", 8),
        ("attempt", "/attempt_seq", 7),
        ("route", "/route", 5),
        ("outcome", "/outcome", 7),
        ("input", "/usage/input_tokens", 5),
        ("output", "/usage/output_tokens", 6),
        ("cost (USD)", "/cost", 10),
        ("source", "/source", 17),
        ("authority", "/authority", 13),
    ];
    let row = |cell: &dyn Fn(&str, &str) -> String| {
        COLUMNS
            .map(|(title, field, width)| format!("{:width$.width$}", cell(title, field)))
            .join("  ")
            + "\n"
    };
    let rows = legs.iter().map(|leg| {
        let leg = json!(leg);
        row(&|_, field| {
            leg.pointer(field).map(ToString::to_string).unwrap_or_default().replace('"', "")
        })
    });
    std::iter::once(row(&|title, _| title.into())).chain(rows).collect()
}
