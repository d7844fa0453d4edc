//! Gemini CLI, with an API key or a Google login.

use anyhow::ensure;

use super::{
    Launch, Routes,
    routes::Base,
    settings::{self, is_on, text, var},
};

const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const LOGIN_URL: &str = "CODE_ASSIST_ENDPOINT";
const CODE_ASSIST: &str = "https://cloudcode-pa.googleapis.com";

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let home = settings::folder("GEMINI_CLI_HOME", "");
    let system =
        var("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or("/etc/gemini-cli/settings.json".into());
    let layers =
        [home.join(".gemini/settings.json"), ".gemini/settings.json".into(), system.into()];
    let all = settings::json_layers(layers)?;
    let file = settings::nearest_dotenv(".gemini").unwrap_or_default();
    let in_file = settings::dotenv(&file)?;
    let setting = |name: &str| var(name).or(in_file.get(name).cloned());
    let login = text(&all["security"]["auth"]["selectedType"]).or(text(&all["selectedAuthType"]));
    let is_vertex = login
        .as_ref()
        .map_or(is_on(setting("GOOGLE_GENAI_USE_VERTEXAI")), |login| login == "vertex-ai");
    ensure!(!is_vertex, "it is set to use Vertex AI, which `run` cannot redirect");
    // Gemini CLI reads a project's file only in a folder that the user trusts.
    let is_users = file == home.join(".env") || file.starts_with(home.join(".gemini"));
    for name in [BASE_URL, LOGIN_URL] {
        ensure!(
            is_users || setting(name) == var(name),
            "{} sets {name}; if you trust that URL, export it",
            file.display()
        );
    }
    // It takes any base URL for a choice of its own that it then rejects, and no flag says otherwise.
    if login.is_none() && !is_on(setting("GOOGLE_GENAI_USE_GCA")) {
        eprintln!(
            "carryover: behind a gateway, `gemini -p` needs its way to sign in on record; choose one in \
             `gemini`, or set security.auth.selectedType to \"gemini-api-key\" in ~/.gemini/settings.json"
        );
    }
    launch.set(BASE_URL, routes.base(Base::Upstream("gemini", "").unless(setting(BASE_URL)))?);
    launch.set(LOGIN_URL, routes.to(&setting(LOGIN_URL).unwrap_or(CODE_ASSIST.into()))?);
    Ok(())
}
