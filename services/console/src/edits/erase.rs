//! Erases a branch, a principal or a tenant.

use axum::http::StatusCode;
use capsule::{Label, Owner};
use store::{Card, Scope};

use crate::{
    desk::Desk,
    fault::Fault,
    views::{Erase, Erased},
};

impl Desk {
    pub async fn erase_branch(self, name: String) -> Result<Erased, Fault> {
        let Card { owner, binding, .. } = self.find(&name).await?;
        Ok(self.erased(&owner.tenant, self.store.erase_branch(&owner, binding).await?))
    }

    /// A key for one principal must name it, and is never taken to mean the tenant's others too.
    pub async fn erase(self, Erase { tenant, principal }: Erase) -> Result<Erased, Fault> {
        if matches!(self.scope(Some(tenant.clone()), principal.clone())?, Scope::Owner(_))
            && principal.is_none()
        {
            return Err(Fault::new(
                StatusCode::FORBIDDEN,
                "principal: this key may erase only its own",
            ));
        }
        let keyed = self.config.tenant(&tenant).into_iter().flat_map(|tenant| tenant.all_keys());
        let owner = |(_, principal): (_, &Label)| Owner {
            tenant: tenant.clone(),
            principal: principal.clone(),
        };
        let known: Vec<_> = keyed.map(owner).chain([Owner::local()]).collect();
        Ok(self
            .erased(&tenant, self.store.erase_owners(&tenant, principal.as_ref(), &known).await?))
    }

    fn erased(&self, tenant: &Label, store::Erased { branches, records }: store::Erased) -> Erased {
        tracing::info!(%tenant, branches, records, by = self.caller.name, "erased conversation state");
        Erased { branches, records }
    }
}
