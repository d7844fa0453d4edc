//! OpenCode. It may use several providers in one session, and each gets a route of its own.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde_json::{Value, json};

use super::{
    Launch, Routes,
    routes::Base,
    settings::{self, members, merged, text, var},
};

const FILE: &str = "OPENCODE_CONFIG";
pub(super) const INLINE: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let inline = inline()?;
    let (global, project) = (global()?, merged([project(launch)?, inline.clone()]));
    let config = merged([global, project.clone()]);
    let mut providers = providers(&config)?;
    providers.retain(|(_, base)| routes.can_take(base));
    let model =
        launch.value(&["-m", "--model"]).or(text(&config["model"]).map(|model| expand(&model)));
    let chosen =
        model.as_deref().and_then(|model| model.split_once('/')).map(|(provider, _)| provider);
    ensure!(
        providers.iter().any(|(id, _)| chosen.is_none_or(|chosen| chosen == *id)),
        "`run` cannot redirect {}",
        chosen.map_or("any of its providers".into(), |id| format!("its provider `{id}`"))
    );
    // Without a choice on record it uses the last model, which may be at a provider with a login.
    let has_login = members(&logins()?).any(|(_, login)| login["type"] == "oauth");
    ensure!(chosen.is_some() || !has_login, "`run` cannot redirect a provider that has a login");
    // A server opens other projects too. In a file below theirs, our URLs replace none of their own.
    let serves = launch.has(&["serve", "web", "acp"]) && var(FILE).is_none();
    let (mut below, mut above) = (Vec::new(), vec![inline]);
    for (id, base) in providers {
        let layers = if serves && url(&project, id).is_none() { &mut below } else { &mut above };
        layers
            .push(json!({ "provider": { id: { "options": { "baseURL": routes.one_of_several(base, chosen == Some(id))? } } } }));
    }
    if !below.is_empty() {
        launch.set(FILE, routes.file("opencode.json", &merged(below).to_string())?);
    }
    launch.set(INLINE, merged([json!({})].into_iter().chain(above)).to_string());
    Ok(())
}

pub(super) fn inline() -> anyhow::Result<Value> {
    settings::parse_json(&var(INLINE).unwrap_or_default(), INLINE)
}

/// Those that are in use and can be redirected. Listing any other would turn it on.
fn providers(config: &Value) -> anyhow::Result<Vec<(&str, Base)>> {
    let logins = logins()?;
    ensure!(
        members(&logins).all(|(_, login)| login["type"] != "wellknown"),
        "it takes settings from your organisation's server, so its upstreams cannot be known"
    );
    let listed = &config["provider"];
    let versioned = |name, own_url| Base::Upstream(name, "/v1").unless(var(own_url));
    let built_in = [
        ("anthropic", "ANTHROPIC_API_KEY", versioned("anthropic", "ANTHROPIC_BASE_URL")),
        ("openai", "OPENAI_API_KEY", versioned("openai", "OPENAI_BASE_URL")),
        ("google", "GOOGLE_GENERATIVE_AI_API_KEY", Base::Upstream("gemini", "/v1beta")),
        ("openrouter", "OPENROUTER_API_KEY", Base::Url("https://openrouter.ai/api/v1".into())),
    ];
    let is_used =
        |id: &str, key| !listed[id].is_null() || !logins[id].is_null() || var(key).is_some();
    let built_in =
        built_in.into_iter().filter(|(id, key, _)| url(config, id).is_none() && is_used(id, key));
    let custom = members(listed).filter_map(|(id, _)| Some((id, Base::Url(url(config, id)?))));
    // A login's plugin, and a cloud's own signing, choose the URL themselves.
    let can_route = |id: &str| {
        let package = format!("{id} {}", listed[id]["npm"]);
        logins[id]["type"] != "oauth" && !package.contains("bedrock") && !package.contains("vertex")
    };
    Ok(custom
        .chain(built_in.map(|(id, _, base)| (id, base)))
        .filter(|(id, _)| can_route(id))
        .collect())
}

fn logins() -> anyhow::Result<Value> {
    settings::json(settings::folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json"))
}

fn url(config: &Value, id: &str) -> Option<String> {
    let provider = &config["provider"][id];
    text(&provider["options"]["baseURL"]).or(text(&provider["api"])).map(|url| expand(&url))
}

fn global() -> anyhow::Result<Value> {
    let folder = settings::folder("XDG_CONFIG_HOME", ".config").join("opencode");
    settings::json_layers(
        [folder.join("config.json")]
            .into_iter()
            .chain(files_in(folder))
            .chain(var(FILE).map(PathBuf::from)),
    )
}

fn project(launch: &Launch) -> anyhow::Result<Value> {
    // Without a message to run, an argument that is a folder is the project.
    let named = launch
        .arguments
        .iter()
        .find(|argument| Path::new(argument).is_dir() && !launch.has(&["run"]));
    let mut folders = settings::project(Path::new(
        &launch.value(&["--dir"]).or(named.cloned()).unwrap_or(".".into()),
    ));
    folders.retain(|_| !settings::is_on(var("OPENCODE_DISABLE_PROJECT_CONFIG")));
    folders.reverse();
    let own =
        folders.iter().cloned().chain([settings::home()]).map(|folder| folder.join(".opencode"));
    let own = own.chain(var("OPENCODE_CONFIG_DIR").map(PathBuf::from));
    settings::json_layers(folders.iter().cloned().chain(own).flat_map(files_in))
}

fn files_in(folder: PathBuf) -> [PathBuf; 2] {
    ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name))
}

/// Fills in each `{env:NAME}`.
fn expand(setting: &str) -> String {
    let mut pieces = setting.split("{env:");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
        text + &var(name).unwrap_or_default() + rest
    })
}
