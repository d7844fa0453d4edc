//! A request as the provider got it.

use axum::{
    body::{Bytes, to_bytes},
    extract::Request,
    http::{HeaderMap, Method, request::Parts},
};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: Method,
    /// The path and query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// It came over a WebSocket, whose opening request the rest describes.
    pub is_message: bool,
}

impl Seen {
    pub async fn of(request: Request) -> Self {
        let (Parts { method, uri, headers, .. }, body) = request.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        Self { method, target: uri.to_string(), headers, body, is_message: false }
    }

    pub fn api(&self) -> Api {
        match &self.target {
            target if target.contains("/responses") => Api::Responses,
            target if target.contains("/chat/completions") => Api::Chat,
            target if target.contains("enerateContent") => Api::Gemini,
            _ => Api::Messages,
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn mentions(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }

    pub fn opens_socket(&self) -> bool {
        self.headers.contains_key("upgrade") && !self.is_message
    }

    pub fn is_extraction(&self) -> bool {
        self.mentions("known_facts")
    }
}
