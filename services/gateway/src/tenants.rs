//! Finds whose request it is, and takes everything out of it that is meant for the gateway alone.

use std::{collections::HashMap, sync::Arc};

use capsule::{Label, Owner};
use http::{HeaderMap, HeaderName};
use runtime::{
    config::{Config, Invalid, KeyHash, Policy},
    loopback,
};
use wire::{CREDENTIAL_HEADERS, CREDENTIAL_PARAMETER, Declared};

use crate::{
    refusal::Refusal,
    upstreams::{self, Upstreams},
};

const OURS: &str = "x-carryover-";
const KEY: HeaderName = HeaderName::from_static("x-carryover-key");
const PRINCIPAL: &str = "x-carryover-principal";
const SESSION: &str = "x-carryover-session";
const PARENT: &str = "x-carryover-parent";
const COMPACTION: &str = "x-carryover-compaction";
const SUBAGENT: &str = "x-carryover-subagent";
const PROFILE: &str = "x-carryover-profile";
/// A longer one is no profile's, and is stored with its chat.
const MAX_PROFILE_CHARS: usize = 200;

pub(crate) enum Tenants {
    Local(Arc<Tenant>),
    Keyed(Keys),
}

type Keys = HashMap<KeyHash, Key>;

pub(crate) struct Key {
    principal: Label,
    tenant: Arc<Tenant>,
}

pub(crate) struct Tenant {
    id: Label,
    is_trusted_proxy: bool,
    /// It has opted in to managed compaction, so its requests may name their chats.
    manages: bool,
    pub policy: Policy,
    pub upstreams: Upstreams,
}

/// An authenticated request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    pub tenant: Arc<Tenant>,
    pub declared: Declared,
    pub profile: Option<String>,
    /// Its API key was ours, so it has none for a provider.
    pub needs_credential: bool,
}

impl Tenants {
    pub fn new(config: &Config) -> Result<Self, Invalid> {
        let shared = Upstreams::default().with("upstreams", &config.upstreams)?;
        let tenant = |id: &Label, is_trusted_proxy, upstreams| {
            let policy = config.policy(id);
            let manages = policy.compaction.is_on();
            Arc::new(Tenant { id: id.clone(), is_trusted_proxy, manages, policy, upstreams })
        };
        if config.tenants.is_empty() {
            return Ok(Self::Local(tenant(&Owner::local().tenant, false, shared)));
        }
        let mut keys = Keys::new();
        for (index, listed) in config.tenants.iter().enumerate() {
            let upstreams =
                shared.clone().with(&format!("tenants[{index}].upstreams"), &listed.upstreams)?;
            let tenant = tenant(&listed.id, listed.trusted_proxy, upstreams);
            keys.extend(listed.all_keys().map(|(hash, principal)| {
                (hash, Key { principal: principal.clone(), tenant: tenant.clone() })
            }));
        }
        Ok(Self::Keyed(keys))
    }

    /// `target` is the path and query. No key of ours is left in it, or in `headers`.
    pub fn authenticate(
        &self,
        headers: &mut HeaderMap,
        target: &mut String,
    ) -> Result<Caller, Refusal> {
        let caller = match self {
            Self::Local(_) if loopback::is_foreign(headers) => return Err(Refusal::Foreign),
            Self::Local(tenant) => tenant.caller(&Owner::local().principal, headers, false)?,
            Self::Keyed(keys) => {
                let (as_api_key, has_other) = take_api_key(keys, headers, target);
                let key = headers.get(KEY).map_or(as_api_key, |sent| find(keys, sent.as_bytes()));
                let Key { principal, tenant } = key.ok_or(Refusal::Unauthenticated)?;
                tenant.caller(principal, headers, as_api_key.is_some() && !has_other)?
            }
        };
        let ours: Vec<_> =
            headers.keys().filter(|name| name.as_str().starts_with(OURS)).cloned().collect();
        for name in ours {
            headers.remove(name);
        }
        Ok(caller)
    }
}

impl Tenant {
    fn caller(
        self: &Arc<Self>,
        principal: &Label,
        headers: &HeaderMap,
        needs_credential: bool,
    ) -> Result<Caller, Refusal> {
        let declared = |name| {
            let names_chat = self.manages && ![PRINCIPAL, COMPACTION].contains(&name);
            let values = (self.is_trusted_proxy || names_chat).then(|| headers.get_all(name));
            let values = values.into_iter().flatten().filter(|value| !value.is_empty());
            values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>()
        };
        // A proxy that adds its own after its user's has sent two, and neither can be trusted.
        let principal = match &declared(PRINCIPAL)[..] {
            [] => principal.clone(),
            [name] if !name.contains(char::REPLACEMENT_CHARACTER) => {
                name.parse().map_err(|_| Refusal::BadPrincipal)?
            }
            _ => return Err(Refusal::BadPrincipal),
        };
        let text = |name| Some(declared(name).join("\n")).filter(|text| !text.is_empty());
        let is_yes =
            |value: String| !["0", "false", "no", "off"].contains(&&value.to_lowercase()[..]);
        Ok(Caller {
            owner: Owner { tenant: self.id.clone(), principal },
            tenant: self.clone(),
            declared: Declared {
                session: text(SESSION),
                parent: text(PARENT),
                compaction: text(COMPACTION).is_some_and(is_yes),
                chat: self.manages && text(SESSION).is_some(),
                subagent: text(SUBAGENT).is_some_and(is_yes),
            },
            profile: text(PROFILE).map(|name| name.chars().take(MAX_PROFILE_CHARS).collect()),
            needs_credential,
        })
    }
}

/// Only hashes are compared, in a table with a secret seed, so the time taken says nothing of a key.
fn find<'a>(keys: &'a Keys, sent: &[u8]) -> Option<&'a Key> {
    keys.get(&KeyHash::of(sent.trim_ascii()))
}

/// Removes our keys from wherever a provider's could be. Also says whether anything else was there.
fn take_api_key<'a>(
    keys: &'a Keys,
    headers: &mut HeaderMap,
    target: &mut String,
) -> (Option<&'a Key>, bool) {
    let (mut found, mut has_other) = (None, false);
    let mut is_ours = |sent: &[u8]| {
        let bearer = sent
            .split_at_checked("bearer ".len())
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        let key = find(keys, bearer.map_or(sent, |(_, token)| token));
        (found, has_other) = (found.or(key), has_other || key.is_none());
        key.is_some()
    };
    for name in CREDENTIAL_HEADERS {
        if headers.get_all(&name).iter().filter(|value| is_ours(value.as_bytes())).count() > 0 {
            headers.remove(name);
        }
    }
    upstreams::remove_parameter(target, CREDENTIAL_PARAMETER, |value| is_ours(value.as_bytes()));
    (found, has_other)
}
