//! Codex. Its `-c` overrides outrank its files.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use runtime::client::Network;
use serde_json::Value;
use wire::hook::Agent;

use super::{
    Launch, Routes,
    settings::{self, merged, text, var},
};
use crate::hook::install;

pub(super) const OVERRIDE: [&str; 2] = ["-c", "--config"];
const CHANGES: &str = "behind a gateway, Codex no longer asks for its provider's models";

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    ensure!(!launch.has(&["--oss"]), "--oss picks its own URL");
    let config = config(launch)?;
    let provider = text(&config["model_provider"]).unwrap_or("openai".into());
    let in_file = settings::dotenv(&home().join(".env"))?;
    let lists_exceptions = ["NO_PROXY", "no_proxy"].iter().any(|name| in_file.contains_key(*name));
    routes.use_network(Network::of(|name| in_file.get(name).cloned().or(var(name))));
    ensure!(
        !lists_exceptions || !routes.session.network.has_proxy(),
        "its .env file fixes NO_PROXY"
    );
    let (key, url) = if provider == "openai" {
        let url = match text(&config["openai_base_url"]) {
            Some(own) => route(routes, &own)?,
            None => {
                if may_have_login(&config)? {
                    routes.spare("behind a gateway, a ChatGPT login loses its workspace's data residency and some features")?;
                }
                routes.spare_at_own("openai", CHANGES)?;
                routes.openai_or_chatgpt()?
            }
        };
        ("openai_base_url".into(), url)
    } else {
        let listed = &config["model_providers"][&provider];
        ensure!(
            listed["aws"].is_null() && provider != "amazon-bedrock",
            "Bedrock signs each request for its own host, so `run` cannot redirect it"
        );
        ensure!(
            !provider.contains('.'),
            "the provider `{provider}` has a dot in its name, and so cannot be overridden"
        );
        let own = text(&listed["base_url"]).with_context(|| {
            format!("the provider `{provider}` has no base_url in [model_providers]")
        })?;
        (format!("model_providers.{provider}.base_url"), route(routes, &own)?)
    };
    launch.add(&OVERRIDE, format!("{key}={}", Value::from(url)));
    Ok(())
}

fn home() -> PathBuf {
    install::own_folder(Agent::Codex)
}

/// Codex asks a provider for its models only over TLS, and knows OpenAI and Azure by their URL.
fn route(routes: &mut Routes<'_>, own: &str) -> anyhow::Result<String> {
    if own.trim().starts_with("https:") && routes.team().is_none() {
        routes.spare(CHANGES)?;
    }
    routes.to(own)
}

/// A login that is kept in the system's keyring cannot be seen from here.
fn may_have_login(config: &Value) -> anyhow::Result<bool> {
    let saved = settings::json(home().join("auth.json"))?;
    let is_hidden = text(&config["cli_auth_credentials_store"]).is_some_and(|it| it != "file");
    Ok(saved["tokens"].is_object() || is_hidden)
}

/// A project's own file is left out, because Codex does not let one choose the provider.
fn config(launch: &Launch) -> anyhow::Result<Value> {
    let user = |name: &str| match launch.has(&["--ignore-user-config"]) {
        true => Ok(Value::Null),
        false => settings::toml(&home().join(name)),
    };
    let files =
        merged([settings::toml(Path::new("/etc/codex/config.toml"))?, user("config.toml")?]);
    let overrides = merged(launch.values(&OVERRIDE).into_iter().filter_map(|(_, setting)| {
        let (key, value) = setting.split_once('=')?;
        settings::parse_toml(setting)
            .or_else(|| settings::parse_toml(&format!("{key}={}", Value::from(value.trim()))))
    }));
    let profile = match launch
        .value(&["-p", "--profile"])
        .or(text(&overrides["profile"]))
        .or(text(&files["profile"]))
    {
        Some(name) => {
            merged([files["profiles"][&name].clone(), user(&format!("{name}.config.toml"))?])
        }
        None => Value::Null,
    };
    Ok(merged([files, profile, overrides]))
}
