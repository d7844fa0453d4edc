//! Gemini CLI, with an API key or a Google login.

use std::{
    collections::HashMap,
    io::{IsTerminal, stdin},
    path::PathBuf,
};

use anyhow::ensure;
use runtime::client::Network;
use serde_json::Value;

use super::{
    Launch, Routes,
    routes::Base,
    settings::{self, is_on, text, var},
};

const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const LOGIN_URL: &str = "CODE_ASSIST_ENDPOINT";
const CODE_ASSIST: &str = "https://cloudcode-pa.googleapis.com";

struct Settings {
    all: Value,
    dotenv: PathBuf,
    in_dotenv: HashMap<String, String>,
}

impl Settings {
    fn read() -> anyhow::Result<Self> {
        let system = var("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
            .unwrap_or("/etc/gemini-cli/settings.json".into());
        let layers =
            [home().join(".gemini/settings.json"), ".gemini/settings.json".into(), system.into()];
        let dotenv = settings::nearest_dotenv(".gemini").unwrap_or_default();
        Ok(Self {
            all: settings::json_layers(layers)?,
            in_dotenv: settings::dotenv(&dotenv)?,
            dotenv,
        })
    }

    fn variable(&self, name: &str) -> Option<String> {
        var(name).or(self.in_dotenv.get(name).cloned())
    }
}

fn home() -> PathBuf {
    settings::folder("GEMINI_CLI_HOME", "")
}

/// Whether it will start itself again in a container, which has neither our loopback nor its hooks.
pub(super) fn is_in_container(launch: &Launch) -> anyhow::Result<bool> {
    let settings = Settings::read()?;
    let listed = &settings.all["tools"]["sandbox"];
    let listed = text(listed)
        .or(text(&listed["command"]).filter(|_| listed["enabled"] != false))
        .or(text(&listed["enabled"]));
    let flag = launch.options().filter_map(|it| match it {
        "-s" | "--sandbox" | "--sandbox=true" => Some("true".to_owned()),
        "--no-sandbox" | "--sandbox=false" => Some("false".to_owned()),
        _ => None,
    });
    Ok(var("SANDBOX").is_none()
        && is_container(settings.variable("GEMINI_SANDBOX").or(flag.last()).or(listed)))
}

/// By the value that turns a sandbox on. On macOS the default is the system's own, which is no container.
pub(super) fn is_container(sandbox: Option<String>) -> bool {
    sandbox.is_some_and(|kind| match &kind.trim().to_lowercase()[..] {
        "0" | "false" | "sandbox-exec" => false,
        "1" | "true" => !cfg!(target_os = "macos"),
        _ => true,
    })
}

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    ensure!(
        !is_in_container(launch)?,
        "its sandbox is a container, which cannot reach the gateway"
    );
    let settings = Settings::read()?;
    let (all, file, home) = (&settings.all, &settings.dotenv, home());
    let setting = |name: &str| settings.variable(name);
    let login = text(&all["security"]["auth"]["selectedType"]).or(text(&all["selectedAuthType"]));
    let is_vertex = login
        .as_ref()
        .map_or(is_on(setting("GOOGLE_GENAI_USE_VERTEXAI")), |login| login == "vertex-ai");
    ensure!(!is_vertex, "it is set to use Vertex AI, which `run` cannot redirect");
    // Gemini CLI reads a project's file only in a folder that the user trusts.
    let is_users = *file == home.join(".env") || file.starts_with(home.join(".gemini"));
    for name in [BASE_URL, LOGIN_URL] {
        ensure!(is_users || setting(name) == var(name), "{} sets {name}", file.display());
    }
    ensure!(
        is_users || Network::of(setting) == Network::of(var),
        "{} sets a proxy or a certificate",
        file.display()
    );
    routes.use_network(Network::of(setting).with_one_proxy());
    // With no way to sign in on record, it would take a base URL for one that it then rejects.
    let is_headless = !launch.values(&["-p", "--prompt"]).is_empty() || !stdin().is_terminal();
    if login.is_none()
        && is_headless
        && !is_on(setting("GOOGLE_GENAI_USE_GCA"))
        && setting("GEMINI_API_KEY").is_some()
    {
        launch.set("GEMINI_CLI_AUTH_OVERRIDE", "gemini-api-key".into());
    }
    let has_key =
        login.as_ref().map_or(setting("GEMINI_API_KEY").is_some(), |it| it == "gemini-api-key");
    launch.set(
        BASE_URL,
        routes.one_of_several(Base::Upstream("gemini", "").unless(setting(BASE_URL)), has_key)?,
    );
    let for_login = Base::Url(setting(LOGIN_URL).unwrap_or(CODE_ASSIST.into()));
    if routes.can_take(&for_login) || !has_key {
        launch.set(LOGIN_URL, routes.one_of_several(for_login, !has_key)?);
    }
    Ok(())
}
