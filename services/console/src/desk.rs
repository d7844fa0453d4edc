//! One caller at the store: which branches it may see, and a branch as it stands.

use axum::http::StatusCode;
use capsule::{BranchBinding, Capsule, Label, Owner};
use lineage::{Cause, Entry, Event};
use runtime::admin::Caller;
use store::{Branch, Card, Scope, Store};

use crate::{Console, fault::Fault};

/// The start of an id is looked for among this many of the caller's latest branches.
const MAX_SEARCHED: usize = 10_000;
const MIN_DIGITS: usize = 4;

#[derive(Clone)]
pub(crate) struct Desk {
    pub console: Console,
    /// The console's, without which there is no desk.
    pub store: Store,
    pub caller: Caller,
}

/// A branch whose log has at least one entry.
pub(crate) struct Opened {
    pub card: Card,
    pub branch: Branch,
    pub current: u32,
    /// Its agent holds a block whose capsule the store does not have.
    pub is_lost: bool,
}

impl Opened {
    pub fn entry(&self, revision: u32) -> Result<&Entry, Fault> {
        let (log, current) = (&self.branch.log, self.current);
        log.entry(revision).ok_or_else(|| {
            let [oldest, newest] = [log.entries().first(), log.entries().last()]
                .map(|end| end.map_or(current, |end| end.seq));
            let why = format!("there is no such revision; this session has {oldest} to {newest}");
            Fault::new(StatusCode::NOT_FOUND, why)
        })
    }

    pub fn capsule(&self, revision: u32) -> Result<Capsule, Fault> {
        let capsule = self.entry(revision)?.patch.confirm(self.branch.log.contents(revision));
        Ok(capsule.map_err(store::Error::from)?)
    }
}

impl Desk {
    /// What was asked for, within what the key may see.
    pub fn scope(&self, tenant: Option<Label>, principal: Option<Label>) -> Result<Scope, Fault> {
        let (tenant, principal) = (self.caller.tenant(tenant)?, self.caller.principal(principal)?);
        let only_tenant = || self.console.config.tenants.is_empty().then(|| Owner::local().tenant);
        match (tenant, principal) {
            (tenant, Some(principal)) => match tenant.or_else(only_tenant) {
                Some(tenant) => Ok(Scope::Owner(Owner { tenant, principal })),
                None => Err(Fault::refused("principal: name its tenant too")),
            },
            (Some(tenant), None) => Ok(Scope::Tenant(tenant)),
            (None, None) => Ok(Scope::All),
        }
    }

    /// One principal. Where there are tenants, nobody is assumed.
    pub fn owner(&self, tenant: Option<Label>, principal: Option<Label>) -> Result<Owner, Fault> {
        match self.scope(tenant, principal)? {
            Scope::Owner(owner) => Ok(owner),
            Scope::All if self.console.config.tenants.is_empty() => Ok(Owner::local()),
            Scope::Tenant(tenant) if self.console.config.tenants.is_empty() => {
                Ok(Owner { tenant, ..Owner::local() })
            }
            _ => Err(Fault::refused(
                "say whose branch is meant: name it, or give a tenant and a principal",
            )),
        }
    }

    /// By its id, or the start of it.
    pub async fn find(&self, name: &str) -> Result<Card, Fault> {
        let (scope, start) = (self.scope(None, None)?, name.to_ascii_lowercase());
        let binding = match start.parse() {
            Ok(id) => BranchBinding(id),
            Err(_)
                if start.len() < MIN_DIGITS
                    || !start.bytes().all(|digit| digit.is_ascii_hexdigit()) =>
            {
                return Err(Fault::missing("branch"));
            }
            Err(_) => {
                let recent = self.store.recent(&scope, None, MAX_SEARCHED).await?.into_iter();
                let mut found =
                    recent.map(|(_, id)| id).filter(|id| id.to_string().starts_with(&start));
                let first = found.next().ok_or(Fault::missing("branch"))?;
                if found.next().is_some() {
                    let why = "several sessions start with those digits; give more of the id";
                    return Err(Fault::refused(why));
                }
                first
            }
        };
        self.store
            .card(binding)
            .await?
            .filter(|card| scope.has(&card.owner))
            .ok_or(Fault::missing("branch"))
    }

    /// A branch with no log gets a revision 0, which is stored only if it is then edited.
    pub async fn open(&self, card: Card) -> Result<Opened, Fault> {
        let (mut branch, mut is_lost) =
            (self.store.branch(&card.owner, card.binding).await?, false);
        if branch.log.entries().is_empty() {
            let mut held = Vec::new();
            if let Some(name) = card.seen.as_ref().and_then(|seen| seen.holds) {
                held.extend(self.store.look_at(name.boundary).await?);
                is_lost = held.is_empty() && branch.erasure == 0;
            }
            let start =
                match window::sift(&self.store, &card.owner, card.binding, &held).await?.base.pop()
                {
                    Some(own) if own.boundary().branch_binding == card.binding => own,
                    inherited => Capsule::seed(card.binding, inherited.as_ref()),
                };
            let at = card.seen.as_ref().map_or_else(chrono::Utc::now, |seen| seen.at);
            let event = Event::new(Cause::Started, start.parent());
            branch.log.append(&start.after_erasure(branch.erasure), &event, at);
        }
        let current = branch.log.current().map_or(0, |current| current.seq);
        Ok(Opened { card, branch, current, is_lost })
    }
}
