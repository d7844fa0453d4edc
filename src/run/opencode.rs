//! OpenCode. It may use several providers in one session, and each gets a route of its own.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;

use super::{
    Launch, Routes,
    settings::{self, merged, text, var},
};

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
/// Providers that need no base URL: the id, the variable of its key, and its upstream with a path.
const BUILT_IN: [(&str, &str, &str, &str); 3] = [
    ("anthropic", "ANTHROPIC_API_KEY", "anthropic", "/v1"),
    ("openai", "OPENAI_API_KEY", "openai", "/v1"),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY", "gemini", "/v1beta"),
];
const OPENROUTER: &str = "https://openrouter.ai/api/v1";

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let inline = settings::parse_json(&var(INLINE).unwrap_or_default(), INLINE)?;
    let config = merged(
        files()
            .iter()
            .map(|file| settings::json(file))
            .collect::<anyhow::Result<Vec<_>>>()?
            .into_iter()
            .chain([inline.clone()]),
    );
    let logins = settings::json(
        &settings::folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json"),
    )?;
    let is_remote =
        logins.as_object().into_iter().flatten().any(|(_, login)| login["type"] == "wellknown");
    ensure!(
        !is_remote,
        "it takes settings from your organisation's server, so its upstreams cannot be known"
    );

    let listed = |id: &str| &config["provider"][id];
    let own = |id: &str| {
        text(&listed(id)["options"]["baseURL"]).or(text(&listed(id)["api"])).map(|url| expand(&url))
    };
    // Listing a provider would turn it on, so only those in use are listed.
    let is_used =
        |id: &str, key| !listed(id).is_null() || !logins[id].is_null() || var(key).is_some();
    let custom = config["provider"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(id, _)| Some((&id[..], own(id)?.into(), "", "")));
    let built_in = BUILT_IN.iter().filter(|(id, key, ..)| own(id).is_none() && is_used(id, key));
    let built_in = built_in.map(|&(id, _, name, path)| {
        (id, var(&format!("{}_BASE_URL", id.to_uppercase())), name, path)
    });
    let openrouter = (own("openrouter").is_none() && is_used("openrouter", "OPENROUTER_API_KEY"))
        .then(|| ("openrouter", Some(OPENROUTER.into()), "", ""));
    // A login's plugin, and a cloud's own signing, choose the URL themselves.
    let can_route = |id: &str| {
        logins[id]["type"] != "oauth"
            && !["bedrock", "vertex"]
                .iter()
                .any(|cloud| format!("{id} {}", listed(id)["npm"]).contains(cloud))
    };
    let providers: Vec<_> =
        custom.chain(built_in).chain(openrouter).filter(|(id, ..)| can_route(id)).collect();

    let model =
        launch.value(&["-m", "--model"]).or(text(&config["model"]).map(|model| expand(&model)));
    let chosen =
        model.as_deref().and_then(|model| model.split_once('/')).map(|(provider, _)| provider);
    ensure!(
        providers.iter().any(|(id, ..)| chosen.is_none_or(|chosen| chosen == *id)),
        "the gateway cannot stand before {}; it needs a provider with an API key: anthropic, openai, google, openrouter, or one with options.baseURL",
        chosen.map_or("any of its providers".into(), |id| format!("its provider `{id}`"))
    );
    let mut layers = vec![inline];
    for (id, own, name, path) in providers {
        layers.push(json!({ "provider": { id: { "options": { "baseURL": routes.own_or(own, name, path)? } } } }));
    }
    launch.set(INLINE, merged(layers).to_string());
    Ok(())
}

/// Lowest precedence first.
fn files() -> Vec<PathBuf> {
    let in_folder =
        |folder: PathBuf| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let global = settings::folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let project = || {
        settings::project()
            .into_iter()
            .rev()
            .filter(|_| !settings::is_on(var("OPENCODE_DISABLE_PROJECT_CONFIG")))
    };
    let own_folders = project()
        .chain([settings::home()])
        .map(|folder| folder.join(".opencode"))
        .chain(var("OPENCODE_CONFIG_DIR").map(PathBuf::from));
    let first = [global.join("config.json")]
        .into_iter()
        .chain(in_folder(global))
        .chain(var("OPENCODE_CONFIG").map(PathBuf::from));
    first.chain(project().chain(own_folders).flat_map(in_folder)).collect()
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
