//! Responses over a WebSocket. A request there holds only what is new since the response that it
//! names, so the history is put together again here, and then read like any other.

use std::{collections::VecDeque, ops::Range};

use capsule::Digest;

use crate::{
    Insertion, Protocol, insert,
    json::{Json, Object},
};

/// Requests that may be waiting for their responses at once.
const MAX_OPEN: usize = 16;

/// The histories of one connection.
pub struct Chain {
    limit_bytes: usize,
    /// The newest response that completed, which is all that a provider keeps for a connection.
    last: Option<(String, History)>,
    /// The requests that have not been answered in full, oldest first.
    open: VecDeque<Option<History>>,
}

#[derive(Clone, Default)]
struct History {
    /// The items as they were sent, between commas.
    items: String,
    has_output: bool,
    /// The window whose pin the provider holds in this history.
    pinned: Option<Digest>,
}

/// A request with all that is known of its history.
pub struct Whole {
    pub body: Vec<u8>,
    /// False if it goes on from a response that this connection has not seen.
    pub is_whole: bool,
    /// The part of `body` that the agent's message did not have.
    earlier: Range<usize>,
    has_input: bool,
    history: History,
}

impl Chain {
    /// A history past `limit_bytes` is forgotten.
    pub fn new(limit_bytes: usize) -> Self {
        Self { limit_bytes, last: None, open: VecDeque::new() }
    }

    /// `None` if `message` does not ask for a response.
    pub fn whole(&self, message: &[u8]) -> Option<Whole> {
        let request =
            Object::parse(message).filter(|request| request.text("type") == "response.create")?;
        let previous = request.text("previous_response_id");
        let known =
            self.last.as_ref().filter(|(id, _)| *id == previous).map(|(_, history)| history);
        let mut history = known.cloned().unwrap_or_default();
        let input = request.get("input").filter(|input| input.raw().starts_with('['));
        let Some((input, span)) = input.and_then(|input| Some((input, input.span(message)?)))
        else {
            return Some(Whole {
                body: message.into(),
                is_whole: false,
                earlier: 0..0,
                has_input: false,
                history,
            });
        };
        let new = input.raw()[1..input.raw().len() - 1].trim();
        let comma = if history.items.is_empty() || new.is_empty() { "" } else { "," };
        let text = format!("{}{comma}", history.items);
        let earlier = span.start + 1..span.start + 1 + text.len();
        history.add(new);
        history.has_output = false;
        let body = insert(message, vec![Insertion { at: earlier.start, text }]);
        Some(Whole {
            body,
            is_whole: previous.is_empty() || known.is_some(),
            earlier,
            has_input: !new.is_empty(),
            history,
        })
    }

    pub fn bytes(&self) -> usize {
        let last = self.last.iter().map(|(_, history)| history);
        last.chain(self.open.iter().flatten()).map(|history| history.items.len()).sum()
    }

    /// Its requests are still followed to their ends.
    pub fn forget(&mut self) {
        self.last = None;
        self.open.iter_mut().for_each(|history| *history = None);
    }

    /// Whether the request is followed, which it is unless too many are open.
    pub fn open(&mut self, whole: Whole) -> bool {
        let has_room = self.open.len() < MAX_OPEN;
        if has_room {
            let is_kept = whole.is_whole && whole.history.items.len() <= self.limit_bytes;
            self.open.push_back(is_kept.then_some(whole.history));
        }
        has_room
    }

    /// Takes in a message of the provider's, and says whether it ends the oldest open response.
    pub fn answer(&mut self, message: &[u8]) -> bool {
        let Some(event) = Object::parse(message) else { return false };
        match &event.text("type")[..] {
            "response.output_item.done" => {
                if let Some(open) = self.open.front_mut() {
                    if let (Some(history), Some(item)) = (open.as_mut(), event.get("item")) {
                        history.add(item.raw());
                        history.has_output = true;
                    }
                    open.take_if(|history| history.items.len() > self.limit_bytes);
                }
                false
            }
            "response.completed" | "response.incomplete" => {
                let response = event.object("response");
                self.last = self.open.pop_front().flatten().map(|mut history| {
                    if !history.has_output {
                        response
                            .list("output")
                            .into_iter()
                            .map(Json::raw)
                            .for_each(|item| history.add(item));
                    }
                    (response.text("id"), history)
                });
                true
            }
            "response.failed" | "error" => self.open.pop_front().is_some(),
            _ => false,
        }
    }
}

impl History {
    fn add(&mut self, items: &str) {
        if !self.items.is_empty() && !items.is_empty() {
            self.items.push(',');
        }
        self.items += items;
    }
}

impl Whole {
    /// `pin`, which was made for the whole body, as an insertion into the agent's message. A place
    /// that the provider already holds cannot be reached, so the pin then opens what is new.
    pub fn narrow(&mut self, pin: Insertion, window: Digest, block: &str) -> Option<Insertion> {
        let was_pinned = self.history.pinned.replace(window) == Some(window);
        if pin.at > self.earlier.end {
            return Some(Insertion { at: pin.at - self.earlier.len(), text: pin.text });
        }
        let comma = if self.has_input { "," } else { "" };
        let text = format!("{}{comma}", Protocol::Responses.format().user_message(block));
        (!was_pinned).then_some(Insertion { at: self.earlier.start, text })
    }

    /// The same for a memo. One that comes before what is new, the provider holds already.
    pub fn narrow_memo(&self, Insertion { at, text }: Insertion) -> Option<Insertion> {
        (at > self.earlier.end).then(|| Insertion { at: at - self.earlier.len(), text })
    }
}
