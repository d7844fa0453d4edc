//! A reply that the gateway writes itself, in the assistant's role. No model made it, so it has
//! used no tokens.

use serde_json::Value;

use super::Protocol;

#[derive(Debug)]
pub struct OwnReply {
    pub id: String,
    pub model: String,
    pub text: String,
    /// In seconds since 1970.
    pub created: i64,
    pub streamed: bool,
}

impl OwnReply {
    /// Its content type and body, for a request with this path and query.
    pub fn body(&self, protocol: Protocol, target: &str) -> (&'static str, String) {
        let (whole, events) = protocol.format().own_reply(self);
        if !self.streamed {
            return ("application/json", whole.to_string());
        }
        if protocol == Protocol::Gemini && !target.contains("alt=sse") {
            return ("application/json", Value::from(events).to_string());
        }
        let frames = events.iter().map(crate::reply::server_sent);
        let done = (protocol == Protocol::Chat).then(|| "data: [DONE]\n\n".to_owned());
        ("text/event-stream", frames.chain(done).collect())
    }

    /// The same as the messages of a socket.
    pub fn messages(&self, protocol: Protocol) -> Vec<String> {
        protocol.format().own_reply(self).1.iter().map(Value::to_string).collect()
    }
}
