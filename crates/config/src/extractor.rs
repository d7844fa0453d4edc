//! The model tier, and the routes by which it calls models.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use capsule::Label;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use smart_default::SmartDefault;
use wire::{Protocol, hook::Agent};

use super::{BaseUrl, ModelPattern, RoutePrice, Secret, Span};

#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Extractor {
    /// True sends redacted text to the routes, and bills for it.
    pub enabled: bool,
    /// Tried in order, each once per call.
    pub routes: Vec<Route>,
    /// How many jobs one worker runs at once.
    #[default(8)]
    pub concurrency: u32,
    /// The longest that one model call may take.
    #[default(Span(Duration::from_secs(60)))]
    pub timeout: Span,
    /// How long a job waits for a silent worker before it goes to another.
    #[default(Span(Duration::from_secs(30)))]
    pub lease: Span,
    /// How often a job is delivered before it is given up.
    #[default(8)]
    pub max_deliveries: u32,
    /// How much of a window a model is shown. The rest is left to the local tier.
    #[default(8000)]
    pub max_source_tokens: u32,
    #[default(2000)]
    pub max_output_tokens: u32,
    /// No file or variable can set these. Only a user's answer to `carryover setup` does, and never for
    /// a gateway, which has the login of whoever started it and not the session's.
    #[serde(skip)]
    pub own_agents: Vec<OwnAgent>,
}

/// A route that runs the user's own agent, for that agent's sessions alone.
#[derive(Debug, Clone)]
pub struct OwnAgent {
    pub agent: Agent,
    /// The file that names the agent's program, for as long as the user allows this.
    pub consent: PathBuf,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub name: Label,
    pub protocol: Protocol,
    /// With its version, such as `https://api.openai.com/v1`. A bare host gets `/v1`.
    pub base_url: BaseUrl,
    pub model: Label,
    /// The variable that holds the API key. Leave it out for a server that needs none.
    pub api_key_env: Option<String>,
    pub price: RoutePrice,
    /// Models that it calls in place of `model` when the agent is using them, each with its price.
    #[serde(default)]
    pub inherit: Vec<Inherited>,
    /// The `provider_account` of this route's legs. The default is the host of `base_url`.
    pub account: Option<Label>,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    #[serde(default)]
    pub query: BTreeMap<String, Secret>,
    /// Members that are left out of each call's body. A dot leads into a table.
    #[serde(default)]
    pub omit: Vec<String>,
    /// Merged into each call's body, after `omit`. A table with a `type` replaces the one that is there.
    #[serde(default)]
    pub body: Map<String, Value>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inherited {
    pub model: ModelPattern,
    pub price: RoutePrice,
}

impl Route {
    /// The model to call and its price: the agent's, by the first entry that lists it, or its own.
    pub fn model_for<'a>(&'a self, agent_model: Option<&'a Label>) -> (&'a Label, &'a RoutePrice) {
        let entry = |model: &Label| self.inherit.iter().find(|it| it.model.matches(model.as_str()));
        let inherited = agent_model.and_then(|model| Some((model, &entry(model)?.price)));
        inherited.unwrap_or((&self.model, &self.price))
    }

    /// The names that the price list must have, each with the key that asks for it. A pattern
    /// with a `*` names no model until an agent uses one.
    pub fn listed_names(&self) -> impl Iterator<Item = (String, Label)> {
        let own = ("price".to_owned(), Some(self.model.clone()), &self.price);
        let inherited = self.inherit.iter().enumerate().map(|(index, entry)| {
            (format!("inherit[{index}].price"), entry.model.only_match(), &entry.price)
        });
        [own].into_iter().chain(inherited).filter_map(|(key, model, price)| match price {
            RoutePrice::Own(_) => None,
            RoutePrice::Listed(name) => Some((key, name.clone().or(model)?)),
        })
    }
}
