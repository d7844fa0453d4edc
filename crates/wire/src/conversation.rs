//! A chat's whole conversation in no protocol's terms, for a summary of our own.

use capsule::Block;
use serde::{Deserialize, Serialize};

use crate::{
    Protocol, Reading, Request,
    dialect::harness,
    json::Json,
    split::Split,
    transcript::{Part, Role, Transcript, output},
};

const COMMAND: &str = "/compact";
/// What the first message of a chat's new branch starts with.
pub const OPENING_WORDS: &str = "This conversation continues an earlier one";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// The opening message of an earlier compaction, without its block.
    Summary,
    Human,
    /// Text in the user's role that is not known to be the human's.
    Context,
    Assistant,
    ToolCall,
    ToolResult,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub speaker: Speaker,
    pub text: String,
    /// The provider's id of the reply that this ends, which a later request may go on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_id: Option<String>,
}

/// What one request holds of a conversation. Its instructions, pictures and files are left out.
#[derive(Debug, PartialEq, Eq)]
pub struct Turns {
    pub turns: Vec<Turn>,
    /// The id under which the provider keeps what came before them.
    pub after: Option<String>,
    /// The place and the whole text of the first message that has a block where no summary is looked
    /// for, such as after a fixed greeting.
    pub stray: Option<(usize, String)>,
}

impl Turn {
    pub(crate) fn of(role: Role, part: &Part<'_>) -> Option<Self> {
        let (speaker, text) = match (role, part) {
            (Role::Assistant, Part::Text(text, _)) => (Speaker::Assistant, text.clone()),
            (_, Part::Text(text, _)) => return Some(Self::typed(text)),
            (_, Part::Call { name, input, .. }) => (Speaker::ToolCall, format!("{name} {input}")),
            (_, Part::Result { content, .. }) => (Speaker::ToolResult, output(*content)),
            (_, Part::Signed | Part::Trigger | Part::Opaque(_)) => return None,
        };
        Some(Self { speaker, text, reply_id: None })
    }

    /// Its text without what a harness or a plugin has added.
    pub fn own_words(&self) -> String {
        harness::cut(&self.text)
    }

    fn typed(text: &str) -> Self {
        let text = text.trim();
        if Block::seems_to_be_in(text) {
            return Self { speaker: Speaker::Context, ..Self::summary(text) };
        }
        let speaker = if harness::cut(text).is_empty() { Speaker::Context } else { Speaker::Human };
        Self { speaker, text: text.into(), reply_id: None }
    }

    fn summary(text: &str) -> Self {
        Self { speaker: Speaker::Summary, text: Block::cut_from(text), reply_id: None }
    }

    /// Without the instructions that stand around it.
    fn summary_among(instructions: &str) -> Self {
        let start = instructions.find(OPENING_WORDS).unwrap_or(0);
        Self::summary(Block::before_last(&instructions[start..]))
    }
}

impl Request<'_> {
    /// Without a closing `/compact`. `reading` is this request's.
    pub fn turns(&self, reading: &Reading) -> Option<Turns> {
        let protocol = self.endpoint.protocol;
        let transcript =
            Transcript::new(protocol, Split::whole(protocol, self.body).ok()?, &mut |_| true)?;
        let summaries = &reading.window.summaries;
        let in_system = summaries.iter().filter(|summary| summary.text_end.is_none());
        let mut turns: Vec<_> =
            in_system.map(|it| Turn::summary_among(&it.pieces.concat())).collect();
        let mut stray = None;
        for message in &transcript.messages {
            for part in &message.parts {
                let text = part.as_text().unwrap_or_default();
                if summaries.iter().any(|it| it.pieces[..] == [text]) {
                    turns.push(Turn::summary(text));
                    continue;
                }
                if stray.is_none() && message.role == Role::User && Block::seems_to_be_in(text) {
                    stray = Some((turns.len(), text.to_owned()));
                }
                turns.extend(Turn::of(message.role, part));
            }
        }
        turns.extend(bare_input(protocol, &transcript).as_deref().map(Turn::typed));
        turns.truncate(turns.len() - usize::from(reading.says_compact));
        let request = &transcript.request;
        let after = request.get("previous_response_id").or(request.get("conversation"));
        let after = after.filter(|_| reading.outline.is_partial());
        Some(Turns { turns, after: after.map(|id| id.text().unwrap_or_default()), stray })
    }
}

/// Responses takes one message as a string, in place of a history.
fn bare_input(protocol: Protocol, transcript: &Transcript<'_>) -> Option<String> {
    transcript.request.get("input").filter(|_| protocol == Protocol::Responses).and_then(Json::text)
}

/// Whether the last message is the user's, and is the command alone.
pub(crate) fn says_compact(protocol: Protocol, transcript: &Transcript<'_>) -> bool {
    let is_command = |text: &str| text.trim().eq_ignore_ascii_case(COMMAND);
    match transcript.messages.last() {
        Some(last) => last.parts.len() == 1 && transcript.prompt().is_some_and(is_command),
        None => bare_input(protocol, transcript).as_deref().is_some_and(is_command),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Speaker::*, *};
    use crate::sample::{Sample, chat, to};

    const OPENING: &str = "So far.\n\n<carryover v=\"1\" ref=\"r\">\n- A fact.\n</carryover>";

    fn said(sample: &Sample) -> (Vec<(Speaker, String)>, Option<String>) {
        let read = |request: Request<'_>| request.turns(&request.read().unwrap());
        let Turns { turns, after, .. } = sample.with_request(&sample.body(), read).unwrap();
        (turns.into_iter().map(|turn| (turn.speaker, turn.text)).collect(), after)
    }

    #[test]
    fn a_conversation_reads_alike_in_every_protocol() {
        let paths =
            ["/v1/messages", "/v1/responses", "/v1/chat/completions", "/models/m:generateContent"];
        for path in paths {
            let start = to(path).session().system("Be brief.").user(OPENING).user("Hi");
            let sample =
                start.tool("look", json!({}), "Found.").assistant("Yes.").user(" /Compact\n");
            let expected = [
                (Summary, "So far."),
                (Human, "Hi"),
                (ToolCall, "look {}"),
                (ToolResult, "Found."),
                (Assistant, "Yes."),
            ];
            assert!(sample.read().says_compact, "{path}");
            assert_eq!(
                said(&sample),
                (expected.map(|(who, text)| (who, text.into())).into(), None)
            );
        }
    }

    #[test]
    fn an_opening_may_be_in_the_instructions_and_a_history_with_the_provider() {
        let in_system = chat()
            .session()
            .system(&format!("Be brief. {OPENING_WORDS}. {OPENING} Be kind."))
            .user("<app-metadata>x</app-metadata>");
        let expected = [
            (Summary, format!("{OPENING_WORDS}. So far.")),
            (Context, "<app-metadata>x</app-metadata>".into()),
        ];
        assert_eq!(said(&in_system).0, expected);
        let chained = to("/v1/responses").session().field("previous_response_id", json!("r1"));
        assert_eq!(said(&chained.user("On.")), (vec![(Human, "On.".into())], Some("r1".into())));
    }

    #[test]
    fn only_the_users_last_message_alone_is_the_command() {
        for sample in [
            chat().user("/compact"),
            chat().session().user("/compact discs: a history"),
            chat().session().user("What does /compact do?"),
            chat().session().user("/compact").assistant("Done.").user("Go on."),
            chat().session().user("Hi").assistant("/compact"),
            chat().session().user("Hi").tool("read", json!({}), "/compact"),
        ] {
            assert!(!sample.read().says_compact, "{:?}", sample.messages);
        }
    }
}
