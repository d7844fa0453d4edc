//! The hook by which a redirected session of Claude Code keeps its gateway.
//!
//! It runs at each start and each prompt. So a session that moves to the background keeps the gateway
//! up, and one that is started there again days later brings the gateway back.

use std::{net::SocketAddr, os::unix::process::parent_id, path::Path};

use anyhow::ensure;
use config::Config;
use gateway::Launched;
use serde_json::{Value, json};
use wire::hook::Agent;

use super::{Place, Routes, claude_code, gateway::join, routes, settings::var};
use crate::{data_dir::DataDir, failure::refused, hook, program, terminal};

/// Longer than a gateway that is stopping takes to finish.
const TIMEOUT_SECONDS: u32 = 60;

/// The `hooks` of its settings. With `exec`, the session's own process is our parent.
pub(super) fn hooks(routes: &mut Routes<'_>) -> anyhow::Result<Value> {
    let Place { file, data_dir, .. } = routes.place;
    let mut words = vec!["env".into(), format!("{}={}", DataDir::VARIABLE, data_dir.0.display())];
    words.extend([program::keep(data_dir)?.display().to_string(), "rejoin".into()]);
    words.extend([routes.session_name()?, routes.gateway()?.address.to_string()]);
    if let Some(file) = file {
        words.extend(["--config".into(), std::path::absolute(file)?.display().to_string()]);
    }
    let command = format!("exec {}", shlex::try_join(words.iter().map(String::as_str))?);
    let hooks = json!([{ "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }] }]);
    Ok(json!({ "SessionStart": hooks, "UserPromptSubmit": hooks, "SubagentStart": hooks }))
}

/// It refuses if no gateway of ours can be at `address`. That holds the prompt back, which would
/// otherwise fail, or take the user's key to whichever program has that port now.
pub fn rejoin(file: Option<&Path>, name: &str, address: SocketAddr) -> anyhow::Result<()> {
    ensure!(name.bytes().all(|it| it.is_ascii_hexdigit()), "that is no launch's name");
    // A gateway that is running goes on even if its file has gone bad.
    let config = Config::load_without_unknown_variables(file).0;
    let config = &config.unwrap_or_else(|_| DataDir::bare_config());
    let data_dir = &DataDir::locate(config)?;
    let session = Launched::in_data_dir(&data_dir.0).session(name);
    let session = session.unwrap_or_else(|| routes::session(config, claude_code::network(var)));
    let joined =
        join(Place { config, file, data_dir }, parent_id(), (name, &session), Some(address));
    if let (Err(error), false) =
        (joined, data_dir.listening().is_some_and(|up| up.address == address))
    {
        let way_out = "Leave the session, and go on with `carryover run -- claude --resume`";
        return Err(refused(format!(
            "this session's gateway is gone: {}. {way_out}",
            terminal::causes(&error)
        ))
        .into());
    }
    // A hook can give the model a memo at once, where the gateway must wait for a reply to add it to.
    if !matches!(hook::install::installed(Agent::Claude), Ok(Some(_))) {
        hook::answer_beside_gateway(Agent::Claude, file);
    }
    Ok(())
}
