//! Claude Code. The `env` of its settings files outranks its environment.

use std::path::Path;

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::{
    Launch, Routes,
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
    let json = |file: &str| settings::json(Path::new(file));
    let sources = launch.value(&["--setting-sources"]);
    let used = |name: &str, layer: Value| {
        if sources.as_ref().is_none_or(|sources| sources.contains(name)) {
            layer
        } else {
            Value::Null
        }
    };
    let user = used(
        "user",
        settings::json(&settings::folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"))?,
    );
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
            || is_trusted()?,
        "this folder's .claude settings set {BASE_URL}, and you have not trusted the folder; run `claude` here once"
    );
    let all = merged([user, project, given.clone(), managed]);
    if let Some((variable, cloud)) =
        CLOUDS.iter().find(|(name, _)| is_on(text(&all["env"][name]).or(var(name))))
    {
        bail!(
            "{variable} sends its requests to {cloud}, whose protocol the gateway does not speak"
        );
    }

    let url = routes.own_or(url_in(&all).or(var(BASE_URL)), "anthropic", "")?;
    if url_in(&all).is_some() {
        // In a file, since the user's own may hold a key and arguments are public.
        let settings = merged([given, json!({ "env": { BASE_URL: url } })]).to_string();
        let file = routes.data_dir.write_once("claude", "json", &settings)?;
        launch.replace("--settings", file.display().to_string());
    }
    launch.set(BASE_URL, url);
    launch.set(HINTS, var(HINTS).unwrap_or("1".into()));
    Ok(())
}

fn is_trusted() -> anyhow::Result<bool> {
    let state = settings::json(&settings::folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"))?;
    let is_accepted = |folder: &std::path::PathBuf| {
        state["projects"][folder.display().to_string()]["hasTrustDialogAccepted"] == true
    };
    Ok(settings::upwards().iter().any(is_accepted))
}
