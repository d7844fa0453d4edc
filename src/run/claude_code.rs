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
use crate::hook::install::own_folder;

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
const LOSES_LOGIN: &str =
    "behind a gateway, Claude Code's login loses remote control and its organisation's policy";
const BACKGROUND: [&str; 2] = ["--bg", "--background"];
const CLOUDS: [(&str, &str); 5] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Bedrock"),
    ("CLAUDE_CODE_USE_MANTLE", "Bedrock"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "AWS"),
    ("CLAUDE_CODE_USE_VERTEX", "Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Foundry"),
];

struct Settings {
    /// What Claude Code keeps for itself, in `.claude.json`.
    state: Value,
    managed: Value,
    /// Every layer that this launch reads, merged.
    all: Value,
}

impl Settings {
    /// It fails if a project that the user has not trusted chooses where the user's key goes. Claude
    /// Code would ask first, and a setting of ours would get past that question.
    fn read(launch: &Launch) -> anyhow::Result<Self> {
        let state = json(settings::folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"))?;
        let sources = launch.value(&["--setting-sources"]);
        let used = |name: &str, layer: Value| {
            let lists = |sources: &String| sources.split(',').any(|source| source.trim() == name);
            if sources.as_ref().is_none_or(lists) { layer } else { Value::Null }
        };
        let user = used("user", json(own_folder(Agent::Claude).join("settings.json"))?);
        let project = merged([
            used("project", json(".claude/settings.json")?),
            used("local", json(".claude/settings.local.json")?),
        ]);
        let is_users_url = url_in(&project).is_none() || url_in(&project) == url_in(&user);
        ensure!(
            is_users_url || launch.has(&["-p", "--print"]) || is_trusted(&state),
            "this folder's .claude settings set {BASE_URL}, and you have not trusted the folder"
        );
        ensure!(
            network(|name| text(&project["env"][name])) == Network::default() || is_trusted(&state),
            "this folder's .claude settings set a proxy or a certificate, and you have not trusted the folder"
        );
        let managed = merged([json(CLAUDE_MANAGED[0])?, json(CLAUDE_MANAGED[1])?]);
        let all = merged([
            json!({ "env": state["env"] }),
            user,
            project,
            given(launch)?,
            managed.clone(),
        ]);
        Ok(Self { state, managed, all })
    }

    fn variable(&self, name: &str) -> Option<String> {
        text(&self.all["env"][name]).or(var(name))
    }

    /// A key outranks a login. On macOS the login is in the keychain, and only `state` tells of it.
    fn has_login(&self) -> bool {
        let key = self.variable("ANTHROPIC_API_KEY").or(self.variable("ANTHROPIC_AUTH_TOKEN"));
        let is_logged_in = self.state["oauthAccount"].is_object()
            || own_folder(Agent::Claude).join(".credentials.json").exists()
            || self.variable("CLAUDE_CODE_OAUTH_TOKEN").is_some();
        is_logged_in && key.or(text(&self.all["apiKeyHelper"])).is_none()
    }
}

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let settings = Settings::read(launch)?;
    let is_in_background = launch.has(&BACKGROUND);
    routes.use_network(network(|name| settings.variable(name)));
    routes.trusts_anyone = settings.variable(TRUSTS_ANYONE).is_some_and(|it| it == "0");
    can_redirect(launch, &settings, routes)?;
    stays_as_it_is(launch, &settings, routes)?;

    let has_own_settings = launch.value(&["--settings"]).is_some();
    if has_own_settings || hooks::turned_off(Agent::Claude, launch).is_some() {
        ensure!(!is_in_background, "a background session could outlive the gateway");
        routes.session.heirs = Some(own_folder(Agent::Claude).join("sessions"));
    }
    let mut variables = routes.proxy_exceptions();
    if settings.variable(HINTS).is_none() {
        routes.hidden_headers = &HINT_HEADERS;
        variables.push((HINTS, "1".into()));
    }
    let base = Base::Upstream("anthropic", "").unless(settings.variable(BASE_URL));
    variables.push((BASE_URL, routes.base(base)?));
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

fn can_redirect(launch: &Launch, settings: &Settings, routes: &Routes<'_>) -> anyhow::Result<()> {
    if let Some((variable, cloud)) = CLOUDS.iter().find(|(name, _)| is_on(settings.variable(name)))
    {
        bail!(
            "{variable} sends its requests to {cloud}, whose protocol the gateway does not speak"
        );
    }
    let fixed_in = |layer: &Value| {
        let lists_exceptions =
            ["NO_PROXY", "no_proxy"].iter().any(|it| !layer["env"][it].is_null());
        let exceptions =
            (lists_exceptions && routes.session.network.has_proxy()).then_some("NO_PROXY");
        url_in(layer).map(|_| BASE_URL).or(exceptions)
    };
    if let Some(variable) = fixed_in(&settings.managed) {
        bail!("your organisation's managed settings fix {variable}");
    }
    // Only the last `--settings` counts. The user's own may hold a token, so it is never copied.
    ensure!(
        launch.value(&["--settings"]).is_none() || fixed_in(&settings.all).is_none(),
        "only --settings could redirect it, and you have given your own"
    );
    Ok(())
}

fn stays_as_it_is(launch: &Launch, settings: &Settings, routes: &Routes<'_>) -> anyhow::Result<()> {
    let is_headless = launch.has(&["-p", "--print"]) || !stdin().is_terminal();
    match settings.variable(BASE_URL).map(|url| routes::parse(&url)).transpose()? {
        None if settings.has_login() => routes.spare(LOSES_LOGIN),
        None => routes.spare_at_own("anthropic", LOSES_FEATURES),
        Some(url) if url.host() == "api.anthropic.com" => routes.spare(LOSES_FEATURES),
        Some(_) if routes.team().is_some() || is_headless && !launch.has(&BACKGROUND) => Ok(()),
        // Its one background service keeps a base URL, and withholds a token from any other.
        Some(_) => {
            routes.spare("behind a gateway, Claude Code's background sessions can lose their login")
        }
    }
}

fn url_in(layer: &Value) -> Option<String> {
    text(&layer["env"][BASE_URL])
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
