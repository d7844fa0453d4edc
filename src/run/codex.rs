//! Codex. Its `-c` overrides outrank its files.

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{
    Launch, Routes,
    settings::{self, merged, text},
};

const OVERRIDE: [&str; 2] = ["-c", "--config"];

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    ensure!(
        !launch.has(&["--oss"]),
        "--oss picks its own URL; add that server to [model_providers] in config.toml"
    );
    let config = config(launch)?;
    let provider = text(&config["model_provider"]).unwrap_or("openai".into());
    let (key, url) = if provider == "openai" {
        let url = match text(&config["openai_base_url"]) {
            Some(own) => routes.to(&own)?,
            None => routes.openai_or_chatgpt()?,
        };
        ("openai_base_url".into(), url)
    } else {
        let listed = &config["model_providers"][&provider];
        ensure!(
            listed["aws"].is_null() && provider != "amazon-bedrock",
            "Bedrock signs each request for its own host, so the gateway cannot stand between"
        );
        ensure!(
            !provider.contains('.'),
            "the provider `{provider}` cannot be overridden; name it without a dot"
        );
        let own = text(&listed["base_url"]).with_context(|| {
            format!("the provider `{provider}` has no base_url in [model_providers]")
        })?;
        (format!("model_providers.{provider}.base_url"), routes.to(&own)?)
    };
    launch.add(&OVERRIDE, format!("{key}={}", Value::from(url)));
    Ok(())
}

/// A project's own file is left out, because Codex does not let one choose the provider.
fn config(launch: &Launch) -> anyhow::Result<Value> {
    let home = settings::folder("CODEX_HOME", ".codex");
    let user = |name: &str| match launch.has(&["--ignore-user-config"]) {
        true => Ok(Value::Null),
        false => settings::toml(&home.join(name)),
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
