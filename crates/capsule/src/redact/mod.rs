//! Removes secrets from text before it is stored or shown to an extractor.

mod carried;
mod nearby;
mod passwords;
mod patterns;
#[cfg(test)]
mod recall;
#[cfg(test)]
mod tests;
mod tokens;
mod values;

use std::{borrow::Cow, fmt, str::FromStr, sync::LazyLock};

pub(crate) use patterns::{redact, redact_reply};
use regex::{Captures, Match, Regex};

use self::patterns::{Asked, compile};
use crate::{
    Event,
    source::{proposal, question},
};

pub(crate) const REDACTED: &str = "[redacted]";

/// One of the operator's own patterns. With a group named `secret`, only that part is redacted.
#[derive(Clone)]
pub struct Pattern(Regex);

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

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
    /// A whole message without its secrets. `replied_to` is the assistant's before it, or nothing.
    pub fn message(&self, replied_to: &str, mut text: String) -> String {
        self.apply(&mut text);
        redact_reply(question(&proposal(replied_to)), &text)
    }

    /// The same for an event. `asked` is what [`Self::asked`] made of the assistant's last words.
    pub fn event(&self, asked: &str, mut event: Event) -> Event {
        for text in event.texts() {
            self.apply(text);
            *text = redact(text);
        }
        match &mut event {
            Event::Human(text) => *text = redact_reply(asked, text),
            Event::Answer { question, answer } => *answer = redact_reply(question, answer),
            _ => {}
        }
        event
    }

    /// A question that has a reply redacted as `words` would, and holds nothing of them.
    pub fn asked(words: &str) -> &'static str {
        match Asked::of(question(&proposal(words))) {
            Asked::Nothing => "",
            Asked::ForOne => "What is the secret?",
            Asked::AboutOne => "A secret?",
        }
    }

    /// As [`Self::message`], for a tool's call or result. That is often JSON, or JSON inside JSON, whose escapes
    /// would hide where a secret starts.
    pub fn tool_text(&self, mut text: String) -> String {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compile(r#"\\+([nrt"/])"#));
        let unescaped = |found: &Captures<'_>| match &found[1] {
            "n" | "r" => "\n".into(),
            "t" => "\t".into(),
            mark => mark.to_owned(),
        };
        let plain = ESCAPE.replace_all(&text, unescaped).into_owned();
        // A backslash may be a path's, so text is left as it was unless it hides a secret.
        let redacted = self.message("", plain.clone());
        if redacted != plain {
            text = redacted;
        }
        self.message("", text)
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
