//! Splits a request into its members and its history's items, skipping whatever is remembered.

use std::sync::Arc;

use crate::{
    Protocol, Unread,
    json::{Json, Object},
    memory::{Bookmark, Recall},
    transcript::Transcript,
};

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
        let request = format.unwrap(Object::parse(body).map_err(|_| Unread::Unreadable)?);
        let items = format.history(&request).ok_or(Unread::Unreadable)?;
        let history = request.get(format.history_key()).map_or(&[][..], Json::bytes);
        Ok(Self { request, history, items, bookmark: None })
    }

    /// Its messages, with the bookmark that stands for any before them.
    pub fn read(
        self,
        protocol: Protocol,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Option<(Transcript<'a>, Option<Arc<Bookmark>>)> {
        let Self { request, history, items, bookmark } = self;
        let earlier =
            bookmark.as_ref().map(|at| (at.progress.head.clone(), at.progress.lines.len()));
        Some((Transcript::new(protocol, (request, history, items), earlier, has_room)?, bookmark))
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
