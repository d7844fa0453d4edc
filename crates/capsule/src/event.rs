//! What a dialect or a hook reports of a window.

use serde::{Deserialize, Serialize};

use crate::{PlanEvent, proposal, prose::without_pastes};

/// Nobody types a longer message. It is a paste, and the user's own words are at its ends.
const MAX_MESSAGE_BYTES: usize = 1024 * 1024;
const END_BYTES: usize = 16 * 1024;

/// Something that happened in a window, as a dialect reports it. It is not yet redacted.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Text that the human typed, and nobody else.
    Human(String),
    Assistant(String),
    Answer {
        question: String,
        answer: String,
    },
    Plan(PlanEvent),
}

impl Event {
    /// Words that read as the human's, in a place where a tool could have written them. Inside a tag
    /// they are never firm.
    pub fn perhaps_human(text: &str) -> Self {
        Self::Human(format!(
            "<unconfirmed>\n{}\n</unconfirmed>",
            text.replace("</unconfirmed>", "")
        ))
    }

    /// With no more than a source could take from it: without fenced code and quotations, and with
    /// only the end of the assistant's words.
    #[must_use]
    pub fn trimmed(mut self) -> Self {
        self.cut_middle();
        match self {
            Self::Human(text) => Self::Human(without_pastes(&text)),
            Self::Assistant(text) => Self::Assistant(proposal::end(&text).join("\n")),
            other => other,
        }
    }

    /// Keeps only the whole lines at each end of a message that is too long.
    pub(crate) fn cut_middle(&mut self) {
        if let Self::Human(text) = self
            && text.len() > MAX_MESSAGE_BYTES
        {
            let (head, tail) = (text.floor_char_boundary(END_BYTES), text.len() - END_BYTES);
            let (head, tail) = (&text[..head], &text[text.ceil_char_boundary(tail)..]);
            let head = head.rsplit_once('\n').map_or("", |(lines, _)| lines);
            *text = format!("{head}\n{}", tail.split_once('\n').map_or("", |(_, lines)| lines));
        }
    }

    /// The length of its text.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Human(text) | Self::Assistant(text) => text.len(),
            Self::Answer { question, answer } => question.len() + answer.len(),
            Self::Plan(PlanEvent::Replace { steps, .. }) => {
                steps.iter().map(|(text, _)| text.len() + 1).sum()
            }
            Self::Plan(
                PlanEvent::Add { text, .. } | PlanEvent::Update { text: Some(text), .. },
            ) => text.len(),
            Self::Plan(_) => 0,
        }
    }

    /// About how much memory it takes to redact it, split it into sentences and store those. Each
    /// sentence costs far more than its text, and so does each mark that Markdown might read.
    pub fn working_bytes(&self) -> usize {
        let cost = |byte| match byte {
            b'\n' | b'.' | b'!' | b'?' => 400,
            b'*' | b'_' | b'~' | b'`' | b'[' | b']' | b'<' | b'>' | b'&' | b'\\' => 100,
            _ => 6,
        };
        match self {
            Self::Human(text) if text.len() > MAX_MESSAGE_BYTES => 2 * END_BYTES * cost(b'.'),
            Self::Human(text) => text.bytes().map(cost).sum(),
            _ => 0,
        }
    }

    pub(crate) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Human(text) | Self::Assistant(text) => vec![text],
            Self::Answer { question, answer } => vec![question, answer],
            Self::Plan(event) => step_texts(event),
        }
    }
}

pub(crate) fn step_texts(event: &mut PlanEvent) -> Vec<&mut String> {
    match event {
        PlanEvent::Replace { steps, .. } => steps.iter_mut().map(|(text, _)| text).collect(),
        PlanEvent::Add { text, .. } | PlanEvent::Update { text: Some(text), .. } => vec![text],
        _ => Vec::new(),
    }
}
