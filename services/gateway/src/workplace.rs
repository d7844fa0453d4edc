//! Which project a request is in, and that project's rules for every session.
//!
//! A gateway on its user's own machine reads both from the disk. A team's gateway is told them in two
//! headers, by the gateway that `carryover run` puts in front of it.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use capsule::{Allowance, Project, Unit};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use runtime::server::compute;
use window::Workplace;

const PROJECT: HeaderName = HeaderName::from_static("x-carryover-project");
const RULES: HeaderName = HeaderName::from_static("x-carryover-rules");
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const ROOM_IN_REQUEST: Allowance = Allowance { most: 10_000, unit: Unit::Tokens };
/// With Base64, it stays under the 8 KiB that most proxies allow a header.
const ROOM_IN_HEADER: Allowance = Allowance { most: 1250, unit: Unit::Tokens };
/// A network's disk may hang.
const MAX_WAIT_FOR_DISK: Duration = Duration::from_millis(200);

/// Finds the project that a folder is in, and fits its rules into an allowance.
pub type ReadWorkplace = Arc<dyn Fn(&str, Allowance) -> Workplace + Send + Sync>;

pub(crate) fn in_headers(headers: &HeaderMap) -> Workplace {
    let path = headers.get(PROJECT).and_then(|it| percent_decode(it.as_bytes()).decode_utf8().ok());
    let rules = headers.get(RULES).and_then(|it| String::from_utf8(BASE64.decode(it).ok()?).ok());
    Workplace { project: path.and_then(|path| path.parse().ok()), rules: rules.map(Into::into) }
}

/// Tells a team's gateway of the `folder` in which an agent was launched.
pub(crate) async fn add_headers(disk: &ReadWorkplace, folder: &Project, headers: &mut HeaderMap) {
    let Workplace { project, rules } = read(disk, folder.as_str(), ROOM_IN_HEADER).await;
    let path = project.map(|it| utf8_percent_encode(it.as_str(), ESCAPED).to_string());
    for (name, value) in [(PROJECT, path), (RULES, rules.map(|rules| BASE64.encode(&*rules)))] {
        headers.extend(value.and_then(|value| Some((name, HeaderValue::try_from(value).ok()?))));
    }
}

/// The folder that the agent has `stated` counts for more than the one that was `declared` at its
/// launch, since an option may have sent it elsewhere.
pub(crate) async fn find(
    disk: Option<&ReadWorkplace>,
    stated: Option<&str>,
    declared: &Workplace,
) -> Workplace {
    let root = declared.project.as_ref().map(Project::as_str);
    match (disk, stated.or(root)) {
        (_, None) => Workplace::default(),
        (Some(disk), Some(folder)) => read(disk, folder, ROOM_IN_REQUEST).await,
        (None, Some(folder)) if root.is_some_and(|root| is_within(folder, root)) => {
            declared.clone()
        }
        (None, Some(folder)) => Workplace { project: folder.parse().ok(), rules: None },
    }
}

fn is_within(folder: &str, root: &str) -> bool {
    folder.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

async fn read(disk: &ReadWorkplace, folder: &str, room: Allowance) -> Workplace {
    let (disk, folder) = (disk.clone(), folder.to_owned());
    let read = compute(move || disk(&folder, room));
    tokio::time::timeout(MAX_WAIT_FOR_DISK, read).await.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_team_gets_the_rules_of_the_launch_only_while_the_agent_works_there() {
        let launched = Workplace {
            project: "/home/ann/50% café".parse().ok(),
            rules: Some("Tabs.\n".into()),
        };
        let (mut headers, on_disk) = (HeaderMap::new(), launched.clone());
        let disk: ReadWorkplace = Arc::new(move |_, _| on_disk.clone());
        add_headers(&disk, launched.project.as_ref().unwrap(), &mut headers).await;
        let elsewhere = |path: &str| Workplace { project: path.parse().ok(), rules: None };
        for (stated, expected) in [
            (None, launched.clone()),
            (Some("/home/ann/50% café/src"), launched.clone()),
            (Some("/home/ann/50% café2"), elsewhere("/home/ann/50% café2")),
        ] {
            assert_eq!(find(None, stated, &in_headers(&headers)).await, expected, "{stated:?}");
        }
    }
}
