//! Keeps a misspelled tenant from being billed, or sent a statement.

use capsule::{Label, Owner};
use config::Config;
use contracts::Charges;

use crate::{
    Error, Ledger,
    books::{Books, Terms},
    sql::Sql,
};

pub(crate) fn is_configured(config: &Config, tenant: &Label) -> bool {
    config.tenant(tenant).is_some()
        || config.tenants.is_empty() && *tenant == Owner::local().tenant
        || config.admin.keys.iter().any(|key| key.tenant.as_ref() == Some(tenant))
}

/// Where the configuration lists no tenant, it cannot tell a right name from a wrong one.
pub(crate) fn may_bill(config: &Config, tenant: &Label) -> bool {
    config.tenants.is_empty() || is_configured(config, tenant)
}

impl Books {
    /// The money is spent whoever owes it. So the leg of a tenant that may not be billed opens all the
    /// same, and is charged to nobody until its review says who pays.
    pub(crate) fn open_for_tenant(&mut self, mut terms: Terms, config: &Config) {
        if !may_bill(config, &terms.tenant) {
            terms.plan.charges = Charges::Nothing;
            self.reviews.keep_for_tenant(&terms);
        }
        self.open(terms);
    }
}

impl Ledger {
    /// Refuses a name that differs from a configured one only in letter case or spaces.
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
        let spent = Sql::new("SELECT day FROM spend WHERE tenant = $1 LIMIT 1").text(tenant);
        if is_configured(&self.config, tenant) || spent.value::<String>(&self.pool).await?.is_some()
        {
            return Ok(());
        }
        Err(Error::Missing(format!(
            "tenant: {:?} has no leg and is not in [[tenants]]; check its spelling",
            tenant.as_str()
        )))
    }
}
