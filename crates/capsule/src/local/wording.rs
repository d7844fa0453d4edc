//! The few words of our own that tie a short reply to what it refers to, or mark a line. Blocks hold them, and
//! are read again, so a released one never changes.

use strum::{AsRefStr, EnumIter, IntoEnumIterator};

/// Opens a line that may be somebody else's words.
const PERHAPS_PASTED: &str = "(perhaps pasted) ";

pub(crate) fn perhaps_pasted(sentence: &str) -> String {
    format!("{PERHAPS_PASTED}{}", Tie::defuse(sentence))
}

pub(crate) fn is_perhaps_pasted(line: &str) -> bool {
    line.starts_with(PERHAPS_PASTED)
}

/// A line without that mark.
pub(crate) fn unmarked(line: &str) -> &str {
    line.strip_prefix(PERHAPS_PASTED).unwrap_or(line)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, AsRefStr, EnumIter)]
pub enum Tie {
    /// A sentence that a model says replaces an earlier one, where rules cannot see that it does.
    #[strum(serialize = " — the user later said: ")]
    Followed,
    /// A correction that names no subject, after the sentence that does.
    #[strum(serialize = " — the user later corrected this: ")]
    Amended,
    #[strum(serialize = " The user answered: ")]
    Answered,
    #[strum(serialize = " — the user chose this: ")]
    Chose,
    #[strum(serialize = " — the user agreed: ")]
    Agreed,
    #[strum(serialize = " — the user said no: ")]
    Refused,
    /// A reply beside its question, with no claim about what it means.
    #[strum(serialize = " The user replied: ")]
    Replied,
}

impl Tie {
    pub fn between(self, context: &str, said: &str) -> String {
        format!("{context}{}{said}", self.as_ref())
    }

    /// The assistant's text, unable to pass for a verdict of the user's.
    pub(crate) fn defuse(text: &str) -> String {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let defuse = |text: String, tie: Self| {
            text.replace(tie.as_ref().trim(), &tie.as_ref().trim().replace(':', ","))
        };
        if text.contains(':') { Self::iter().fold(text, defuse) } else { text }
    }

    /// Whether `text` starts with one, in any letter case.
    pub(crate) fn opens(text: &str) -> bool {
        Self::iter().any(|tie| {
            text.get(..tie.as_ref().len()).is_some_and(|it| it.eq_ignore_ascii_case(tie.as_ref()))
        })
    }

    pub fn split(text: &str) -> Option<(&str, Self, &str)> {
        text.contains("he user ").then_some(())?;
        Self::iter().find_map(|tie| {
            text.split_once(tie.as_ref()).map(|(context, said)| (context, tie, said))
        })
    }
}
