//! What a model is told between compactions: edits, a parent's rules, a project's rules and a handoff.
//! Every agent plays one story, by hooks, through a laptop's gateway and through a team's.

use std::fs;

use anyhow::{Context, ensure};
use config::KeyHash;
use rig::{Deployment, Kind};
use scripted::{Reply, Say, story::RULE};
use serde_json::{Value, json};

use super::{Internet, desk::Desk, logins::Login};
use crate::{stories::long_reply, trial::has_counts};

pub const KEPT: &str = "Never push to main.";
/// A handoff may have the same words, so the project's rule is known by its file.
pub const IN_FILE: &str = "never-push-to-main.md:\nNever push to main.";
const FORGOTTEN: &str = "Always use pnpm.";
const REMEMBERED: &str = "Never log email addresses.";
const DELEGATE: &str = "Can a subagent do that?";
const TASK: &str = "Count the handlers.";
const UPDATE: &str = "<carryover-update>";
/// As the logins set it, Gemini CLI compacts at every turn that it can.
const GEMINI_THRESHOLDS: [&str; 2] = ["0.001", "0.901"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Hooks,
    Gateway,
    Team,
}

impl Route {
    fn logins(self) -> &'static [&'static str] {
        match self {
            Self::Hooks => &[
                "claude with a key",
                "codex with a key",
                "opencode with OpenAI's key",
                "pi with Anthropic's key",
                "gemini with a key",
                "qwen with DeepSeek's key",
                "copilot with a key",
            ],
            Self::Gateway => &[
                "claude with a company's gateway",
                "codex with a local server",
                "codex with a key",
                "opencode with OpenAI's key",
                "pi with OpenAI's key",
                "pi with Anthropic's key",
                "gemini with a key",
                "qwen with a company's gateway",
            ],
            Self::Team => &["claude with a key", "codex with a key"],
        }
    }
}

/// One agent's failure does not hide the next one's.
pub async fn every_agent(internet: &Internet<'_>, route: Route, only: &str) -> anyhow::Result<()> {
    let Internet { programs, model, .. } = internet;
    let tenant = format!(
        "[[tenants]]\nid = 'acme'\nkey_sha256 = '{}'\n\
         [[admin.keys]]\nrole = 'editor'\ntenant = 'acme'\nprincipal = 'acme'\nkey_sha256 = '{}'\n",
        KeyHash::of(b"acme-key"),
        KeyHash::of(b"editor-key")
    );
    let start = || Deployment::start(Kind::Fleet, &programs.carryover, &model.provider, &tenant);
    let (team, mut failed) = ((route == Route::Team).then(start).transpose()?, Vec::new());
    for name in route.logins().iter().filter(|name| name.contains(only)) {
        println!("{name}");
        let mut login = Login::named(name)?
            .file(".pi/agent/settings.json", json!({ "compaction": { "keepRecentTokens": 5000 } }));
        if let Some(team) = &team {
            login = login.set("CARRYOVER_GATEWAY__URL", team.url());
            login = login.set("CARRYOVER_GATEWAY__API_KEY", "acme-key");
            login = login.set("CARRYOVER_ADMIN__URL", &team.gateway().admin);
            login = login.set("CARRYOVER_ADMIN__API_KEY", "editor-key");
        }
        let mut desk = Desk::new(internet, login)?;
        match route {
            Route::Hooks => drop(desk.finish("carryover", &["setup", "--yes", "--recall"]).await?),
            _ => desk.launcher = ["run", "--gateway", "--"].map(String::from).into(),
        }
        if let Err(error) = play(&mut desk, route).await {
            println!("  FAILED  {error:#}");
            failed.push(name);
        }
        model.start_afresh();
        desk.gateway_stops().await?;
    }
    ensure!(failed.is_empty(), "these failed: {failed:?}");
    Ok(())
}

