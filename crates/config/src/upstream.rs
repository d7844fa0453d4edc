//! A provider that agents' requests go to.

use std::{borrow::Cow, fmt};

use http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::{BaseUrl, values::parsed_as};

/// A provider, written as its URL or as a table.
#[derive(Debug, Clone)]
pub struct Upstream {
    pub url: BaseUrl,
    pub api_key_env: Option<String>,
    pub api_key_header: Option<String>,
    pub paths: Vec<PathPattern>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UpstreamTable {
    url: BaseUrl,
    /// The variable that holds the operator's key, which then replaces the agent's own.
    api_key_env: Option<String>,
    /// The header for that key, if it is not the provider's usual one; Azure's is `api-key`.
    api_key_header: Option<String>,
    /// What tenants may call with that key besides inference, as "GET /v1/files*".
    #[serde(default)]
    paths: Vec<PathPattern>,
}

impl From<BaseUrl> for Upstream {
    fn from(url: BaseUrl) -> Self {
        Self { url, api_key_env: None, api_key_header: None, paths: Vec::new() }
    }
}

impl<'de> Deserialize<'de> for Upstream {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct UrlOrTable;

        impl<'de> de::Visitor<'de> for UrlOrTable {
            type Value = Upstream;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a URL, or a table with a `url`")
            }

            fn visit_str<E: de::Error>(self, url: &str) -> Result<Upstream, E> {
                BaseUrl::deserialize(de::value::StrDeserializer::new(url)).map(Upstream::from)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Upstream, A::Error> {
                let UpstreamTable { url, api_key_env, api_key_header, paths } =
                    Deserialize::deserialize(de::value::MapAccessDeserializer::new(map))?;
                Ok(Upstream { url, api_key_env, api_key_header, paths })
            }
        }

        deserializer.deserialize_any(UrlOrTable)
    }
}

impl JsonSchema for Upstream {
    fn schema_name() -> Cow<'static, str> {
        "Upstream".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<BaseUrl>(), generator.subschema_for::<UpstreamTable>()] })
    }
}

/// A path, or the start of one followed by `*`. A method may stand before it.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "String")]
pub struct PathPattern {
    method: Option<Method>,
    path: String,
}

impl PathPattern {
    pub fn matches(&self, method: &Method, path: &str) -> bool {
        let fits = match self.path.strip_suffix('*') {
            Some("/") => true,
            Some(start) => path.starts_with(start) && wire::is_plain_path(path),
            None => self.path == path,
        };
        fits && self.method.as_ref().is_none_or(|own| own == method)
    }
}

parsed_as!(
    PathPattern,
    "a path or its start and a `*`, after any method, such as \"GET /v1/files*\"",
    |text| {
        let (method, path) = match text.split_once(' ') {
            Some((method, path)) => (Some(method.to_uppercase().parse().ok()?), path.trim()),
            None => (None, text),
        };
        let is_path = path.starts_with('/') && !path.trim_end_matches('*').contains(['*', '?']);
        is_path.then(|| Self { method, path: path.into() })
    }
);
