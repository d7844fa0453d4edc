//! One call to one model.

use axum::body::{Body, to_bytes};
use capsule::{Digest, Hasher, Label};
use config::{self, Config, Invalid, Secret};
use contracts::{Admit, Failure, Usage};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use runtime::client::{self, Client};
use wire::Answer;

const MAX_REPLY_BYTES: usize = 4 * 1024 * 1024;
/// Finds a leg in the provider's own log, even one whose reply never came.
const LEG_ID: HeaderName = HeaderName::from_static("x-client-request-id");

pub(crate) struct Route {
    pub config: config::Route,
    pub account: Label,
    /// A hash of its name, URL and credentials, so that a route that was mended starts afresh.
    pub print: Digest,
    headers: HeaderMap,
}

impl Route {
    pub fn all(config: &Config) -> Result<Vec<Self>, Invalid> {
        let routes = config.extractor.routes.iter().enumerate();
        routes.map(|(index, route)| Self::new(index, route)).collect()
    }

    fn new(index: usize, config: &config::Route) -> Result<Self, Invalid> {
        let key = |name: &str| format!("extractor.routes[{index}].{name}");
        let base = &config.base_url;
        let too_long = || Invalid::new(key("base_url"), "write a shorter URL");

        let mut headers = HeaderMap::new();
        let mut set = |field: &str, name: &str, value: &str| {
            let (name, value) = Secret::new(value.into()).as_header(&key(field), name)?;
            headers.insert(name, value);
            Ok::<_, Invalid>(())
        };
        for (name, value) in config.protocol.call_headers() {
            set("protocol", name, value)?;
        }
        if let Some(variable) = &config.api_key_env {
            let api_key = Secret::from_env(&key("api_key_env"), variable)?;
            let (name, value) = config.protocol.provider().credential(api_key.reveal());
            set("api_key_env", name.as_str(), &value)?;
        }
        for (name, value) in &config.headers {
            set(&format!("headers.{name}"), name, value.reveal())?;
        }
        let url = url(config, &config.model).ok_or_else(too_long)?;
        let print =
            Hasher::new("carryover/route/1").part(config.name.as_str()).part(url.to_string());
        let print = Digest(headers.values().fold(print, Hasher::part).finish());
        let account = config.account.clone().or_else(|| base.host().parse().ok());
        Ok(Self { config: config.clone(), account: account.ok_or_else(too_long)?, print, headers })
    }

    /// What came back, and why it is no answer if it is none.
    pub async fn call(
        &self,
        client: &Client,
        leg: &Admit,
        body: Vec<u8>,
    ) -> (Answer, Option<Failure>) {
        let unsent =
            || (Answer { usage: Usage::ZERO, ..Answer::default() }, Some(Failure::Unreachable));
        let Some(url) = url(&self.config, &leg.model) else { return unsent() };
        let mut request = Request::new(Body::from(body));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = url;
        *request.headers_mut() = self.headers.clone();
        if let Ok(id) = HeaderValue::try_from(leg.b_leg_id.to_string()) {
            request.headers_mut().entry(LEG_ID).or_insert(id);
        }
        let route = self.config.name.as_str();
        let (head, body) = match client.request(request).await {
            Ok(reply) => reply.into_parts(),
            Err(error) => {
                tracing::warn!(route, cause = client::cause(&error), "no reply from the model");
                return match error.is_connect() {
                    true => unsent(),
                    false => (Answer::default(), Some(Failure::CutOff)),
                };
            }
        };
        let body = to_bytes(Body::new(body), MAX_REPLY_BYTES).await;
        let answer = self.config.protocol.answer(
            head.status,
            &head.headers,
            body.as_deref().unwrap_or_default(),
        );
        if answer.is_error {
            // The body stays out of the log, because an error may quote the prompt.
            tracing::warn!(
                route,
                status = head.status.as_u16(),
                "the model's provider answered with an error"
            );
            return (answer, Some(Failure::ProviderError));
        }
        (answer, body.is_err().then_some(Failure::CutOff))
    }
}

fn url(config: &config::Route, model: &Label) -> Option<Uri> {
    let base = &config.base_url;
    let (version, endpoint) = config.protocol.call_path(model.as_str());
    let version = if base.path().is_empty() { version } else { "" };
    // People paste the whole endpoint as often as its base.
    let endpoint = Some(endpoint).filter(|path| !base.path().ends_with(path));
    let pairs = config.query.iter().map(|(name, value)| (name, value.reveal()));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let mark = if query.is_empty() { "" } else { "?" };
    base.join(&format!("{version}{}{mark}{query}", endpoint.unwrap_or_default()))
}