async fn play(desk: &mut Desk<'_>, route: Route) -> anyhow::Result<()> {
    let model = &desk.internet.model;
    lets_gemini_compact(desk, false)?;
    desk.first_turn(&format!("{RULE} {KEPT} {FORGOTTEN}")).await?;
    // Their requests name no session, so a gateway first knows them by a block.
    if route != Route::Hooks && ["pi", "gemini", "qwen"].contains(&desk.login.agent) {
        compacts(desk).await?;
    }
    let shown = desk.finish("carryover", &["show"]).await?;
    ensure!([RULE, KEPT, FORGOTTEN].iter().all(|rule| shown.contains(rule)), "{shown}");
    let (session, project) = (latest(desk).await?, desk.path("orders").canonicalize()?);
    ensure!(session["project"] == json!(project), "its project is wrong: {session:#}");
    println!("  ok  `show` and `sessions` know it");
    if desk.login.name() == "codex with a key" {
        let last = model.turns().pop().context("no turn")?;
        ensure!(last.0.is_message, "Codex used no WebSocket");
    }

    desk.finish("carryover", &["remember", REMEMBERED]).await?;
    desk.finish("carryover", &["forget", "pnpm"]).await?;
    goes_on(desk).await?;
    is_told(desk, route, "an edit", &[(UPDATE, 1), (REMEMBERED, 1), (FORGOTTEN, 2)]).await?;
    delegates(desk).await?;

    desk.finish("carryover", &["keep", "push to main"]).await?;
    desk.finish("carryover", &["handoff"]).await?;
    desk.move_to("billing")?;
    desk.first_turn("Start on the invoices.").await?;
    model.has_read("another project gets nothing", &[(KEPT, 0), (RULE, 0)])?;

    desk.move_to("orders")?;
    desk.first_turn("Pick up the work.").await?;
    let carried = [(IN_FILE, 1), (RULE, 1), (REMEMBERED, 1), (FORGOTTEN, 0)];
    is_told(desk, route, "the project's rule and the handoff", &carried).await?;
    compacts(desk).await?;
    is_told(desk, route, "both after a compaction", &carried).await?;

    desk.first_turn("Start on the refunds.").await?;
    is_told(desk, route, "only the rule in a later session", &[(KEPT, 1), (RULE, 0)]).await?;
    match (desk.login.agent, route) {
        ("opencode", _) => desk.next_turn(&["--fork"], "Try another way.").await?,
        ("pi", Route::Hooks) => {
            let session = latest(desk).await?;
            let id = session["session"].as_str().context("it has no id")?;
            desk.agent(&["--offline", "--fork", id, "-p", "Try another way."]).await?
        }
        _ => return Ok(()),
    };
    model.has_read("the rule in a fork", &[(KEPT, 1), ("Start on the refunds.", 1)])
}

async fn latest(desk: &Desk<'_>) -> anyhow::Result<Value> {
    let listed = desk.finish("carryover", &["sessions", "--json"]).await?;
    Ok(serde_json::from_str::<Value>(&listed)?["data"][0].take())
}

/// The last turn has the memo, and it stays where it is in the next.
async fn is_told(
    desk: &Desk<'_>,
    route: Route,
    what: &str,
    counts: &[(&str, usize)],
) -> anyhow::Result<()> {
    // With thinking on, a gateway adds it to the reply.
    if route != Route::Hooks && desk.login.name() == "pi with Anthropic's key" {
        goes_on(desk).await?;
    }
    desk.internet.model.has_read(what, counts)?;
    goes_on(desk).await?;
    desk.internet.model.has_read(&format!("{what}, a turn later"), counts)
}

/// Takes a turn, which must leave each earlier message as it was.
async fn goes_on(desk: &Desk<'_>) -> anyhow::Result<()> {
    let history = || {
        let mut said = texts(&desk.internet.model.turns().pop().context("no turn")?.1);
        // When Qwen Code resumes, it drops or rewrites the reminders that it put before a prompt.
        for text in said.iter_mut().filter(|_| desk.login.agent == "qwen") {
            *text = text.rsplit("</system-reminder>").next().unwrap_or_default().trim().into();
        }
        said.retain(|text| !text.is_empty());
        anyhow::Ok(said)
    };
    let before = history()?;
    desk.next_turn(&[], "Go on.").await?;
    let after = history()?;
    let changed = before.iter().zip(&after).find(|(before, after)| before != after);
    ensure!(changed.is_none() && after.len() > before.len(), "the history changed: {changed:#?}");
    Ok(())
}

