//! Redacts what is said, knowing that a reply may be the secret that was asked for.

use regex::{Captures, regex};

use super::{Redactor, patterns::Asked, redact_reply};
use crate::{
    Event,
    proposal::{proposal, question},
};

impl Redactor {
    /// A whole message without its secrets. `replied_to` is the assistant's before it, or nothing.
    pub fn message(&self, replied_to: &str, mut text: String) -> String {
        self.apply(&mut text);
        redact_reply(question(&proposal(replied_to)), &text)
    }

    /// The same for an event. `asked` is what [`Self::asked`] made of the assistant's last words.
    pub fn event(&self, asked: &str, mut event: Event) -> Event {
        event.texts().into_iter().for_each(|text| _ = self.clean(text));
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
        let unescaped = |found: &Captures<'_>| match &found[1] {
            "n" | "r" => "\n".into(),
            "t" => "\t".into(),
            mark => mark.to_owned(),
        };
        let plain = regex!(r#"\\+([nrt"/])"#).replace_all(&text, unescaped).into_owned();
        // A backslash may be a path's, so text is left as it was unless it hides a secret.
        let redacted = self.message("", plain.clone());
        if redacted != plain {
            text = redacted;
        }
        self.message("", text)
    }
}
