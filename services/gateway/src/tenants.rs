//! Finds whose request it is.

use capsule::Owner;
use http::{HeaderMap, HeaderName};
use runtime::config::{KeyHash, Tenant};

pub(crate) const KEY: HeaderName = HeaderName::from_static("x-carryover-key");

pub(crate) struct Tenants(pub Vec<Tenant>);

impl Tenants {
    /// A tenant's own key stands for the tenant as its principal too.
    pub fn authenticate(&self, headers: &HeaderMap) -> Option<Owner> {
        if self.0.is_empty() {
            return Some(Owner::local());
        }
        let sent = KeyHash::of(headers.get(KEY)?.as_bytes());
        let tenant = self.0.iter().find(|tenant| tenant.key_sha256.matches(&sent))?;
        Some(Owner { tenant: tenant.id.clone(), principal: tenant.id.clone() })
    }
}
