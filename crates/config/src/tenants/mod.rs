//! Tenants, their keys, and the settings that hold for each once its own are laid over the
//! operator's.

mod compaction;

pub use compaction::{Compaction, Permission, Profiles, Terms};
use std::{collections::BTreeMap, time::Duration};

use capsule::{Budget, Label, Redactor, Section};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Billing, Config, KeyHash, ModelPattern, SecretPattern, Span, Upstream};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tenant {
    pub id: Label,
    /// The hash of the tenant's own key, whose principal is the tenant's id.
    pub key_sha256: Option<KeyHash>,
    /// More keys. To rotate one, list the old and the new with the same principal.
    #[serde(default)]
    pub keys: Vec<TenantKey>,
    /// Its requests may declare x-carryover-principal, -session, -parent and -compaction.
    #[serde(default)]
    pub trusted_proxy: bool,
    /// Beside the operator's, and in place of any with the same name.
    #[serde(default)]
    pub upstreams: BTreeMap<String, Upstream>,
    /// The only models that its requests may ask for, each a name or its start and a `*`. The default is all.
    pub models: Option<Vec<ModelPattern>>,
    #[serde(default)]
    pub continuity: TenantContinuity,
    #[serde(default)]
    pub extractor: TenantExtractor,
    #[serde(default)]
    pub compaction: Compaction,
    /// Overrides of `compaction`, which a request selects with x-carryover-profile.
    #[serde(default)]
    pub profiles: BTreeMap<String, Compaction>,
    #[serde(default)]
    pub billing: Billing,
    #[serde(default)]
    pub budget: super::Budget,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TenantKey {
    pub key_sha256: KeyHash,
    /// Whose key it is. The default is the tenant's id.
    pub principal: Option<Label>,
}

/// What is left out is the operator's. A limit may not be above the operator's.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TenantContinuity {
    pub enabled: Option<bool>,
    pub barrier: Option<Span>,
    pub max_tokens: Option<u32>,
    pub categories: Option<Vec<Section>>,
    /// False keeps none of this tenant's messages past their compaction.
    pub recall: Option<bool>,
    /// Beside the operator's.
    pub redact: Vec<SecretPattern>,
}

/// What is left out is the operator's. A limit may not be above the operator's.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TenantExtractor {
    /// False keeps this tenant's text from every route.
    pub enabled: Option<bool>,
    /// The names of the routes that it uses, in order.
    pub routes: Option<Vec<Label>>,
    pub max_source_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
}

/// The settings that hold for one tenant.
#[derive(Debug, Clone)]
pub struct Policy {
    pub carries: bool,
    pub barrier: Duration,
    /// Of a capsule, whatever model it is shown to.
    pub budget: Budget,
    /// Nobody has set it, so a small context lowers it.
    pub is_default_budget: bool,
    pub redactor: Redactor,
    pub recalls: bool,
    /// Empty while the model tier is off.
    pub routes: Vec<Label>,
    /// The agents' models that one of those routes may inherit.
    pub inherits: Vec<ModelPattern>,
    pub max_source_tokens: u32,
    pub max_output_tokens: u32,
    pub compaction: Profiles,
}

impl Policy {
    /// Of a block, for a model with a context of this size.
    pub fn budget_for(&self, context_tokens: Option<u32>) -> Budget {
        let context_tokens = context_tokens.filter(|_| self.is_default_budget);
        context_tokens.map_or(self.budget, |tokens| self.budget.for_context(tokens))
    }
}

impl Tenant {
    /// Each key's hash, with its principal.
    pub fn all_keys(&self) -> impl Iterator<Item = (KeyHash, &Label)> {
        let named = self
            .keys
            .iter()
            .map(|key| (key.key_sha256, key.principal.as_ref().unwrap_or(&self.id)));
        self.key_sha256.map(|hash| (hash, &self.id)).into_iter().chain(named)
    }
}

/// What is the same in ids that a person would take for one.
pub(super) fn likeness(id: &Label) -> String {
    id.as_str().to_lowercase().split_whitespace().collect()
}

impl Config {
    pub fn tenant(&self, id: &Label) -> Option<&Tenant> {
        self.tenants.iter().find(|listed| listed.id == *id)
    }

    /// The id that `name` is, or differs from only in letter case or spaces.
    pub fn tenant_like(&self, name: &Label) -> Option<&Label> {
        let name = likeness(name);
        self.tenants.iter().map(|listed| &listed.id).find(|id| likeness(id) == name)
    }

    /// A tenant that is not listed gets the operator's settings.
    pub fn policy(&self, tenant: &Label) -> Policy {
        let (own, model) = self
            .tenant(tenant)
            .map(|tenant| (tenant.continuity.clone(), tenant.extractor.clone()))
            .unwrap_or_default();
        let (continuity, extractor) = (&self.continuity, &self.extractor);
        let categories = own.categories.as_deref().or(continuity.categories.as_deref());
        let mut routes = model
            .routes
            .unwrap_or_else(|| extractor.routes.iter().map(|route| route.name.clone()).collect());
        routes.retain(|_| extractor.enabled && model.enabled != Some(false));
        routes.extend(extractor.own_agents.iter().flat_map(|own| own.agent.first_id().parse()));
        let used = extractor.routes.iter().filter(|route| routes.contains(&route.name));
        let inherits =
            used.flat_map(|route| &route.inherit).map(|entry| entry.model.clone()).collect();
        Policy {
            redactor: self.redactor(tenant),
            inherits,
            recalls: continuity.recall && own.recall != Some(false),
            carries: own.enabled.or(continuity.enabled).unwrap_or(true),
            barrier: own.barrier.unwrap_or(continuity.barrier).0,
            budget: Budget::of(own.max_tokens.unwrap_or(continuity.most_tokens()))
                .keeping(categories),
            is_default_budget: own.max_tokens.or(continuity.max_tokens).is_none(),
            routes,
            max_source_tokens: model.max_source_tokens.unwrap_or(extractor.max_source_tokens),
            max_output_tokens: model.max_output_tokens.unwrap_or(extractor.max_output_tokens),
            compaction: self.profiles(self.tenant(tenant)),
        }
    }

    pub fn redactor(&self, tenant: &Label) -> Redactor {
        let own = self.tenant(tenant).into_iter().flat_map(|tenant| &tenant.continuity.redact);
        Redactor(
            self.continuity.redact.iter().chain(own).map(|pattern| pattern.0.clone()).collect(),
        )
    }

    /// Whether continuity is on for anyone.
    pub fn carries(&self) -> bool {
        let opts_in = |tenant: &Tenant| tenant.continuity.enabled == Some(true);
        self.continuity.enabled != Some(false) || self.tenants.iter().any(opts_in)
    }
}
