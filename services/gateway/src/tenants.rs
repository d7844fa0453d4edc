//! Finds whose request it is, and takes everything out of it that is meant for the gateway alone.

use std::{collections::HashMap, sync::Arc};

use capsule::{Label, Owner};
use config::{Config, Invalid, KeyHash, ModelPattern, Policy};
use http::{HeaderMap, HeaderName};
use runtime::loopback;
use tokio_util::sync::CancellationToken;
use window::Workplace;
use wire::{CREDENTIAL_HEADERS, CREDENTIAL_PARAMETER, Declared};

use crate::{
    refusal::Refusal,
    room::{Quota, Rivals, Room},
    upstreams::{self, Upstreams},
    workplace,
};

const OURS: &str = "x-carryover-";
pub(crate) const KEY: HeaderName = HeaderName::from_static("x-carryover-key");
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
    revoked: Arc<CancellationToken>,
}

pub(crate) struct Tenant {
    id: Label,
    rivals: Rivals,
    pub models: Option<Vec<ModelPattern>>,
    is_trusted_proxy: bool,
    /// It has opted in to managed compaction, so its requests may name their chats.
    manages: bool,
    pub policy: Arc<Policy>,
    pub upstreams: Upstreams,
}

/// An authenticated request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    pub tenant: Arc<Tenant>,
    pub declared: Declared,
    pub profile: Option<String>,
    /// What its launcher or its own headers say. It bears on no other owner, so any caller may say it.
    pub workplace: Workplace,
    /// Its API key was ours, so it has none for a provider.
    pub needs_credential: bool,
    /// Cancelled once its key no longer stands for this owner.
    pub revoked: Option<Arc<CancellationToken>>,
}

impl Caller {
    pub fn quota(&self, room: &Room) -> Quota {
        room.quota(&self.owner, self.tenant.rivals)
    }
}

impl Tenants {
    pub fn new(config: &Config) -> Result<Self, Invalid> {
        let shared = Upstreams::default().with("upstreams", &config.upstreams)?;
        let rivals = match config.tenants.len() {
            0 => Rivals::None,
            1 => Rivals::Principals,
            _ => Rivals::Tenants,
        };
        let tenant = |id: &Label, is_trusted_proxy, upstreams| {
            let policy = Arc::new(config.policy(id));
            let manages = policy.compaction.is_on();
            let models = config.tenant(id).and_then(|listed| listed.models.clone());
            let id = id.clone();
            Arc::new(Tenant { id, rivals, models, is_trusted_proxy, manages, policy, upstreams })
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
                let (principal, revoked) = (principal.clone(), Arc::default());
                (hash, Key { principal, tenant: tenant.clone(), revoked })
            }));
        }
        Ok(Self::Keyed(keys))
    }

    /// Revokes each of the keys of `old` that is not one of these.
    pub fn take_over_from(&mut self, old: &Self) {
        let Self::Keyed(old) = old else { return };
        for (hash, old) in old {
            let new = if let Self::Keyed(keys) = self { keys.get_mut(hash) } else { None };
            match new
                .filter(|new| (&new.tenant.id, &new.principal) == (&old.tenant.id, &old.principal))
            {
                Some(new) => new.revoked = old.revoked.clone(),
                None => old.revoked.cancel(),
            }
        }
    }

    /// `target` is the path and query. No key of ours is left in it, or in `headers`.
    pub fn authenticate(
        &self,
        headers: &mut HeaderMap,
        target: &mut String,
        is_owners: impl FnOnce(&HeaderMap) -> bool,
    ) -> Result<Caller, Refusal> {
        let caller = match self {
            Self::Local(_) if loopback::is_foreign(headers) => return Err(Refusal::Foreign),
            Self::Local(_) if !is_owners(headers) => return Err(Refusal::Stranger),
            Self::Local(tenant) => tenant.caller(&Owner::local().principal, headers, false)?,
            Self::Keyed(keys) => {
                let (as_api_key, has_other) = take_api_key(keys, headers, target);
                let key = headers.get(KEY).map_or(as_api_key, |sent| find(keys, sent.as_bytes()));
                let Key { principal, tenant, revoked } = key.ok_or(Refusal::Unauthenticated)?;
                let caller =
                    tenant.caller(principal, headers, as_api_key.is_some() && !has_other)?;
                Caller { revoked: Some(revoked.clone()), ..caller }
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
    /// With no tenants, the one user also wrote the configuration.
    pub fn is_operator(&self) -> bool {
        self.rivals == Rivals::None
    }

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
            workplace: workplace::in_headers(headers),
            needs_credential,
            revoked: None,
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
