//! A conversation, with any labels.

use anyhow::{Context, anyhow, ensure};
use derive_more::Display;
use fancy_regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::turns::{self, Turn};

pub struct Case {
    pub id: String,
    pub turns: Vec<Turn>,
    pub keep: Vec<Entry>,
    pub drop: Vec<Entry>,
    pub never: Vec<Entry>,
}

/// Regular expressions that one line must all match.
#[derive(Deserialize, Display)]
#[display("/{}/", self.patterns().join("/ /"))]
#[serde(untagged, expecting = "a regular expression or a list of them")]
pub enum Entry {
    One(String),
    All(Vec<String>),
}

/// A case as it stands in a file. Keys of its author's own are allowed.
#[derive(Deserialize)]
struct Written {
    #[serde(alias = "messages")]
    turns: Vec<Value>,
    keep: Option<Vec<Entry>>,
    drop: Option<Vec<Entry>>,
    never: Option<Vec<Entry>>,
}

impl Case {
    /// `number` counts the file's cases from 1, and names one that has no id.
    pub fn read(written: Value, number: usize) -> anyhow::Result<Self> {
        let id = match &written["id"] {
            Value::Null => format!("#{number}"),
            Value::String(id) => id.clone(),
            id => id.to_string(),
        };
        Self::named(id.clone(), written).map_err(|error| anyhow!("case {id}: {error:#}"))
    }

    fn named(id: String, written: Value) -> anyhow::Result<Self> {
        let written = if written.is_array() { json!({ "turns": written }) } else { written };
        ensure!(
            written.get("turns").or(written.get("messages")).is_some(),
            "it has no `messages` or `turns`"
        );
        let written: Written = serde_json::from_value(written)?;
        let mut turns = turns::read(&written.turns)?;
        ensure!(!turns.is_empty(), "it has no message of the user's, the assistant's or a tool's");
        if !turns.contains(&Turn::Compaction) {
            turns.push(Turn::Compaction);
        }
        let [keep, drop, never] =
            [written.keep, written.drop, written.never].map(Option::unwrap_or_default);
        for entry in [&keep, &drop, &never].into_iter().flatten() {
            ensure!(!entry.compile()?.is_empty(), "an empty entry would match every line");
        }
        Ok(Self { id, turns, keep, drop, never })
    }

    pub fn compactions(&self) -> usize {
        self.turns.iter().filter(|turn| matches!(turn, Turn::Compaction)).count()
    }
}

impl Entry {
    fn patterns(&self) -> &[String] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::All(patterns) => patterns,
        }
    }

    /// Compiled patterns are large, so none is kept beyond its use.
    pub fn compile(&self) -> anyhow::Result<Vec<Regex>> {
        let compile = |pattern: &String| {
            let built = RegexBuilder::new(pattern).case_insensitive(true).build();
            built.with_context(|| format!("`{pattern}` is not a regular expression"))
        };
        self.patterns().iter().map(compile).collect()
    }
}
