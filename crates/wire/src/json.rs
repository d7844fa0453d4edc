//! Reads JSON one level at a time, borrowing from the body. What is not asked for is skipped
//! without recursion, and a field of an unexpected type is simply absent.

use std::{fmt, marker::PhantomData, ops::Range};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

/// The most members of one array or object that are read.
const MAX_MEMBERS: usize = 200_000;

/// A body that is not what its protocol describes. It says no more, since bodies are private.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the body is not JSON of the expected shape")]
pub struct Unreadable;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Json<'a>(&'a RawValue);

#[derive(Debug, Default, Clone)]
pub(crate) struct Object<'a>(Vec<(Text, &'a RawValue)>);

impl<'a> Json<'a> {
    pub fn raw(self) -> &'a str {
        self.0.get()
    }

    pub fn text(self) -> Option<String> {
        self.raw()
            .starts_with('"')
            .then(|| serde_json::from_str::<Text>(self.raw()).ok())?
            .map(|t| t.0)
    }

    pub fn object(self) -> Option<Object<'a>> {
        serde_json::from_str(self.raw()).ok()
    }

    pub fn list(self) -> Option<Vec<Self>> {
        let List(items) = serde_json::from_str(self.raw()).ok()?;
        Some(items)
    }

    pub fn is_blank(self) -> bool {
        self.text().is_none_or(|text| text.trim().is_empty())
    }

    /// Where this value lies in the bytes that it was borrowed from.
    pub fn span(self, within: &[u8]) -> Option<Range<usize>> {
        let start = within.element_offset(self.raw().as_bytes().first()?)?;
        Some(start..start + self.raw().len())
    }

    /// Adds `text` to the end of this string, which must have been borrowed from `within`.
    pub fn append(self, within: &[u8], text: &str) -> Option<Insertion> {
        let span = self.span(within).filter(|_| self.raw().starts_with('"'))?;
        Some(Insertion::in_string(span.end - 1, text))
    }
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Unreadable> {
        serde_json::from_slice(bytes).map_err(|_| Unreadable)
    }

    /// A member, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name.0 == key)?;
        (value.get() != "null").then_some(Json(value))
    }

    /// A string member, or the empty string.
    pub fn text(&self, key: &str) -> String {
        self.get(key).and_then(Json::text).unwrap_or_default()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.raw() == "true")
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
    pub(crate) at: usize,
    pub(crate) text: String,
}

impl Insertion {
    pub(crate) fn in_string(at: usize, text: &str) -> Self {
        let quoted = serde_json::Value::from(text).to_string();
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

/// A string that may hold a lone surrogate, which agents send and `String` refuses.
#[derive(Debug, Clone)]
struct Text(String);

struct List<'a>(Vec<Json<'a>>);

/// The visitor of each of the three types.
struct Of<T>(PhantomData<T>);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Of::<Self>(PhantomData))
    }
}

impl de::Visitor<'_> for Of<Text> {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
        Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
    }
}

impl<'de> Deserialize<'de> for List<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Of::<Self>(PhantomData))
    }
}

impl<'de> de::Visitor<'de> for Of<List<'de>> {
    type Value = List<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        members(|| Ok(seq.next_element()?.map(Json))).map(List)
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Of::<Self>(PhantomData))
    }
}

impl<'de> de::Visitor<'de> for Of<Object<'de>> {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        members(|| map.next_entry()).map(Object)
    }
}

fn members<T, E: de::Error>(mut next: impl FnMut() -> Result<Option<T>, E>) -> Result<Vec<T>, E> {
    let mut members = Vec::new();
    while let Some(member) = next()? {
        if members.len() == MAX_MEMBERS {
            return Err(E::custom("too many members"));
        }
        members.push(member);
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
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
        let body = format!("{{\"a\":[{}0]}}", "0,".repeat(MAX_MEMBERS));
        assert!(Object::parse(body.as_bytes()).unwrap().get("a").unwrap().list().is_none());
    }
}
