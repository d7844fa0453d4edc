//! Makes `carryover statusline` Claude Code's status line, unless the user has one of their own.

use anyhow::ensure;
use serde_json::json;
use wire::hook::Agent;

use super::{Change, entries};

const KEY: &str = "statusLine";

/// Without a `command`, the one that takes ours out.
pub fn change(command: Option<&[String]>) -> anyhow::Result<Change> {
    let command =
        command.map(|words| shlex::try_join(words.iter().map(String::as_str))).transpose()?;
    Change::of(super::file(Agent::Claude), |text| {
        let line =
            entries::parse(Agent::Claude, text)?.to_serde_value().unwrap_or_default()[KEY].take();
        let words = line["command"].as_str().and_then(shlex::split).unwrap_or_default();
        let is_ours = matches!(&words[..], [program, first, ..] if entries::is_our_program(program) && first == "statusline");
        if !line.is_null() && !is_ours {
            ensure!(
                command.is_none(),
                "it has a status line of your own, which can call `carryover statusline`"
            );
            return Ok(text.into());
        }
        entries::set(
            Agent::Claude,
            text,
            &[KEY],
            command.map(|it| json!({ "type": "command", "command": it })),
        )
    })
}
