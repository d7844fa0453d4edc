//! Splits a request into its members and its history's items, skipping whatever is remembered.

use std::sync::Arc;

use crate::{
    Protocol, Unread,
    json::{Json, Object},
    memory::{Bookmark, Recall},
    message::{Message, Part, Role, texts},
    transcript::{Head, Transcript},
};

/// Enough of an instruction for its first line to say whose it is, even if all of it is escaped.
const INSTRUCTION_BYTES: usize = 2048;

pub(crate) struct Split<'a> {
    pub request: Object<'a>,
    /// The history as it was sent, or nothing.
    pub history: &'a [u8],
    /// Those after the bookmark, if there is one.
    pub items: Vec<Json<'a>>,
    pub bookmark: Option<Arc<Bookmark>>,
}

struct Splitter<'a, 'r, 'm> {
    protocol: Protocol,
    recall: &'r mut Recall<'m>,
    /// How many more bytes may be scanned.
    allowance: usize,
    found: Option<Split<'a>>,
}

impl<'a> Split<'a> {
    pub fn whole(protocol: Protocol, body: &'a [u8]) -> Result<Self, Unread> {
        let format = protocol.format();
        let request = format.unwrap(Object::parse(body).ok_or(Unread::Unreadable)?);
        let items = format.history(&request).ok_or(Unread::Unreadable)?;
        let history = request.get(format.history_key()).map_or(&[][..], Json::bytes);
        Ok(Self { request, history, items, bookmark: None })
    }

    /// Its messages, with the bookmark that stands for any before them. `None` once `has_room`
    /// refuses the bytes that reading them would take.
    pub fn read(
        self,
        protocol: Protocol,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Option<(Transcript<'a>, Option<Arc<Bookmark>>)> {
        let Self { request, history, items, bookmark } = self;
        let format = protocol.format();
        let instructions =
            texts(format.system(&request)).into_iter().filter_map(instruction).collect();
        let (mut head, mut messages, mut sent) = (Head::default(), Vec::new(), Vec::new());
        let (mut harness, mut taken_bytes, mut largest_bytes) = (Vec::new(), 0, 0);
        for item in items {
            // A tool's output is decoded for a moment, one at a time.
            largest_bytes = item.bytes().len().max(largest_bytes);
            has_room(taken_bytes + largest_bytes).then_some(())?;
            let bare = || Some(Message { role: Role::User, parts: vec![Part::text(item)?] });
            let Some(message) = item.object().map(|it| format.message(&it)).or_else(bare) else {
                continue;
            };
            taken_bytes += message.reading_bytes();
            has_room(taken_bytes + largest_bytes).then_some(())?;
            let is_head = messages.is_empty() && bookmark.is_none();
            if message.role == Role::Harness {
                let texts = message.parts.iter().filter_map(Part::sent_text).filter(|_| is_head);
                head.instructions.extend(texts.filter_map(instruction).map(|t| t.trim().into()));
                harness.push(item);
                continue;
            }
            if is_head {
                head.texts = message.texts().map(str::to_owned).collect();
                head.text_end = message.parts.iter().rev().find_map(|part| part.text_end(history));
            }
            messages.push(message);
            sent.push(item);
        }
        let (head, skipped) = match &bookmark {
            Some(at) => (at.progress.head.clone(), at.progress.lines.len()),
            None => (head.into(), 0),
        };
        Some((
            Transcript { request, history, skipped, instructions, head, messages, sent, harness },
            bookmark,
        ))
    }

    /// `None` unless it is a request of the usual form, with at most `allowance` bytes that are new.
    pub fn recalled(
        protocol: Protocol,
        body: &'a [u8],
        recall: &mut Recall<'_>,
        allowance: usize,
    ) -> Option<Self> {
        let (body, format) = (body.trim_ascii(), protocol.format());
        let mut splitter = Splitter { protocol, recall, allowance, found: None };
        let (request, length) = splitter.object(body, format.envelope_key())?;
        let split = Self { request, ..splitter.found? };
        // Of two members with one key, the last counts.
        let history = split.request.get(format.history_key())?.bytes();
        (length == body.len() && std::ptr::eq(history, split.history)).then_some(split)
    }
}

impl<'a> Splitter<'a, '_, '_> {
    /// The request that `bytes` opens with, out of any envelope, and the length of the whole.
    fn object(&mut self, bytes: &'a [u8], envelope: Option<&str>) -> Option<(Object<'a>, usize)> {
        let (history_key, mut inner) = (self.protocol.format().history_key(), None);
        let (outer, length) = Object::opening(bytes, |key, rest| {
            if key == history_key.as_bytes() {
                // It may be looked for only once, or the work would grow with the square.
                return self.found.is_none().then(|| self.history(rest))?;
            }
            if envelope.is_some_and(|envelope| key == envelope.as_bytes()) {
                return Some(inner.insert(self.object(rest, None)?).1);
            }
            let (length, scanned) = self.recall.measure(rest, self.allowance)?;
            self.allowance = self.allowance.checked_sub(scanned)?;
            Some(length)
        })?;
        Some((inner.map_or(outer, |(inner, _)| inner), length))
    }

    fn history(&mut self, bytes: &'a [u8]) -> Option<usize> {
        let bookmark = self.recall.bookmark(bytes);
        let start = bookmark.as_ref().map_or(1, |bookmark| bookmark.offset);
        let end = bytes.len().min(start.saturating_add(self.allowance));
        let (items, length) = Json::items_from(&bytes[..end], start)?;
        self.allowance -= length - start;
        let (request, history) = (Object::default(), &bytes[..length]);
        self.found = Some(Split { request, history, items, bookmark });
        Some(length)
    }
}

/// The start of an instruction or, if it may hold a block, the whole.
fn instruction(text: Json<'_>) -> Option<String> {
    if text.mentions("carryover v=") { text.text() } else { text.text_up_to(INSTRUCTION_BYTES) }
}
