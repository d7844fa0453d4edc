//! Reads JSON one level at a time, borrowing from the body. What is not asked for is skipped
//! without recursion, and a field of an unexpected type is simply absent.

mod scan;

use std::{borrow::Cow, ops::Range};

pub(crate) use scan::value_length;

/// A message, or a part of one, seldom has more.
const USUAL_MEMBERS: usize = 5;

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Json<'a>(&'a [u8]);

#[derive(Debug, Default, Clone)]
pub(crate) struct Object<'a> {
    /// These need no allocation. One that is not there has no value.
    first: [Member<'a>; USUAL_MEMBERS],
    rest: Vec<Member<'a>>,
}

type Member<'a> = (Cow<'a, [u8]>, Json<'a>);

impl<'a> Json<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// Empty if it is not UTF-8.
    pub fn raw(self) -> &'a str {
        str::from_utf8(self.0).unwrap_or_default()
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with(b"\"")
    }

    pub fn text(self) -> Option<String> {
        let bytes = self.is_string().then(|| unescaped(self.0))??.into_owned();
        Some(
            String::from_utf8(bytes)
                .unwrap_or_else(|lossy| String::from_utf8_lossy(lossy.as_bytes()).into_owned()),
        )
    }

    /// The start of a string, from about `most` bytes of it as it was sent.
    pub fn text_up_to(self, most: usize) -> Option<String> {
        if self.0.len() <= most {
            return self.text();
        }
        // A cut inside an escape does not decode, and no escape is longer than a surrogate pair.
        let cut = |end: usize| Json(&[&self.0[..end], b"\""].concat()).text();
        (most.saturating_sub(12)..=most).rev().find_map(cut)
    }

    pub fn object(self) -> Option<Object<'a>> {
        Some(Object::opening(self.0, |_, rest| value_length(rest))?.0)
    }

    pub fn list(self) -> Option<Vec<Self>> {
        Some(Self::items_from(self.0, 1)?.0)
    }

    /// The items of the array that `bytes` opens with, from the one at `at` on, and its length.
    pub fn items_from(bytes: &'a [u8], at: usize) -> Option<(Vec<Self>, usize)> {
        bytes.starts_with(b"[").then_some(())?;
        let mut items = Vec::new();
        let length = scan::members(bytes, at, b']', |start| {
            let end = start + value_length(&bytes[start..])?;
            items.push(Self(&bytes[start..end]));
            Some(end)
        })?;
        Some((items, length))
    }

    pub fn has_items(self) -> bool {
        self.0.starts_with(b"[") && self.0.get(scan::after_space(self.0, 1)) != Some(&b']')
    }

    /// Whether `word`, in which nothing would be escaped, is anywhere in it.
    pub fn mentions(self, word: &str) -> bool {
        memchr::memmem::find(self.0, word.as_bytes()).is_some()
    }

    pub fn is_blank(self) -> bool {
        self.text().is_none_or(|text| text.trim().is_empty())
    }

    /// Where this value lies in the bytes that it was borrowed from.
    pub fn span(self, within: &[u8]) -> Option<Range<usize>> {
        let start = within.element_offset(self.0.first()?)?;
        Some(start..start + self.0.len())
    }

    /// Adds `text` to the end of this string, which must have been borrowed from `within`.
    pub fn append(self, within: &[u8], text: &str) -> Option<Insertion> {
        let span = self.span(within).filter(|_| self.is_string())?;
        Some(Insertion::in_string(span.end - 1, text))
    }
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let bytes = bytes.trim_ascii();
        let (object, length) = Self::opening(bytes, |_, rest| value_length(rest))?;
        (length == bytes.len()).then_some(object)
    }

    /// The object that `bytes` opens with, and its length. `measure` is given each key and all
    /// from its value on, and says how long that value is.
    pub fn opening(
        bytes: &'a [u8],
        mut measure: impl FnMut(&[u8], &'a [u8]) -> Option<usize>,
    ) -> Option<(Self, usize)> {
        bytes.starts_with(b"{").then_some(())?;
        let mut object = Self::default();
        let mut places = object.first.iter_mut();
        let length = scan::members(bytes, 1, b'}', |at| {
            let key_end = (bytes.get(at)? == &b'"').then(|| scan::string_end(bytes, at))??;
            let (key, colon) = (unescaped(&bytes[at..key_end])?, scan::after_space(bytes, key_end));
            let start =
                (bytes.get(colon)? == &b':').then(|| scan::after_space(bytes, colon + 1))?;
            let end = start + measure(&key, &bytes[start..])?;
            let member = (key, Json(&bytes[start..end]));
            match places.next() {
                Some(place) => *place = member,
                None => object.rest.push(member),
            }
            Some(end)
        })?;
        Some((object, length))
    }

    fn members(&self) -> impl DoubleEndedIterator<Item = &Member<'a>> {
        self.first.iter().filter(|(_, value)| !value.0.is_empty()).chain(&self.rest)
    }

    /// A member, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        let (_, value) = self.members().rfind(|(name, _)| **name == *key.as_bytes())?;
        (value.0 != b"null").then_some(*value)
    }

    /// A string member, or the empty string.
    pub fn text(&self, key: &str) -> String {
        self.get(key).and_then(Json::text).unwrap_or_default()
    }

    /// The same for one that is only compared, such as a role or a type.
    pub fn word(&self, key: &str) -> Cow<'a, str> {
        let sent = self.get(key).filter(|value| value.is_string());
        match sent.and_then(|sent| unescaped(sent.0)).unwrap_or_default() {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.0 == b"true")
    }

    pub fn count(&self, key: &str) -> Option<u32> {
        self.get(key)?.raw().parse().ok()
    }

    /// An object member, or the empty object.
    pub fn object(&self, key: &str) -> Self {
        self.get(key).and_then(Json::object).unwrap_or_default()
    }

    pub fn list(&self, key: &str) -> Vec<Json<'a>> {
        self.get(key).and_then(Json::list).unwrap_or_default()
    }

    pub fn objects(&self, key: &str) -> impl DoubleEndedIterator<Item = Self> + use<'a> {
        self.list(key).into_iter().filter_map(Json::object)
    }
}

