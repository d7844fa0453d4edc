//! Removes secrets from text before it is stored or shown to an extractor.

mod carried;
mod messages;
mod nearby;
mod passwords;
mod patterns;
#[cfg(test)]
mod recall;
#[cfg(test)]
mod tests;
mod tokens;
mod values;

use std::{borrow::Cow, str::FromStr};

use regex::{Captures, Match, Regex};

pub(crate) use patterns::{redact, redact_reply};

pub(crate) const REDACTED: &str = "[redacted]";

/// One of the operator's own patterns. With a group named `secret`, only that part is redacted.
#[derive(Clone, derive_more::Debug)]
#[debug("{REDACTED}")]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = String;

    /// The error never repeats the pattern, which may be the secret itself.
    fn from_str(pattern: &str) -> Result<Self, String> {
        let regex = Regex::new(pattern).map_err(|error| {
            let cause = error.to_string().lines().last().map(|last| last.replace("error: ", ""));
            format!("write a regular expression ({})", cause.unwrap_or_default())
        })?;
        match regex.is_match("") {
            true => Err("write a regular expression that does not match empty text".into()),
            false => Ok(Self(regex)),
        }
    }
}

/// What is redacted on top of the built-in patterns.
#[derive(Debug, Clone, Default)]
pub struct Redactor(pub Vec<Pattern>);

impl Redactor {
    /// Applies its own patterns and the built-in ones. Says whether the text changed.
    pub fn clean(&self, text: &mut String) -> bool {
        let mut clean = text.clone();
        self.apply(&mut clean);
        std::mem::replace(text, redact(&clean)) != *text
    }

    pub(crate) fn apply(&self, text: &mut String) {
        for Pattern(pattern) in &self.0 {
            let replacement = |found: &Captures<'_>| {
                let secret = found.name("secret").unwrap_or(found.get_match());
                match is_in_mark(text, secret) {
                    true => found[0].to_owned(),
                    false => without(found, secret),
                }
            };
            if let Cow::Owned(changed) = pattern.replace_all(text, replacement) {
                *text = changed;
            }
        }
    }
}

/// Text may be redacted more than once, and a pattern may fit the word "redacted".
fn is_in_mark(text: &str, found: Match<'_>) -> bool {
    let starts = found.end().saturating_sub(REDACTED.len())..=found.start();
    starts.into_iter().any(|start| text.as_bytes()[start..].starts_with(REDACTED.as_bytes()))
}

fn without(found: &Captures<'_>, secret: Match<'_>) -> String {
    let whole = found.get_match();
    if secret.is_empty() {
        return whole.as_str().into();
    }
    let before = &whole.as_str()[..secret.start() - whole.start()];
    let after = &whole.as_str()[secret.end() - whole.start()..];
    format!("{before}{REDACTED}{after}")
}
