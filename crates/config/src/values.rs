//! The kinds of value that keys take, each refusing a wrong one with an example of a right one.

use std::{net::SocketAddr, str::FromStr, time::Duration};

use capsule::Hex;
use derive_more::Display;
use http::{HeaderName, HeaderValue, Uri, uri::PathAndQuery};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Invalid, invalid::require};

/// Reads a string with `parse`. The message never repeats the value, which may be a credential.
pub(super) fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer).ok();
    text.and_then(|text| parse(text.trim()))
        .ok_or_else(|| de::Error::custom(format!("write {expected}")))
}

/// Lets a type be read from a string by [`parsed`].
macro_rules! parsed_as {
    ($type:ty, $expected:expr, $parse:expr) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::values::parsed(deserializer, $expected, $parse)
            }
        }
    };
}
pub(super) use parsed_as;

pub(super) fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    parsed(deserializer, "an IP address and a port, such as \"127.0.0.1:8787\"", |text| {
        text.replace("localhost:", "127.0.0.1:").parse().ok()
    })
}

/// Text that never appears in a log or a message.
#[derive(Clone, PartialEq, JsonSchema, derive_more::Debug)]
#[debug("[secret]")]
#[schemars(inline, description = "")]
pub struct Secret(String);

impl Secret {
    const MIN_BYTES: usize = 16;

    pub fn new(text: String) -> Self {
        Self(text)
    }

    pub fn is_short_enough_to_guess(&self) -> bool {
        self.0.len() < Self::MIN_BYTES
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// As the value of the header `name`, which the configuration's `key` asks for.
    pub fn as_header(&self, key: &str, name: &str) -> Result<(HeaderName, HeaderValue), Invalid> {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(&self.0).ok());
        let fix =
            "it cannot be sent as an HTTP header; remove line breaks, and spaces from its name";
        let (name, mut value) = parsed.ok_or_else(|| Invalid::new(key, fix))?;
        value.set_sensitive(true);
        Ok((name, value))
    }

    /// The value of the environment variable that the configuration's `key` names.
    pub fn from_env(key: &str, variable: &str) -> Result<Self, Invalid> {
        let value = std::env::var(variable).unwrap_or_default().trim().to_owned();
        if !value.is_empty() {
            return Ok(Self(value));
        }
        // People paste the API key itself here, so only what looks like a name is repeated.
        let is_name =
            variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        let name = if is_name { variable } else { "that it names" };
        Err(Invalid::new(key, format!("set the environment variable {name} to the API key")))
    }
}

parsed_as!(Secret, "some text, in quotes", |text| (!text.is_empty()).then(|| Self(text.into())));

/// A regular expression. With a group named `secret`, only that part is redacted.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "String")]
pub struct SecretPattern(pub capsule::Pattern);

impl<'de> Deserialize<'de> for SecretPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// A model's name, or the start of one followed by `*`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
pub struct ModelPattern(String);

impl ModelPattern {
    /// An agent's request chooses `model`, and it may end up in a URL and in the ledger.
    pub fn matches(&self, model: &str) -> bool {
        let fits =
            self.0.strip_suffix('*').map_or(self.0 == model, |start| model.starts_with(start));
        fits && !model.is_empty() && is_model_name(model)
    }

    pub(super) fn precision(&self) -> (bool, usize) {
        (!self.0.ends_with('*'), self.0.len())
    }

    pub(super) fn only_match(&self) -> Option<capsule::Label> {
        self.0.parse().ok().filter(|_| !self.0.ends_with('*'))
    }
}

fn is_model_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c)) && !text.contains("..")
}

parsed_as!(ModelPattern, "a model's name, or its start and a `*`, such as \"gpt-5*\"", |text| {
    let name = text.strip_suffix('*').unwrap_or(text);
    (!text.is_empty() && is_model_name(name)).then(|| Self(text.into()))
});

/// A length of time, such as "500ms", "2s" or "30d".
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(with = "String")]
pub struct Span(pub Duration);

parsed_as!(Span, "a time with its unit, in quotes, such as \"500ms\", \"2s\" or \"30d\"", |text| {
    humantime::parse_duration(text).ok().map(Self)
});

/// The SHA-256 of a key, in hexadecimal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, JsonSchema, Display)]
pub struct KeyHash(Hex<32>);

impl KeyHash {
    pub const DIGITS: usize = 64;
    pub(super) const OF_NO_KEY: Self = Self(Hex([0; 32]));

    pub(super) fn read(digits: &str) -> Option<Self> {
        digits.parse().ok().map(Self)
    }

    pub fn of(key: &[u8]) -> Self {
        Self(Hex(Sha256::digest(key).into()))
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.0.0.ct_eq(&other.0.0).into()
    }
}

parsed_as!(
    KeyHash,
    "the 64 hexadecimal digits that `carryover key new` or `printf %s KEY | sha256sum` prints",
    Self::read
);

/// An http or https URL with no credentials and no query, to which paths are appended.
#[derive(Debug, Clone, PartialEq, JsonSchema, Display)]
#[display("{}{}", self.origin(), self.path())]
#[schemars(with = "String")]
pub struct BaseUrl(Uri);

const A_BASE_URL: &str =
    "an http or https URL with no user name and no query, such as \"https://HOST/PATH\"";

impl BaseUrl {
    pub fn host(&self) -> &str {
        self.0.authority().map_or("", |authority| authority.as_str())
    }

    /// The host without its port, and the port.
    pub fn address(&self) -> (&str, u16) {
        let usual = if self.0.scheme_str() == Some("https") { 443 } else { 80 };
        (self.0.host().unwrap_or_default(), self.0.port_u16().unwrap_or(usual))
    }

    /// The scheme and the host.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.0.scheme_str().unwrap_or_default(), self.host())
    }

    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    /// The path is joined apart from the host, so nothing appended can name another host.
    pub fn join(&self, path_and_query: &str) -> Option<Uri> {
        let mut parts = self.0.clone().into_parts();
        let mut joined = [self.path(), path_and_query].concat();
        if !joined.starts_with('/') {
            joined.insert(0, '/');
        }
        parts.path_and_query = Some(PathAndQuery::try_from(joined).ok()?);
        Uri::from_parts(parts).ok()
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri = text.parse::<Uri>().ok().filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.query().is_none()
                && uri.authority().is_some_and(|host| !host.as_str().contains('@'))
        });
        uri.map(Self).ok_or(A_BASE_URL)
    }
}

parsed_as!(BaseUrl, A_BASE_URL, |text| text.parse().ok());

pub(super) fn lasts(key: &str, span: Span, least: &str, most: &str) -> Result<(), Invalid> {
    let time = |text| -> Duration { humantime::parse_duration(text).expect("a valid time") };
    let fix = format!("set it from \"{least}\" to \"{most}\"");
    require((time(least)..=time(most)).contains(&span.0), key, &fix)
}
