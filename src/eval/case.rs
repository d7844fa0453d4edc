//! A labelled conversation.

use anyhow::{Context, bail, ensure};
use derive_more::Display;
use fancy_regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;

pub struct Case {
    pub id: String,
    pub turns: Vec<Turn>,
    pub keep: Vec<Entry>,
    pub drop: Vec<Entry>,
    pub never: Vec<Entry>,
}

pub enum Turn {
    User(String),
    Assistant(String),
    Tool(String),
    Compaction,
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
pub struct Written {
    id: Option<Value>,
    turns: Vec<WrittenTurn>,
    keep: Option<Vec<Entry>>,
    drop: Option<Vec<Entry>>,
    never: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct WrittenTurn {
    role: String,
    #[serde(alias = "content")]
    text: Option<String>,
}

impl Written {
    /// `number` counts the file's cases from 1, and names one that has no id.
    pub fn check(self, number: usize) -> anyhow::Result<Case> {
        let id = match &self.id {
            Some(Value::String(id)) => id.clone(),
            Some(id) => id.to_string(),
            None => format!("#{number}"),
        };
        self.into_case(id.clone()).map_err(|error| anyhow::anyhow!("case {id}: {error:#}"))
    }

    fn into_case(self, id: String) -> anyhow::Result<Case> {
        let turns = self.turns.into_iter().map(WrittenTurn::check).collect::<Result<_, _>>()?;
        let labels = [self.keep, self.drop, self.never];
        ensure!(labels.iter().any(Option::is_some), "it has no `keep`, `drop` or `never`");
        let [keep, drop, never] = labels.map(Option::unwrap_or_default);
        for entry in [&keep, &drop, &never].into_iter().flatten() {
            ensure!(!entry.compile()?.is_empty(), "an empty entry would match every line");
        }
        let case = Case { id, turns, keep, drop, never };
        ensure!(
            case.compactions() > 0,
            r#"it has no block to score; end its turns with {{"role": "compaction"}}"#
        );
        Ok(case)
    }
}

impl WrittenTurn {
    fn check(self) -> anyhow::Result<Turn> {
        let text = self.text.with_context(|| format!("a {} turn has no `text`", self.role));
        Ok(match &self.role.trim().to_lowercase()[..] {
            "user" => Turn::User(text?),
            "assistant" => Turn::Assistant(text?),
            "tool" => Turn::Tool(text?),
            "compaction" => Turn::Compaction,
            role => bail!("the role `{role}` is not user, assistant, tool or compaction"),
        })
    }
}

impl Case {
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
