//! Which protocol a path speaks.

use super::Protocol;

/// What the end of a request's path says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Endpoint {
    pub protocol: Protocol,
    pub(crate) compacts: bool,
    pub(crate) streams: bool,
}

impl Endpoint {
    pub fn of(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        // OpenAI has paths of its own that end like Anthropic's.
        if path.contains("/threads/") || path.contains("/chat/completions/") {
            return None;
        }
        let endings = [
            ("/messages", Protocol::Anthropic, false, false),
            ("/responses", Protocol::Responses, false, false),
            ("/responses/compact", Protocol::Responses, true, false),
            ("/chat/completions", Protocol::Chat, false, false),
            (":generateContent", Protocol::Gemini, false, false),
            (":streamGenerateContent", Protocol::Gemini, false, true),
        ];
        let (_, protocol, compacts, streams) =
            endings.into_iter().find(|(end, ..)| path.ends_with(end))?;
        Some(Self { protocol, compacts, streams })
    }

    /// The model that a path names, as Gemini's do.
    pub fn model_in(path: &str) -> Option<&str> {
        Some(path.rsplit_once("/models/")?.1.rsplit_once(':')?.0)
    }

    /// Whether it also takes its requests as the messages of a WebSocket.
    pub fn has_socket(self) -> bool {
        self.protocol == Protocol::Responses && !self.compacts
    }
}
