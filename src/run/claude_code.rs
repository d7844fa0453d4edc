//! Claude Code. The `env` of its settings files outranks its environment.

use std::{
    io::{IsTerminal, stdin},
    path::Path,
};

use anyhow::{anyhow, bail, ensure};
use runtime::client::Network;
use serde_json::{Value, json};
use wire::hook::Agent;

use super::{
    Launch, Routes, hooks, rejoin,
    routes::{self, Base, TRUSTS_ANYONE},
    settings::{self, CLAUDE_MANAGED, is_on, merged, text, var},
};
use crate::hook;

pub(super) const COMMANDS: &str = "accept-program attach auth auto-mode daemon doctor gateway import install \
    kill logs mcp plugin plugins purge respawn rm setup-token stop ultrareview update upgrade";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";
/// It makes Claude Code declare its compactions, in the headers that follow.
const HINTS: &str = "CLAUDE_CODE_GATEWAY_HINT_HEADERS";
const HINT_HEADERS: [&str; 7] = [
    "x-claude-1p-request-class",
    "x-claude-code-agent-type",
    "x-claude-code-compaction",
    "x-claude-code-context-compacted",
    "x-claude-code-prev-tool-durations",
    "x-claude-code-prompt-id",
    "x-claude-code-request-class",
];
const LOSES_FEATURES: &str =
    "behind a gateway, Claude Code skips its organisation's policy and turns features off";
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
    let managed = merged([json(CLAUDE_MANAGED[0])?, json(CLAUDE_MANAGED[1])?]);
    let url_in = |layer: &Value| text(&layer["env"][BASE_URL]);
    ensure!(url_in(&managed).is_none(), "your organisation's managed settings fix {BASE_URL}");
    // Claude Code would ask first, and a setting of ours would get past that question.
    ensure!(
        url_in(&project).is_none()
            || url_in(&project) == url_in(&user)
            || launch.has(&["-p", "--print"])
            || is_trusted(&state),
        "this folder's .claude settings set {BASE_URL}, and you have not trusted the folder"
    );
    let all = merged([
        json!({ "env": state["env"] }),
        user,
        project.clone(),
        given(launch)?,
        managed.clone(),
    ]);
    let setting = |name: &str| text(&all["env"][name]).or(var(name));
    if let Some((variable, cloud)) = CLOUDS.iter().find(|(name, _)| is_on(setting(name))) {
        bail!(
            "{variable} sends its requests to {cloud}, whose protocol the gateway does not speak"
        );
    }

    let (url, is_in_background) = (setting(BASE_URL), launch.has(&["--bg", "--background"]));
    let is_headless = launch.has(&["-p", "--print"]) || !stdin().is_terminal();
    if url
        .as_deref()
        .and_then(|url| routes::parse(url).ok())
        .is_some_and(|url| url.host() == "api.anthropic.com")
    {
        routes.spare(LOSES_FEATURES)?;
    } else if url.is_none() {
        if has_login(&state, &all, setting) {
            routes.spare("behind a gateway, Claude Code's login loses remote control and its organisation's policy")?;
        }
        routes.spare_at_own("anthropic", LOSES_FEATURES)?;
    } else if (is_in_background || !is_headless) && routes.team().is_none() {
        // Its one background service keeps a base URL, and withholds a token from any other.
        routes.spare("behind a gateway, Claude Code's background sessions can lose their login")?;
    }
    // An untrusted project must not choose whom the gateway trusts with the user's key.
    let names_network =
        |layer: &Value| network(|name| text(&layer["env"][name])) != Network::default();
    ensure!(
        !names_network(&project) || is_trusted(&state),
        "this folder's .claude settings set a proxy or a certificate, and you have not trusted the folder"
    );
    routes.use_network(network(setting));
    routes.trusts_anyone = setting(TRUSTS_ANYONE).is_some_and(|it| it == "0");
    let has_proxy = routes.session.network.has_proxy();
    let lists_exceptions =
        |layer: &Value| ["NO_PROXY", "no_proxy"].iter().any(|it| !layer["env"][it].is_null());
    ensure!(
        !has_proxy || !lists_exceptions(&managed),
        "your organisation's managed settings fix NO_PROXY"
    );

    // Only the last `--settings` counts. The user's own may hold a token, so it is never copied.
    let has_own_settings = launch.value(&["--settings"]).is_some();
    let can_rejoin = !has_own_settings && hooks::turned_off(Agent::Claude, launch).is_none();
    ensure!(
        !has_own_settings || (url_in(&all).is_none() && !(has_proxy && lists_exceptions(&all))),
        "only --settings could redirect it, and you have given your own"
    );
    ensure!(can_rejoin || !is_in_background, "a background session could outlive the gateway");
    if !can_rejoin {
        routes.session.heirs = Some(hook::install::own_folder(Agent::Claude).join("sessions"));
    }
    let mut variables = routes.proxy_exceptions();
    if setting(HINTS).is_none() {
        routes.hidden_headers = &HINT_HEADERS;
        variables.push((HINTS, "1".into()));
    }
    variables.push((BASE_URL, routes.base(Base::Upstream("anthropic", "").unless(url))?));
    if !has_own_settings {
        // A background session keeps its flags, and takes its environment from another process.
        let variables: serde_json::Map<_, _> =
            variables.iter().map(|(name, it)| (name.to_string(), json!(it))).collect();
        let settings = json!({ "env": variables, "hooks": rejoin::hooks(routes)? });
        launch.add(&["--settings"], routes.file("settings.json", &settings.to_string())?);
    }
    // Its background service would keep them, and then refuse a later launch that lacks them.
    launch.variables.extend(variables.into_iter().filter(|_| !is_in_background));
    Ok(())
}

/// What `--settings` holds.
pub(super) fn given(launch: &Launch) -> anyhow::Result<Value> {
    match launch.value(&["--settings"]) {
        Some(inline) if inline.trim_start().starts_with('{') => {
            settings::parse_json(&inline, "--settings")
        }
        Some(file) => json(&file),
        None => Ok(Value::Null),
    }
}

/// A key outranks a login. On macOS the login is in the keychain, and only `state` tells of it.
fn has_login(state: &Value, all: &Value, setting: impl Fn(&str) -> Option<String>) -> bool {
    let has_key = setting("ANTHROPIC_API_KEY")
        .or(setting("ANTHROPIC_AUTH_TOKEN"))
        .or(text(&all["apiKeyHelper"]));
    let saved = hook::install::own_folder(Agent::Claude).join(".credentials.json");
    let is_logged_in = state["oauthAccount"].is_object()
        || saved.exists()
        || setting("CLAUDE_CODE_OAUTH_TOKEN").is_some();
    is_logged_in && has_key.is_none()
}

pub(super) fn network(setting: impl Fn(&str) -> Option<String>) -> Network {
    let file = |name| std::path::absolute(setting(name)?).ok();
    let identity = file("CLAUDE_CODE_CLIENT_CERT").zip(file("CLAUDE_CODE_CLIENT_KEY"));
    Network { identity, ..Network::of(&setting).with_one_proxy() }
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
