//! aider. Its `.env` files outrank its environment, and its flags outrank both.

use std::{collections::HashMap, path::PathBuf};

use anyhow::ensure;
use runtime::client::Network;

use super::{
    Launch, Routes,
    routes::Base,
    settings::{self, is_on, var},
};

const OPENAI: &str = "OPENAI_API_BASE";

/// The prefix of a model's name, its variables, and the base URL that it has without them.
fn others() -> [(&'static str, [&'static str; 2], Base); 4] {
    [
        (
            "anthropic",
            ["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"],
            Base::Upstream("anthropic", ""),
        ),
        ("gemini", ["GEMINI_API_BASE"; 2], Base::Upstream("gemini", "/v1beta")),
        (
            "openrouter",
            ["OPENROUTER_API_BASE"; 2],
            Base::Url("https://openrouter.ai/api/v1".into()),
        ),
        ("deepseek", ["DEEPSEEK_API_BASE"; 2], Base::Url("https://api.deepseek.com/beta".into())),
    ]
}

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let Settings { variables, options } = Settings::read(launch)?;
    let variable = |name: &str| variables.get(name).cloned().or(var(name));
    let option = |name: &str| {
        let own_variable = format!("AIDER_{}", name.to_uppercase().replace('-', "_"));
        let given = launch.value(&[&format!("--{name}")]);
        given.or(variable(&own_variable)).or(options.get(name).cloned())
    };
    routes.use_network(Network::of(variable));
    routes.trusts_anyone =
        launch.has(&["--no-verify-ssl"]) || option("verify-ssl").is_some_and(|it| !is_on(Some(it)));
    let model = option("model").unwrap_or_default();
    let chosen = model.split_once('/').map(|(provider, _)| provider);
    if let Some(provider) = chosen {
        ensure!(
            provider == "openai" || others().iter().any(|(known, ..)| *known == provider),
            "its model is at `{provider}`, and `run` can redirect only openai, anthropic, gemini, openrouter and deepseek"
        );
    }
    let as_option = option("openai-api-base");
    let own = as_option.clone().or(variable("OPENAI_BASE_URL")).or(variable(OPENAI));
    let openai = routes
        .one_of_several(Base::Upstream("openai", "/v1").unless(own), chosen == Some("openai"))?;
    let mut redirects = vec![("OPENAI_BASE_URL", openai.clone()), (OPENAI, openai.clone())];
    for (provider, [name, other_name], usual) in others() {
        let base = usual.unless(variable(name).or(variable(other_name)));
        if routes.can_take(&base) || chosen == Some(provider) {
            redirects.push((name, routes.one_of_several(base, chosen == Some(provider))?));
        }
    }
    redirects.extend(routes.proxy_exceptions());
    // A flag of ours would hide the whole list that its configuration file gives that flag.
    let hides_list = options.contains_key("set-env") && launch.values(&["--set-env"]).is_empty();
    for (name, url) in redirects {
        if variables.contains_key(name) {
            ensure!(
                !hides_list,
                "{name} is set where only --set-env overrides it, which would hide the set-env list in .aider.conf.yml; export it instead"
            );
            launch.add(&["--set-env"], format!("{name}={url}"));
        }
        launch.set(name, url);
    }
    if as_option.is_some() {
        launch.replace("--openai-api-base", openai);
    }
    Ok(())
}

#[derive(Default)]
struct Settings {
    /// From its `.env` files and `set-env`.
    variables: HashMap<String, String>,
    /// From its configuration files.
    options: HashMap<String, String>,
}

impl Settings {
    fn read(launch: &Launch) -> anyhow::Result<Self> {
        let root = settings::project(".".as_ref()).pop().filter(|root| root.join(".git").exists());
        let folders =
            || [Some(settings::home()), root.clone(), Some(PathBuf::new())].into_iter().flatten();
        let (mut found, mut assignments) = (Self::default(), Vec::new());
        let given = launch.value(&["-c", "--config"]).map(PathBuf::from);
        for file in folders().map(|folder| folder.join(".aider.conf.yml")).chain(given) {
            assignments.extend(found.read_options(&settings::read(&file)?));
        }
        let given = launch
            .value(&["--env-file"])
            .or(found.options.get("env-file").cloned())
            .map(PathBuf::from);
        for file in folders().map(|folder| folder.join(".env")).chain(given) {
            found.variables.extend(settings::dotenv(&file)?);
        }
        assignments.extend(
            launch.values(&["--set-env"]).into_iter().map(|(_, assignment)| assignment.to_owned()),
        );
        let assignments = assignments.iter().filter_map(|assignment| assignment.split_once('='));
        found
            .variables
            .extend(assignments.map(|(name, value)| (name.trim().into(), value.trim().into())));
        for file in folders().map(|folder| folder.join(".aider.model.settings.yml")) {
            if settings::read(&file)?.contains("api_base") {
                eprintln!(
                    "carryover: a model that has an api_base in {} goes past the gateway",
                    file.display()
                );
                break;
            }
        }
        Ok(found)
    }

    /// The file is one flat table. Returns the items of `set-env`.
    fn read_options(&mut self, yaml: &str) -> Vec<String> {
        let plain = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        let (mut key, mut assignments) = ("", Vec::new());
        for line in yaml
            .split(['\r', '\n'])
            .filter_map(|line| line.split(" #").next())
            .filter(|line| !line.starts_with('#'))
        {
            let value = match (line.trim_start().strip_prefix("- "), line.split_once(':')) {
                (Some(item), _) => item,
                (None, Some((name, value))) => {
                    key = name.trim();
                    self.options.insert(key.into(), plain(value));
                    value
                }
                (None, None) => continue,
            };
            assignments.extend(
                value
                    .trim()
                    .trim_matches(['[', ']'])
                    .split(',')
                    .map(plain)
                    .filter(|_| key == "set-env"),
            );
        }
        assignments
    }
}
