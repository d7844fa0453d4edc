//! Managed compaction: its keys, and the terms that hold once a profile's are laid over its
//! tenant's, and those over the operator's.

use std::{collections::BTreeMap, time::Duration};

use capsule::Label;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tenant;
use crate::{
    Config, Invalid, ModelPattern, Span,
    invalid::{is_plain, require, within},
    values::lasts,
};

const MAX_PROMPT_BYTES: usize = 32 * 1024;

/// What is left out is the tenant's, and then the operator's.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Compaction {
    /// True keeps each chat's redacted conversation, has it summarised, and bills for that.
    pub enabled: Option<bool>,
    /// The share of the model's window at which a chat is compacted. The default is 0.8.
    pub threshold: Option<f64>,
    /// The default is "allow".
    pub permission: Option<Permission>,
    /// The models whose chats may be compacted. The default is all.
    #[schemars(with = "Option<Vec<String>>")]
    pub models: Option<Vec<ModelPattern>>,
    /// The names of the routes that write the summary, in order. The default is the model tier's.
    pub routes: Option<Vec<Label>>,
    /// The summariser's instructions, in place of the built-in ones.
    pub prompt: Option<String>,
    /// The default is 4000.
    pub max_summary_tokens: Option<u32>,
    /// The longest that a task locks its chat. The default is "3m".
    pub timeout: Option<Span>,
    /// The longest that a task waits for approval. The default is "24h".
    pub approval_timeout: Option<Span>,
    /// How long a conversation is kept after its last turn. The default is "24h".
    pub keep: Option<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Allow,
    /// Each task waits for approval through the API.
    Ask,
    Deny,
}

/// What holds for one chat.
#[derive(Debug, Clone)]
pub struct Terms {
    pub is_enabled: bool,
    pub threshold: f64,
    pub permission: Permission,
    pub models: Option<Vec<ModelPattern>>,
    /// Empty where the tenant's text may go to none.
    pub routes: Vec<Label>,
    pub prompt: Option<String>,
    pub max_summary_tokens: u32,
    pub timeout: Duration,
    pub approval_timeout: Duration,
    pub keep: Duration,
}

/// A tenant's terms, and those of each of its profiles.
#[derive(Debug, Clone)]
pub struct Profiles {
    own: Terms,
    named: BTreeMap<String, Terms>,
}

impl Profiles {
    /// `None` if the tenant has no such profile.
    pub fn terms(&self, profile: Option<&str>) -> Option<&Terms> {
        let Some(profile) = profile else { return Some(&self.own) };
        let named = self.named.iter().find(|(name, _)| name.eq_ignore_ascii_case(profile));
        named.map(|(_, terms)| terms)
    }

    /// Whether the tenant has opted in, for itself or for a profile.
    pub fn is_on(&self) -> bool {
        self.enabled().next().is_some()
    }

    fn enabled(&self) -> impl Iterator<Item = &Terms> {
        self.named.values().chain([&self.own]).filter(|terms| terms.is_enabled)
    }
}

impl Config {
    pub(crate) fn profiles(&self, tenant: Option<&Tenant>) -> Profiles {
        let named = tenant.map_or(&self.profiles, |tenant| &tenant.profiles).iter();
        let named = named.map(|(name, profile)| (name.clone(), self.terms(tenant, Some(profile))));
        Profiles { own: self.terms(tenant, None), named: named.collect() }
    }

