//! Which requests only ask a model for something, and which model they ask.
//!
//! These guard an operator's credential, so whatever is not plainly one of them is none.

use std::fmt;

use http::Method;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

/// What may follow the API's version in a POST.
const POSTS: [&str; 8] = [
    "messages",
    "messages/count_tokens",
    "responses",
    "responses/compact",
    "responses/input_tokens",
    "chat/completions",
    "completions",
    "embeddings",
];
/// What may follow `models/NAME:` in one.
const VERBS: [&str; 5] = [
    "generateContent",
    "streamGenerateContent",
    "countTokens",
    "embedContent",
    "batchEmbedContents",
];
/// These may stand before the version, or after it.
const MOUNTS: [&str; 6] = ["api", "openai", "anthropic", "compatible-mode", "inference", "beta"];
/// These too, each with a name after it, as at Azure and Vertex AI.
const SCOPES: [&str; 5] = ["deployments", "projects", "locations", "publishers", "endpoints"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inference<'a> {
    /// Text, embeddings or a count of tokens, with the model if the path names it.
    Call(Option<&'a str>),
    ListOfModels,
}

impl<'a> Inference<'a> {
    pub fn of(method: &Method, path: &'a str, is_socket: bool) -> Option<Self> {
        let (mut rest, mut deployment) = (path.strip_prefix('/')?.trim_end_matches('/'), None);
        is_plain_path(rest).then_some(())?;
        while let Some((first, after)) = rest.split_once('/') {
            let is_version = first
                .strip_prefix('v')
                .is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
            rest = match after.split_once('/') {
                _ if is_version || MOUNTS.contains(&first) => after,
                Some((name, after)) if SCOPES.contains(&first) => {
                    deployment = deployment.or(Some(name).filter(|_| first == "deployments"));
                    after
                }
                _ => break,
            };
        }
        let model = rest.strip_prefix("models/");
        match *method {
            Method::GET if is_socket => (rest == "responses").then_some(Self::Call(deployment)),
            Method::GET if rest == "models" || model.is_some_and(|it| !it.contains('/')) => {
                Some(Self::ListOfModels)
            }
            Method::POST if POSTS.contains(&rest) => Some(Self::Call(deployment)),
            Method::POST => {
                let (name, verb) = model?.rsplit_once(':')?;
                (VERBS.contains(&verb) && !name.contains('/')).then_some(Self::Call(Some(name)))
            }
            _ => None,
        }
    }
}

/// It has no escape, no `..` and nothing else by which a server could read it as another path.
pub fn is_plain_path(path: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@".contains(c);
    let is_segment = |segment: &str| segment.chars().all(is_plain) && !segment.starts_with('.');
    path.split('/').all(is_segment) && !path.contains("//")
}

/// Every model that a request's body names: twice if it does, in any letter case, and those of its
/// tools and of a router's fallbacks too. `None` if the body is no JSON object, or names one by anything but text.
pub fn models_in(body: &[u8]) -> Option<Vec<String>> {
    struct Models;

    /// A provider's own tool, such as one that draws, may run a model of its own.
    #[derive(Deserialize)]
    struct Tool {
        model: Option<String>,
    }

    impl<'de> Visitor<'de> for Models {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Vec<String>, A::Error> {
            let mut models = Vec::new();
            while let Some(name) = members.next_key::<String>()? {
                match &name.to_lowercase()[..] {
                    "model" => models.push(members.next_value()?),
                    "models" | "fallbacks" => models.extend(members.next_value::<Vec<String>>()?),
                    "tools" => {
                        let tools: Option<Vec<Tool>> = members.next_value()?;
                        models.extend(tools.into_iter().flatten().filter_map(|tool| tool.model));
                    }
                    _ => members.next_value().map(|IgnoredAny| ())?,
                }
            }
            Ok(models)
        }
    }

    let mut json = serde_json::Deserializer::from_slice(body);
    json.deserialize_map(Models).ok().filter(|_| json.end().is_ok())
}

#[cfg(test)]
mod tests {
    use super::{Inference::*, *};

    #[test]
    fn only_a_plain_call_or_a_list_of_models_is_inference() {
        let vertex = "POST /v1/projects/p/locations/eu/publishers/google/models/g:countTokens";
        for (request, expected) in [
            ("POST /v1/messages", Some(Call(None))),
            ("POST /v1/messages/count_tokens", Some(Call(None))),
            ("POST /responses/compact", Some(Call(None))),
            ("POST /api/v1/chat/completions/", Some(Call(None))),
            ("POST /openai/deployments/small/embeddings", Some(Call(Some("small")))),
            ("POST /v1beta/models/g-2.5:streamGenerateContent", Some(Call(Some("g-2.5")))),
            (vertex, Some(Call(Some("g")))),
            ("GET /v1/models", Some(ListOfModels)),
            ("GET /v1beta/models/g-2.5", Some(ListOfModels)),
            ("GET /v1/files", None),
            ("DELETE /v1/files/file-1", None),
            ("DELETE /v1/models/ft:mine", None),
            ("GET /v1/chat/completions", None),
            ("GET /v1/responses", None),
            ("GET /v1/responses/resp_1", None),
            ("POST /v1/messages/batches", None),
            ("POST /v1/threads/t/messages", None),
            ("POST /v1beta/models/g:batchGenerateContent", None),
            ("GET /v1/models/../files", None),
            ("GET /v1/models/..%2Ffiles", None),
            ("GET /v1/projects/../models", None),
            ("POST /v1/files;/messages", None),
        ] {
            let (method, path) = request.split_once(' ').unwrap();
            assert_eq!(Inference::of(&method.parse().unwrap(), path, false), expected, "{request}");
        }
        assert_eq!(Inference::of(&Method::GET, "/v1/responses", true), Some(Call(None)));
    }

    #[test]
    fn no_spelling_hides_a_model() {
        for (body, expected) in [
            (r#"{"input":[{"model":"x"},"\ud83d"],"model":"a"}"#, Some(&["a"][..])),
            (r#"{"model":"a","mod\u0065l":"b","Model":"c"}"#, Some(&["a", "b", "c"])),
            (r#"{"model":"a","models":["b"],"fallbacks":["c"]}"#, Some(&["a", "b", "c"])),
            (r#"{"model":"a","fallbacks":[{"model":"b"}]}"#, None),
            (r#"{"model":"a","tools":[{"name":"x"},{"model":"b"}]}"#, Some(&["a", "b"])),
            (r#"{"model":"a"}{"model":"b"}"#, None),
            ("model=a", None),
        ] {
            let expected = expected.map(|models| models.iter().map(ToString::to_string).collect());
            assert_eq!(models_in(body.as_bytes()), expected, "{body}");
        }
    }
}
