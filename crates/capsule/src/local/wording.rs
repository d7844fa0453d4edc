//! The few words of our own that tie a short reply to what it refers to, or mark a line. Blocks hold them, and
//! are read again, so a released one never changes.

/// Opens a line that may be somebody else's words.
const PERHAPS_PASTED: &str = "(perhaps pasted) ";

pub(super) fn perhaps_pasted(sentence: &str) -> String {
    format!("{PERHAPS_PASTED}{}", Tie::defuse(sentence))
}

pub(crate) fn is_perhaps_pasted(line: &str) -> bool {
    line.starts_with(PERHAPS_PASTED)
}

/// A line without that mark.
pub(crate) fn unmarked(line: &str) -> &str {
    line.strip_prefix(PERHAPS_PASTED).unwrap_or(line)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    /// A sentence that a model says replaces an earlier one, where rules cannot see that it does.
    Followed,
    /// A correction that names no subject, after the sentence that does.
    Amended,
    Answered,
    Chose,
    Agreed,
    Refused,
    /// A reply beside its question, with no claim about what it means.
    Replied,
}

impl Tie {
    const ALL: [Self; 7] = [
        Self::Followed,
        Self::Amended,
        Self::Answered,
        Self::Chose,
        Self::Agreed,
        Self::Refused,
        Self::Replied,
    ];

    fn words(self) -> &'static str {
        match self {
            Self::Followed => " — the user later said: ",
            Self::Amended => " — the user later corrected this: ",
            Self::Answered => " The user answered: ",
            Self::Chose => " — the user chose this: ",
            Self::Agreed => " — the user agreed: ",
            Self::Refused => " — the user said no: ",
            Self::Replied => " The user replied: ",
        }
    }

    pub fn between(self, context: &str, said: &str) -> String {
        format!("{context}{}{said}", self.words())
    }

    /// The assistant's text, unable to pass for a verdict of the user's.
    pub(crate) fn defuse(text: &str) -> String {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let defuse = |text: String, tie: Self| {
            text.replace(tie.words().trim(), &tie.words().trim().replace(':', ","))
        };
        if text.contains(':') { Self::ALL.into_iter().fold(text, defuse) } else { text }
    }

    pub fn split(text: &str) -> Option<(&str, Self, &str)> {
        text.contains("he user ").then_some(())?;
        Self::ALL.into_iter().find_map(|tie| {
            text.split_once(tie.words()).map(|(context, said)| (context, tie, said))
        })
    }
}