    fn terms(&self, tenant: Option<&Tenant>, profile: Option<&Compaction>) -> Terms {
        let own = [profile, tenant.map(|tenant| &tenant.compaction)].into_iter().flatten();
        let layers = || own.clone().chain([&self.compaction]);
        let time = |key: fn(&Compaction) -> Option<Span>, default| {
            layers().find_map(key).map_or(default, |span| span.0)
        };
        let tier = tenant.map(|tenant| tenant.extractor.clone()).unwrap_or_default();
        let mut routes = own.clone().find_map(|layer| layer.routes.clone()).unwrap_or_else(|| {
            let all = || self.extractor.routes.iter().map(|route| route.name.clone()).collect();
            let mut routes =
                self.compaction.routes.clone().or(tier.routes.clone()).unwrap_or_else(all);
            // A tenant may have listed its routes to keep its text in one region.
            routes.retain(|name| tier.routes.as_ref().is_none_or(|listed| listed.contains(name)));
            routes
        });
        routes.retain(|_| self.extractor.enabled && tier.enabled != Some(false));
        Terms {
            is_enabled: layers().find_map(|layer| layer.enabled).unwrap_or(false),
            threshold: layers().find_map(|layer| layer.threshold).unwrap_or(0.8),
            permission: layers().find_map(|layer| layer.permission).unwrap_or(Permission::Allow),
            models: layers().find_map(|layer| layer.models.clone()),
            routes,
            prompt: layers().find_map(|layer| layer.prompt.clone()),
            max_summary_tokens: layers().find_map(|layer| layer.max_summary_tokens).unwrap_or(4000),
            timeout: time(|layer| layer.timeout, Duration::from_mins(3)),
            approval_timeout: time(|layer| layer.approval_timeout, Duration::from_hours(24)),
            keep: time(|layer| layer.keep, Duration::from_hours(24)),
        }
    }

    /// The tenants that have opted in.
    fn managed(&self) -> impl Iterator<Item = (Label, Profiles)> {
        let local = self.tenants.is_empty().then(|| (capsule::Owner::local().tenant, None));
        let all = self.tenants.iter().map(|tenant| (tenant.id.clone(), Some(tenant))).chain(local);
        all.map(|(id, tenant)| (id, self.profiles(tenant))).filter(|(_, its)| its.is_on())
    }

    /// Whether managed compaction is on for anyone.
    pub fn manages(&self) -> bool {
        self.managed().next().is_some()
    }

    /// A tenant that has opted in to no effect, and the fix. It is no error, because turning
    /// continuity or the model tier off must always be possible.
    pub fn managed_in_vain(&self) -> Option<(Label, &'static str)> {
        self.managed().find_map(|(id, profiles)| {
            let fix = if !self.policy(&id).carries {
                "set continuity.enabled = true"
            } else if profiles.enabled().any(|terms| terms.routes.is_empty()) {
                "set extractor.enabled = true, and leave it a route in compaction.routes or extractor.routes"
            } else {
                return None;
            };
            Some((id, fix))
        })
    }

    pub(crate) fn check_compaction(&self) -> Result<(), Invalid> {
        require(
            self.profiles.is_empty() || self.tenants.is_empty(),
            "profiles",
            "a profile belongs to a tenant; write it as [tenants.profiles.NAME]",
        )?;
        let tenants = self.tenants.iter().enumerate();
        let tenants = tenants
            .map(|(at, tenant)| (format!("tenants[{at}]."), &tenant.compaction, &tenant.profiles));
        for (at, own, profiles) in
            tenants.chain([(String::new(), &self.compaction, &self.profiles)])
        {
            self.check_layer(&format!("{at}compaction"), own)?;
            for (name, profile) in profiles {
                let table = format!("{at}profiles.{name}");
                let alike = profiles.keys().filter(|other| other.eq_ignore_ascii_case(name));
                require(
                    is_plain(name) && alike.count() == 1,
                    &table,
                    "give it a name of its own, with letters, digits, `-`, `_` and `.`",
                )?;
                self.check_layer(&table, profile)?;
            }
        }
        Ok(())
    }

    fn check_layer(&self, table: &str, layer: &Compaction) -> Result<(), Invalid> {
        let key = |name: &str| format!("{table}.{name}");
        require(
            layer.threshold.is_none_or(|share| (0.01..=1.0).contains(&share)),
            &key("threshold"),
            "set it from 0.01 to 1, such as 0.8 for 80%",
        )?;
        self.check_route_names(&key("routes"), &layer.routes)?;
        require(
            layer.prompt.iter().all(|text| (1..=MAX_PROMPT_BYTES).contains(&text.trim().len())),
            &key("prompt"),
            "write up to 32 KiB of text, or leave it out",
        )?;
        if let Some(tokens) = layer.max_summary_tokens {
            within(&key("max_summary_tokens"), tokens, 100..=32_000)?;
        }
        for (name, span, most) in [
            ("timeout", layer.timeout, "1h"),
            ("approval_timeout", layer.approval_timeout, "30d"),
            ("keep", layer.keep, "3650d"),
        ] {
            span.map_or(Ok(()), |span| lasts(&key(name), span, "1s", most))?;
        }
        Ok(())
    }
}
