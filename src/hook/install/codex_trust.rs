//! Codex runs a hook only if `config.toml` holds its hash, under its place in `hooks.json`. So ours
//! are entered there, and the user's own entries follow their hooks if ours moved those.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use capsule::Hex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toml_edit::{DocumentMut, Item, Table, TableLike};
use wire::hook::Agent;

use super::{Change, entries};
use crate::agent_settings::{folder, members, var};

const DEFAULT_TIMEOUT_SECONDS: u64 = 600;
/// What stands in those keys for hooks that are given with `-c`.
const FLAGS_FILE: &str = "/<session-flags>/config.toml";

/// A handler, the key of its entry, and its event's name in `hooks.json` and in that key.
struct Placed {
    handler: Value,
    key: String,
    name: String,
    event: String,
}

/// As Codex spells it in those keys.
pub(super) fn home() -> PathBuf {
    let home = folder("CODEX_HOME", ".codex");
    var("CODEX_HOME").and_then(|_| home.canonicalize().ok()).unwrap_or(home)
}

pub(super) fn parse(text: &str) -> anyhow::Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count());
        anyhow!("it is not valid TOML, at line {}", line + 1)
    })
}

/// `text` as `change` leaves it, with its line endings.
pub(super) fn edited(
    text: &str,
    change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>,
) -> anyhow::Result<String> {
    let mut document = parse(text)?;
    let untouched = document.to_string();
    change(&mut document)?;
    Ok(match document.to_string() {
        edited if edited == untouched => text.into(),
        edited if text.contains("\r\n") => edited.replace("\r\n", "\n").replace('\n', "\r\n"),
        edited => edited,
    })
}

pub(super) fn edit(text: &str, hooks: &Change) -> anyhow::Result<String> {
    edited(text, |document| trust(document, hooks))
}

fn trust(document: &mut DocumentMut, hooks: &Change) -> anyhow::Result<()> {
    let (before, after) = (placed(&hooks.file, &hooks.before)?, placed(&hooks.file, &hooks.after)?);
    let is_ours = |placed: &&Placed| entries::is_ours(Agent::Codex, &placed.handler);
    let state = table(table(document.as_table_mut(), "hooks")?, "state")?;
    let stays = |old: &Placed| after.iter().filter(is_ours).any(|new| new.key == old.key);
    for gone in before.iter().filter(is_ours).filter(|old| !stays(old)) {
        state.remove(&gone.key);
    }
    let others =
        before.iter().filter(|it| !is_ours(it)).zip(after.iter().filter(|it| !is_ours(it)));
    // A hook only ever moves up, to a place that has been left by then.
    for (old, new) in others.filter(|(old, new)| old.key != new.key) {
        state.remove(&new.key);
        state.remove(&old.key).map(|entry| state.insert(&new.key, entry));
    }
    for ours in after.iter().filter(is_ours) {
        let (entry, hash) = (table(state, &ours.key)?, hash(ours));
        if entry.get("trusted_hash").and_then(Item::as_str) != Some(&hash) {
            entry.insert("trusted_hash", toml_edit::value(hash));
        }
    }
    Ok(())
}

/// The settings that give Codex the hooks of `json` for one launch, and its trust in them.
pub(super) fn overrides(json: &str) -> anyhow::Result<Vec<String>> {
    let (mut settings, mut trust) = (Vec::new(), Vec::new());
    for placed in placed(Path::new(FLAGS_FILE), json)? {
        let Placed { handler, key, name, .. } = &placed;
        let (command, timeout) = (&handler["command"], &handler["timeout"]);
        let handler = format!(r#"{{type="command",command={command},timeout={timeout}}}"#);
        settings.push(format!("hooks.{name}=[{{hooks=[{handler}]}}]"));
        trust.push(format!("{}={{trusted_hash={}}}", json!(key), json!(hash(&placed))));
    }
    settings.push(format!("hooks.state={{{}}}", trust.join(",")));
    Ok(settings)
}

fn placed(file: &Path, json: &str) -> anyhow::Result<Vec<Placed>> {
    let settings = entries::parse(Agent::Codex, json)?.to_serde_value().unwrap_or_default();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter().enumerate();
    let mut placed = Vec::new();
    for (name, groups) in members(&settings["hooks"]) {
        let snake =
            name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
        let event = snake.collect::<String>().trim_start_matches('_').to_lowercase();
        for (group_index, group) in items(groups) {
            placed.extend(items(&group["hooks"]).map(|(index, handler)| {
                let key = format!("{}:{event}:{group_index}:{index}", file.display());
                Placed { handler, key, name: name.into(), event: event.clone() }
            }));
        }
    }
    Ok(placed)
}

/// Of the handler with its defaults filled in, as compact JSON with its keys in order.
fn hash(Placed { handler, event, .. }: &Placed) -> String {
    let timeout = handler["timeout"].as_u64().unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let handler = json!({ "async": false, "command": handler["command"], "timeout": timeout, "type": "command" });
    let identity = json!({ "event_name": event, "hooks": [handler] }).to_string();
    format!("sha256:{}", Hex::<32>(Sha256::digest(identity).into()))
}

/// One that is made here is written only once it holds something.
pub(super) fn table<'a>(
    parent: &'a mut dyn TableLike,
    key: &str,
) -> anyhow::Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent
        .get_mut(key)
        .and_then(Item::as_table_like_mut)
        .with_context(|| format!("`{key}` is not a table"))
}