/// What was said, without the ids and cache marks that an agent changes by itself.
fn texts(items: &[Value]) -> Vec<String> {
    let of = |item: &Value| match item {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => texts(items),
        Value::Object(_) => texts(&["text", "content", "parts"].map(|key| item[key].clone())),
        _ => Vec::new(),
    };
    items.iter().flat_map(of).collect()
}

async fn delegates(desk: &Desk<'_>) -> anyhow::Result<()> {
    let task = |tool, more: Value| {
        let mut input = more;
        (input["description"], input["prompt"]) = ("Count".into(), TASK.into());
        vec![Say::Call(tool, input)]
    };
    let calls = match desk.login.agent {
        "claude" => task("Agent", json!({ "subagent_type": "general-purpose" })),
        "opencode" => task("task", json!({ "subagent_type": "general" })),
        "copilot" => task(
            "task",
            json!({ "name": "count", "agent_type": "general-purpose", "mode": "sync" }),
        ),
        "codex" => {
            let child = json!({ "task_name": "count", "message": TASK, "fork_turns": "none" });
            // The parent must outlast its child's first request, and either may take a pause.
            let pause =
                Say::Call("exec", "await new Promise(end => setTimeout(end, 3000));".into());
            vec![Say::Call("collaboration.spawn_agent", child), pause.clone(), pause]
        }
        _ => return Ok(()),
    };
    let model = &desk.internet.model;
    model.queue(calls.into_iter().map(Reply::new));
    desk.next_turn(&[], DELEGATE).await?;
    let mut turns = model.turns().into_iter().map(|(_, context)| rig::strings(&context.into()));
    let first = turns.find(|it| it.contains(TASK) && !it.contains(DELEGATE));
    let counts = [(RULE, 1), (KEPT, 1), (REMEMBERED, 1), (FORGOTTEN, 0)];
    let first = first.context("no subagent ran")?;
    has_counts(&first, "a subagent's first request has its parent's rules", &counts)
}

/// Long replies first push the memos out of any tail that the agent keeps.
pub async fn compacts(desk: &Desk<'_>) -> anyhow::Result<()> {
    let (model, agent) = (&desk.internet.model, desk.login.agent);
    let sizes: &[_] = match agent {
        "opencode" | "pi" => &[1200, 1200, 1200, 1_100_000],
        _ => &[40_000],
    };
    for &input_tokens in sizes {
        model.queue([Reply { input_tokens, ..long_reply() }]);
        desk.next_turn(&[], "How is it going?").await?;
    }
    match agent {
        "claude" | "copilot" => drop(desk.next_turn(&[], "/compact").await?),
        "qwen" => drop(desk.next_turn(&[], "/compress").await?),
        _ => lets_gemini_compact(desk, true)?,
    }
    let limit: &[_] = &["-c", "model_auto_compact_token_limit=30000"];
    desk.next_turn(if agent == "codex" { limit } else { &[] }, "Go on.").await?;
    let blocks = model.blocks()?;
    ensure!(blocks.len() == 1, "after a compaction, the blocks are {blocks:#?}");
    lets_gemini_compact(desk, false)
}

fn lets_gemini_compact(desk: &Desk<'_>, may: bool) -> anyhow::Result<()> {
    let Ok(settings) = fs::read_to_string(desk.path(".gemini/settings.json")) else {
        return Ok(());
    };
    let [from, to] = [may, !may].map(|is_high| GEMINI_THRESHOLDS[usize::from(is_high)]);
    desk.write(".gemini/settings.json", &settings.replace(from, to))
}
