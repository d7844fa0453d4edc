//! Seeing and steering what is carried, through the commands and the API of real deployments.

pub mod access;
mod edits;
mod erasing;
mod figures;
mod minted;
mod random;
mod redacting;

use axum::http::{Request, StatusCode};
use rig::eventually;
use scripted::{Session, send};
use serde_json::Value;

use crate::stage::Stage;

impl Stage {
    /// Runs a command, and returns its exit code and all that it printed.
    pub fn run(&self, arguments: &[&str]) -> (i32, String) {
        let output = self.command(arguments[0]).args(&arguments[1..]).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    #[track_caller]
    pub fn text(&self, arguments: &[&str]) -> String {
        let (code, text) = self.run(arguments);
        assert_eq!(code, 0, "{arguments:?}: {text}");
        text
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// Calls the first gateway's API. `route` is a method and what follows `/v1/`.
    pub async fn api(&self, key: &str, route: &str, body: Value) -> (StatusCode, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let head =
            Request::builder().method(method).uri(format!("{}/v1/{path}", self.gateway().admin));
        let head = head
            .header("content-type", "application/json")
            .header("authorization", format!("Bearer {key}"));
        let reply = send((head, body.to_string())).await.unwrap();
        (reply.status, reply.json())
    }

    /// Takes a turn, and returns its branch once the store has seen it.
    pub async fn sighted(&self, key: &str, session: &mut Session) -> String {
        let asked_at = chrono::Utc::now();
        let reply = send(session.turn(self.url())).await.unwrap();
        session.assistant(&reply.text());
        let seen = async || {
            let (_, page) = self.api(key, "GET branches", Value::Null).await;
            let is_new = |branch: &&Value| {
                let at = branch["last_used_at"]
                    .as_str()
                    .and_then(|at| at.parse::<chrono::DateTime<chrono::Utc>>().ok());
                branch["session"] == session.id[..] && at > Some(asked_at)
            };
            Some(page["data"].as_array()?.iter().find(is_new)?["id"].as_str()?.to_owned())
        };
        eventually("the branch's sighting", seen).await.unwrap()
    }

    /// Loses every boundary's record, and nothing else.
    pub async fn lose_boundaries(&self) {
        for key in self.boundaries().await {
            self.redis::<()>(&["DEL", &key]).await;
        }
    }
}

/// The lines of a revision that `show --json` printed.
fn texts(shown: &Value) -> Vec<&str> {
    shown["revision"]["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line["text"].as_str().unwrap())
        .collect()
}