/// Text to put into a body at a byte offset.
#[derive(Debug, PartialEq, Eq)]
pub struct Insertion {
    pub at: usize,
    pub text: String,
}

impl Insertion {
    pub(crate) fn in_string(at: usize, text: &str) -> Self {
        let quoted = serde_json::to_string(text).expect("any text is a JSON string");
        Self { at, text: quoted[1..quoted.len() - 1].to_owned() }
    }
}

pub fn insert(original: &[u8], mut insertions: Vec<Insertion>) -> Vec<u8> {
    insertions.sort_by_key(|insertion| insertion.at);
    let (mut edited, mut copied) = (Vec::new(), 0);
    for Insertion { at, text } in insertions {
        edited.extend_from_slice(&original[copied..at]);
        edited.extend_from_slice(text.as_bytes());
        copied = at;
    }
    edited.extend_from_slice(&original[copied..]);
    edited
}

/// What a quoted string stands for. It is bytes, because agents send lone surrogates and `String`
/// refuses them.
fn unescaped(quoted: &[u8]) -> Option<Cow<'_, [u8]>> {
    let inside = quoted.get(1..quoted.len() - 1)?;
    if !inside.contains(&b'\\') {
        return Some(inside.into());
    }
    serde_bytes::deserialize(&mut serde_json::Deserializer::from_slice(quoted)).ok().map(Cow::Owned)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn lone_surrogates_and_deep_nesting_are_read_past() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        let body = format!(r#"{{"\ud83d":{deep},"a":"x\ud83dy","b":[1]}}"#);
        let object = Object::parse(body.as_bytes()).unwrap();
        assert_eq!(object.text("a").replace('\u{fffd}', ""), "xy");
        assert_eq!(object.text("b"), "");
    }

    #[test]
    fn an_array_past_the_limit_is_not_read() {
        let body = format!("{{\"a\":[{}0]}}", "0,".repeat(scan::MAX_MEMBERS));
        assert!(Object::parse(body.as_bytes()).unwrap().get("a").unwrap().list().is_none());
    }

    fn text(rng: &mut Rng) -> String {
        let pieces = ["\\", "\"", "]", "}", "{", ",", "é", "\u{1}", "\n", "some plain words"];
        (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
    }

    fn value(rng: &mut Rng, depth: usize) -> Value {
        match rng.usize(..if depth == 0 { 4 } else { 6 }) {
            0 => json!(rng.bool()),
            1 => json!(rng.i32(..)),
            2 | 3 => text(rng).into(),
            4 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
            _ => (0..rng.usize(..4)).map(|_| (text(rng), value(rng, depth - 1))).collect(),
        }
    }

    fn rebuilt(json: Json<'_>) -> Value {
        let key = |key: &[u8]| String::from_utf8(key.into()).unwrap();
        match (json.text(), json.list(), json.object()) {
            (Some(text), ..) => text.into(),
            (_, Some(items), _) => items.into_iter().map(rebuilt).collect(),
            (.., Some(object)) => object.members().map(|(k, v)| (key(k), rebuilt(*v))).collect(),
            _ => json.raw().parse().unwrap(),
        }
    }

    #[test]
    fn it_reads_what_a_full_parser_writes_and_nothing_that_is_cut_short() {
        for seed in 0..2000 {
            let rng = &mut Rng::with_seed(seed);
            let (long, whole) = (text(rng).repeat(4), value(rng, 4));
            let document = json!({ "long": long, "whole": whole });
            let body = if rng.bool() { format!(" {document:#}\n") } else { document.to_string() };
            let object = Object::parse(body.as_bytes()).unwrap();
            assert_eq!(rebuilt(object.get("whole").unwrap()), whole, "seed {seed}");
            let start = object.get("long").unwrap().text_up_to(rng.usize(13..60)).unwrap();
            assert!(long.starts_with(start.trim_end_matches('\u{fffd}')), "seed {seed}");
            let cut = rng.usize(..body.trim_end().len());
            assert!(Object::parse(&body.as_bytes()[..cut]).is_none(), "seed {seed}");
        }
    }
}
