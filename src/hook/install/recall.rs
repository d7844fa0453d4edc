//! Registers `carryover mcp` with an agent, which gives its model the `recall` tool.

use std::path::PathBuf;

use anyhow::Context;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{Array, Item, value};
use wire::hook::Agent;

use super::{Change, codex_trust, entries, own_folder};
use crate::agent_settings::{self, folder};

const SERVER: &str = "carryover";
/// Claude Code asks before it calls any tool that its settings do not allow.
const CLAUDES_TOOL: &str = "mcp__carryover__recall";
/// Codex gives a server no other variables, and these say where the sessions are.
const VARIABLES: [&str; 3] = ["XDG_DATA_HOME", "CARRYOVER_DATA_DIR", "CARRYOVER_CONFIG"];

/// The file that lists the agent's servers, and the key that they are under.
fn place(agent: Agent) -> (PathBuf, &'static str) {
    let own = |name| own_folder(agent).join(name);
    match agent {
        Agent::Claude => (folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"), "mcpServers"),
        Agent::Codex => (own("config.toml"), "mcp_servers"),
        Agent::Copilot => (own("mcp-config.json"), "mcpServers"),
        Agent::Cursor | Agent::Pi => (own("mcp.json"), "mcpServers"),
        Agent::Gemini | Agent::Qwen => (own("settings.json"), "mcpServers"),
        Agent::OpenCode if own("opencode.jsonc").exists() => (own("opencode.jsonc"), "mcp"),
        Agent::OpenCode => (own("opencode.json"), "mcp"),
    }
}

pub fn is_registered(agent: Agent) -> bool {
    let (file, key) = place(agent);
    let text = agent_settings::read(&file).unwrap_or_default();
    text.contains(SERVER)
        && match agent {
            Agent::Codex => codex_trust::parse(&text)
                .is_ok_and(|it| it.get(key).is_some_and(|it| it.get(SERVER).is_some())),
            _ => agent_settings::parse_json(&text, "").is_ok_and(|it| it[key][SERVER].is_object()),
        }
}

/// Without a `command`, those that take the server out.
pub fn changes(agent: Agent, command: Option<&[String]>) -> anyhow::Result<Vec<Change>> {
    let ((file, key), command) = (place(agent), command.and_then(<[String]>::split_first));
    let server = Change::of(file, |text| match agent {
        Agent::Codex => in_toml(text, key, command),
        _ => entries::set(agent, text, &[key, SERVER], command.map(|it| entry(agent, it))),
    })?;
    let allowed = (agent == Agent::Claude)
        .then(|| Change::of(super::file(agent), |text| allow(text, command.is_some())));
    Ok([server].into_iter().chain(allowed.transpose()?).collect())
}

fn entry(agent: Agent, (program, arguments): (&String, &[String])) -> Value {
    match agent {
        Agent::OpenCode => {
            json!({ "type": "local", "command": ([std::slice::from_ref(program), arguments].concat()) })
        }
        Agent::Copilot => {
            json!({ "type": "local", "command": program, "args": arguments, "tools": ["*"] })
        }
        Agent::Claude => json!({ "type": "stdio", "command": program, "args": arguments }),
        Agent::Pi => json!({ "command": program, "args": arguments, "exposure": "direct" }),
        // Otherwise these ask before each call, and refuse it when nobody is there to ask.
        Agent::Gemini | Agent::Qwen => {
            json!({ "command": program, "args": arguments, "trust": true })
        }
        _ => json!({ "command": program, "args": arguments }),
    }
}

fn in_toml(text: &str, key: &str, command: Option<(&String, &[String])>) -> anyhow::Result<String> {
    codex_trust::edited(text, |document| {
        let servers = codex_trust::table(document.as_table_mut(), key)?;
        let Some((program, arguments)) = command else {
            servers.remove(SERVER);
            return Ok(());
        };
        let server = codex_trust::table(servers, SERVER)?;
        let wanted = [("command", value(program)), ("args", value(Array::from_iter(arguments)))];
        for (name, item) in wanted {
            if server.get(name).map(Item::to_string).is_none_or(|it| it.trim() != item.to_string())
            {
                server.insert(name, item);
            }
        }
        server.entry("env_vars").or_insert(value(Array::from_iter(VARIABLES)));
        Ok(())
    })
}

fn allow(text: &str, is_allowed: bool) -> anyhow::Result<String> {
    let tree: CstRootNode = entries::parse(Agent::Claude, text)?;
    let settings = tree.to_serde_value().unwrap_or_default();
    let listed = settings["permissions"]["allow"].as_array().cloned().unwrap_or_default();
    match (listed.iter().position(|tool| tool == CLAUDES_TOOL), is_allowed) {
        (Some(_), true) | (None, false) => return Ok(text.into()),
        (Some(_), false) if listed.len() == 1 => {
            return entries::set(Agent::Claude, text, &["permissions", "allow"], None);
        }
        (at, _) => {
            let permissions = tree
                .object_value_or_create()
                .and_then(|it| it.object_value_or_create("permissions"));
            let list = permissions.and_then(|it| it.array_value_or_create("allow"));
            let list = list.context("`permissions.allow` is not a list")?;
            match at {
                Some(at) => list.elements().swap_remove(at).remove(),
                None => drop(list.append(CstInputValue::from(CLAUDES_TOOL))),
            }
        }
    }
    Ok(tree.to_string())
}
