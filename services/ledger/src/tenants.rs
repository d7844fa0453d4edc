//! Keeps a misspelled tenant from being billed, or sent a statement.

use capsule::{Label, Owner};

use crate::{Error, Ledger, sql::Sql};

impl Ledger {
    /// A proxy backend may have tenants that are not configured, but none that only looks like one.
    pub(crate) fn check_spelling(&self, tenant: &Label) -> Result<(), Error> {
        let unlisted = Some(tenant).filter(|tenant| self.config.tenant(tenant).is_none());
        match unlisted.and_then(|tenant| self.config.tenant_like(tenant)) {
            Some(id) => Err(Error::refused(format!(
                "tenant: write it as in [[tenants]], {:?}",
                id.as_str()
            ))),
            None => Ok(()),
        }
    }

    /// One that the configuration does not name exists by its legs.
    pub(crate) async fn check_exists(&self, tenant: &Label) -> Result<(), Error> {
        let config = &self.config;
        let is_configured = config.tenant(tenant).is_some()
            || config.tenants.is_empty() && *tenant == Owner::local().tenant
            || config.admin.keys.iter().any(|key| key.tenant.as_ref() == Some(tenant));
        let spent = Sql::new("SELECT day FROM spend WHERE tenant = $1 LIMIT 1").text(tenant);
        if is_configured || spent.value::<String>(&self.pool).await?.is_some() {
            return Ok(());
        }
        Err(Error::Missing(format!(
            "tenant: {:?} has no leg and is not in [[tenants]]; check its spelling",
            tenant.as_str()
        )))
    }
}
