//! Claude Code. The `env` of its settings files outranks its environment.

use std::{io::stdin, path::Path};

use anyhow::{Context, anyhow, bail, ensure};
use config::Config;
use runtime::client::Network;
use serde_json::{Value, json};
use wire::hook::{Agent, Call};

use super::{
    Launch, Place, Routes, gateway, hooks,
    routes::{self, Base},
    settings::{self, CLAUDE_MANAGED, is_on, merged, text, var},
};
use crate::{data_dir::DataDir, hook, program, terminal};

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
/// Longer than a gateway that is stopping takes to finish.
const REJOIN_TIMEOUT_SECONDS: u32 = 60;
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

    let url = setting(BASE_URL);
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
    }
    // An untrusted project must not choose whom the gateway trusts with the user's key.
    let names_network =
        |layer: &Value| network(|name| text(&layer["env"][name])) != Network::default();
    ensure!(
        !names_network(&project) || is_trusted(&state),
        "this folder's .claude settings set a proxy or a certificate, and you have not trusted the folder"
    );
    routes.use_network(network(setting));
    let has_proxy = routes.session.network.has_proxy();
    let lists_exceptions =
        |layer: &Value| ["NO_PROXY", "no_proxy"].iter().any(|it| !layer["env"][it].is_null());
    ensure!(
        !has_proxy || !lists_exceptions(&managed),
        "your organisation's managed settings fix NO_PROXY"
    );

    // Only the last `--settings` counts. The user's own may hold a token, so it is never copied.
    let has_own_settings = launch.value(&["--settings"]).is_some();
    let is_in_background = launch.has(&["--bg", "--background"]);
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
        let hook = json!({ "type": "command", "command": rejoining(routes)?, "timeout": REJOIN_TIMEOUT_SECONDS });
        let settings =
            json!({ "env": variables, "hooks": { "SessionStart": [{ "hooks": [hook] }] } });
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

fn network(setting: impl Fn(&str) -> Option<String>) -> Network {
    let file = |name| std::path::absolute(setting(name)?).ok();
    let identity = file("CLAUDE_CODE_CLIENT_CERT").zip(file("CLAUDE_CODE_CLIENT_KEY"));
    Network { identity, ..Network::of(&setting).with_one_proxy() }
}

/// The command that runs [`rejoin`] as a child of the session's own process.
fn rejoining(routes: &Routes<'_>) -> anyhow::Result<String> {
    let Place { file, data_dir, .. } = routes.place;
    let mut words = vec!["env".into(), format!("CARRYOVER_DATA_DIR={}", data_dir.0.display())];
    words.extend([
        program::keep(data_dir)?.display().to_string(),
        "rejoin".into(),
        routes.session_name()?,
    ]);
    if let Some(file) = file {
        words.extend(["--config".into(), std::path::absolute(file)?.display().to_string()]);
    }
    Ok(format!("exec {}", shlex::try_join(words.iter().map(String::as_str))?))
}

/// Claude Code runs this at each start of a session that `run` has redirected. A session that moves
/// to the background, or is started there again days later, so keeps the gateway up or brings it back.
pub fn rejoin(config: &Config, file: Option<&Path>, name: &str) -> anyhow::Result<()> {
    ensure!(name.bytes().all(|it| it.is_ascii_hexdigit()), "that is no launch's name");
    let (data_dir, session) = (&DataDir::open(config)?, routes::session(config, network(var)));
    let agent = std::os::unix::process::parent_id();
    gateway::join(Place { config, file, data_dir }, agent, name, &session)
        .context("this session's gateway is down")?;
    if let Ok(Some(call)) = Call::read(Agent::Claude, &terminal::read_at_most(stdin(), 1)?) {
        call.folders
            .iter()
            .for_each(|folder| hook::latest::note(data_dir, folder.as_ref(), &call.branch));
    }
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
