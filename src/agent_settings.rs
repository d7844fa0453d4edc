//! Reads an agent's own settings, from its files and its environment.

use std::{
    collections::HashMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use figment::{
    Figment,
    providers::{Format, Toml},
};
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

/// Where an organisation puts its settings for Claude Code.
pub const CLAUDE_MANAGED: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

pub fn var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn is_on(value: Option<String>) -> bool {
    value
        .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&value.trim().to_lowercase()[..]))
}

pub fn home() -> PathBuf {
    dirs::home_dir().unwrap_or_default()
}

/// The folder that `variable` names, or else `usual` in the home folder.
pub fn folder(variable: &str, usual: &str) -> PathBuf {
    var(variable).map_or_else(|| home().join(usual), PathBuf::from)
}

/// A folder and those above it, nearest first.
pub fn upwards(from: &Path) -> Vec<PathBuf> {
    from.canonicalize().unwrap_or_default().ancestors().map(Path::to_owned).collect()
}

/// The same, as far as the root of the repository if there is one.
pub fn project(from: &Path) -> Vec<PathBuf> {
    let mut folders = upwards(from);
    let root = folders.iter().position(|folder| folder.join(".git").exists());
    folders.truncate(root.map_or(folders.len(), |root| root + 1));
    folders
}

/// A file that is not there is empty. One that cannot be read may hide an upstream.
pub fn read(file: &Path) -> anyhow::Result<String> {
    let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::IsADirectory];
    match fs::read_to_string(file) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) if absent.contains(&error.kind()) => Ok(String::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// With comments and trailing commas, as these agents allow.
pub fn parse_json(text: &str, source: &str) -> anyhow::Result<Value> {
    let root = CstRootNode::parse(text, &Default::default());
    let root = root.map_err(|error| anyhow!("{source} is not valid JSON: {error}"))?;
    Ok(root.to_serde_value().unwrap_or_default())
}

pub fn json(file: impl AsRef<Path>) -> anyhow::Result<Value> {
    parse_json(&read(file.as_ref())?, &file.as_ref().display().to_string())
}

/// Later files win.
pub fn json_layers(files: impl IntoIterator<Item = PathBuf>) -> anyhow::Result<Value> {
    Ok(merged(files.into_iter().map(json).collect::<anyhow::Result<Vec<_>>>()?))
}

/// The parser's message is left out, since it quotes the file.
pub fn parse_toml(text: &str) -> Option<Value> {
    Figment::from(Toml::string(text)).extract().ok()
}

pub fn toml(file: &Path) -> anyhow::Result<Value> {
    parse_toml(&read(file)?).with_context(|| format!("{} is not valid TOML", file.display()))
}

/// A line that cannot be read is passed over, so that an open quote in it hides no other.
pub fn dotenv(file: &Path) -> anyhow::Result<HashMap<String, String>> {
    let text = read(file)?;
    let is_readable =
        |line: &&str| dotenvy::from_read_iter(line.as_bytes()).all(|item| item.is_ok());
    let text = text.split(['\r', '\n']).filter(is_readable).collect::<Vec<_>>().join("\n");
    Ok(dotenvy::from_read_iter(text.as_bytes())
        .flatten()
        .filter(|(_, value)| !value.is_empty())
        .collect())
}

/// The first `.env` of those that Gemini CLI and Qwen Code look for, whose own folder is `own`.
pub fn nearest_dotenv(own: &str) -> Option<PathBuf> {
    let folders = upwards(Path::new(".")).into_iter().chain([home()]);
    folders
        .flat_map(|folder| [folder.join(own).join(".env"), folder.join(".env")])
        .find(|file| file.is_file())
}

/// Later layers win, member by member.
pub fn merged(layers: impl IntoIterator<Item = Value>) -> Value {
    fn merge(base: &mut Value, layer: Value) {
        match (base, layer) {
            (Value::Object(base), Value::Object(layer)) => {
                layer
                    .into_iter()
                    .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
            }
            (_, Value::Null) => {}
            (base, layer) => *base = layer,
        }
    }
    let mut all = Value::Null;
    layers.into_iter().for_each(|layer| merge(&mut all, layer));
    all
}

/// None, unless it is an object.
pub fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member))
}

/// A setting as text, unless it is absent or empty.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.trim().is_empty()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
