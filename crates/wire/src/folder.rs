//! The folder in which an agent tells its model that it works.
//!
//! Only text that the agent itself writes is looked at, so no file and no tool's output can name another.

use memchr::memmem;

use crate::{
    json::Json,
    message::{Part, Role},
    rules::Agent,
    transcript::Transcript,
};

/// In a message in the user's role, the folder is near the start.
const MAX_OFFSET_BYTES: usize = 1024;
const MAX_PATH_BYTES: usize = 4096;

/// What stands before the folder, as JSON spells it, and how a text in the user's role opens if it may
/// hold that.
fn wording(agent: Agent) -> Option<(&'static str, Option<&'static str>)> {
    Some(match agent {
        Agent::ClaudeCode => (" - Primary working directory: ", Some("<system-reminder>")),
        Agent::Codex => ("<cwd>", Some("<environment_context>")),
        Agent::OpenCode => (r"<env>\n  Working directory: ", None),
        Agent::Pi => (r"<cwd>\n", None),
        Agent::GeminiCli => (r"**Workspace Directories:**\n  - ", Some("<session_context>")),
        Agent::QwenCode => ("currently working in the directory: ", Some("<system-reminder>")),
        Agent::Cline => (". Working Directory: ", None),
        Agent::Aider | Agent::Unknown => return None,
    })
}

pub(crate) fn in_instructions(agent: Agent, system: Option<Json<'_>>) -> Option<String> {
    after(wording(agent)?.0, system?.bytes(), usize::MAX)
}

pub(crate) fn in_history(agent: Agent, transcript: &Transcript<'_>) -> Option<String> {
    let (marker, opening) = wording(agent)?;
    let in_own = transcript.harness.iter().find_map(|it| after(marker, it.bytes(), usize::MAX));
    let users = transcript.messages.iter().filter(|message| message.role == Role::User);
    in_own.or_else(|| {
        users.flat_map(|message| &message.parts).find_map(|part| match part {
            Part::Text(text, sent) if text.starts_with(opening?) => {
                after(marker, sent.bytes(), MAX_OFFSET_BYTES)
            }
            _ => None,
        })
    })
}

/// From `marker` to the end of its line or element.
fn after(marker: &str, json: &[u8], within: usize) -> Option<String> {
    let rest =
        &json[memmem::find(json, marker.as_bytes()).filter(|at| *at <= within)? + marker.len()..];
    let mut length = 0;
    loop {
        length += match rest.get(length..).filter(|_| length <= MAX_PATH_BYTES)? {
            [b'\\', b'n', ..] | [b'"', ..] | [b'<', b'/', ..] => break,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
    let path: String = serde_json::from_slice(&[b"\"", &rest[..length], b"\""].concat()).ok()?;
    Some(path.trim().to_owned()).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_ends_with_its_line_or_its_element() {
        for (text, expected) in [
            ("<cwd>/home/ann/orders</cwd>", Some("/home/ann/orders")),
            ("<cwd>/home/ann/my \"new\" café\nNext", Some("/home/ann/my \"new\" café")),
            ("<cwd>C:\\new\\orders\n", Some("C:\\new\\orders")),
            ("<cwd>/at/the/end", Some("/at/the/end")),
            ("<cwd></cwd>", None),
            ("nothing", None),
        ] {
            let found = after("<cwd>", json!(text).to_string().as_bytes(), usize::MAX);
            assert_eq!(found.as_deref(), expected, "{text}");
        }
    }
}
