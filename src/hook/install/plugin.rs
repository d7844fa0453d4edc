//! The one file of a plugin, which is ours alone.

use anyhow::ensure;
use wire::hook::Agent;

const HEADER: &str = "// Written by `carryover hook install`, which replaces it.\n";
const ASK: &str = include_str!("../plugins/ask.js");
const IMPORT: &str = "import { ask } from \"./ask.js\";\n";
const COMMAND: &str = "[\"carryover\"]";

/// OpenCode takes every file in its folder, and every export of one, for a plugin.
pub(super) fn edit(agent: Agent, text: &str, command: Option<&[String]>) -> anyhow::Result<String> {
    let is_ours = text.is_empty() || text.starts_with(HEADER);
    let Some(command) = command else { return Ok(if is_ours { "" } else { text }.into()) };
    ensure!(is_ours, "it is not Carryover's; give it another name");
    let own = match agent {
        Agent::Pi => include_str!("../plugins/pi.js"),
        _ => include_str!("../plugins/opencode.js"),
    };
    let ask = ASK
        .replace("export function", "function")
        .replace(COMMAND, &serde_json::to_string(command)?);
    Ok(format!("{HEADER}{}", own.replace(IMPORT, &ask)))
}

pub(super) fn command(text: &str) -> Option<Vec<String>> {
    let (_, rest) = text.strip_prefix(HEADER)?.split_once("...ARGUMENTS] = ")?;
    serde_json::from_str(rest.lines().next()?.trim_end_matches(';')).ok()
}
