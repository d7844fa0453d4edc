//! Erases a branch, a principal or a tenant.

use axum::http::StatusCode;
use capsule::{Label, Owner};
use runtime::server::compute;
use store::{Card, Scope};

use crate::{
    desk::Desk,
    fault::Fault,
    views::{Erase, Erased},
};

impl Desk {
    pub async fn erase_branch(
        self,
        Card { owner, binding, seen, .. }: Card,
    ) -> Result<Erased, Fault> {
        if let Some(session) = seen.and_then(|seen| seen.session) {
            self.erase_what_waits(Some(session)).await;
        }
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
        let local = Owner::local();
        if tenant == local.tenant && principal.as_ref().is_none_or(|it| *it == local.principal) {
            self.erase_what_waits(None).await;
        }
        Ok(self.erased(&tenant, self.store.erase_owners(&tenant, principal.as_ref()).await?))
    }

    async fn erase_what_waits(&self, session: Option<Label>) {
        if let Some(machine) = self.console.machine.clone() {
            compute(move || machine.erase_waiting(session.as_ref().map(Label::as_str))).await;
        }
    }

    fn erased(&self, tenant: &Label, store::Erased { branches, records }: store::Erased) -> Erased {
        tracing::info!(%tenant, branches, records, by = self.caller.name(), "erased conversation state");
        Erased { branches, records }
    }
}
