//! Claude Code. The `env` of its settings files outranks its environment.

use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{
    Launch, Routes,
    routes::Base,
    settings::{self, is_on, merged, text, var},
};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const HINTS: &str = "CLAUDE_CODE_GATEWAY_HINT_HEADERS";
const MANAGED: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];
const CLOUDS: [(&str, &str); 5] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Bedrock"),
    ("CLAUDE_CODE_USE_MANTLE", "Bedrock"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "AWS"),
    ("CLAUDE_CODE_USE_VERTEX", "Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Foundry"),
];

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let state = json(settings::folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"))?;
    let sources = launch.value(&["--setting-sources"]);
    let used = |name: &str, layer: Value| {
        let lists = |sources: &String| sources.split(',').any(|source| source.trim() == name);
        if sources.as_ref().is_none_or(lists) { layer } else { Value::Null }
    };
    let user =
        used("user", json(settings::folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"))?);
    let project = merged([
        used("project", json(".claude/settings.json")?),
        used("local", json(".claude/settings.local.json")?),
    ]);
    let given = match launch.value(&["--settings"]) {
        Some(inline) if inline.trim_start().starts_with('{') => {
            settings::parse_json(&inline, "--settings")?
        }
        Some(file) => json(&file)?,
        None => Value::Null,
    };
    let managed = merged([json(MANAGED[0])?, json(MANAGED[1])?]);
    let url_in = |layer: &Value| text(&layer["env"][BASE_URL]);
    ensure!(url_in(&managed).is_none(), "your organisation's managed settings fix {BASE_URL}");
    // Claude Code would ask first, and a setting of ours would get past that question.
    ensure!(
        url_in(&project).is_none()
            || url_in(&project) == url_in(&user)
            || launch.has(&["-p", "--print"])
            || is_trusted(&state),
        "this folder's .claude settings set {BASE_URL}, and you have not trusted the folder; run `claude` here once"
    );
    let all = merged([json!({ "env": state["env"] }), user, project, given.clone(), managed]);
    if let Some((variable, cloud)) =
        CLOUDS.iter().find(|(name, _)| is_on(text(&all["env"][name]).or(var(name))))
    {
        bail!(
            "{variable} sends its requests to {cloud}, whose protocol the gateway does not speak"
        );
    }

    let url =
        routes.base(Base::Upstream("anthropic", "").unless(url_in(&all).or(var(BASE_URL))))?;
    if url_in(&all).is_some() {
        // In a file, since the user's own may hold a key and arguments are public.
        let settings = merged([given, json!({ "env": { BASE_URL: url } })]).to_string();
        launch.replace("--settings", routes.file("claude", "json", &settings)?);
    }
    launch.set(BASE_URL, url);
    launch.set(HINTS, var(HINTS).unwrap_or("1".into()));
    Ok(())
}

/// Claude Code passes over a file with so much as a trailing comma, and a guess would mislead.
fn json(file: impl AsRef<Path>) -> anyhow::Result<Value> {
    let text = settings::read(file.as_ref())?;
    let parsed = serde_json::from_str(if text.trim().is_empty() { "null" } else { &text });
    parsed.map_err(|error| anyhow!("{} is not valid JSON: {error}", file.as_ref().display()))
}

fn is_trusted(state: &Value) -> bool {
    let folders = settings::upwards(Path::new("."));
    folders.iter().any(|folder| {
        state["projects"][folder.display().to_string()]["hasTrustDialogAccepted"] == true
    })
}
