//! What the ledger says, asked with the caller's own key. An error is why it is unavailable.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use capsule::Owner;
use contracts::{Amount, CallId, Leg, Page};
use itertools::Itertools;
use runtime::admin::{Call, Refusal, with_query};
use serde::{Deserialize, de::DeserializeOwned};
use store::{Branch, Scope};

use crate::{desk::Desk, views::Cost};

const PATIENCE: Duration = Duration::from_secs(10);
/// What the ledger takes in one query.
const CALLS_AT_ONCE: usize = 100;

#[derive(Deserialize)]
struct Report {
    total: Total,
}

#[derive(Deserialize)]
struct Total {
    legs: u64,
    cost: Amount,
    estimated_cost: Amount,
    unknown_legs: u64,
    open_legs: u64,
}

impl Desk {
    pub(super) async fn branch_cost(
        &self,
        Branch { owner, log, .. }: &Branch,
    ) -> Result<Cost, String> {
        if log.jobs as usize > log.calls.len() {
            return Err(format!("the log names only its last {} calls", log.calls.len()));
        }
        let mut cost = Cost::default();
        for leg in self.legs(owner, &log.calls).await? {
            cost.legs += 1;
            match leg.cost.and_then(|usd| usd.parse().ok()) {
                Some(usd) => cost.usd += usd,
                None => cost.unknown_legs += 1,
            }
        }
        known(cost)
    }

    pub(super) async fn lifetime_cost(&self, scope: &Scope) -> Result<Cost, String> {
        let (tenant, principal) = match scope {
            Scope::All => (None, None),
            Scope::Tenant(tenant) => (Some(tenant.to_string()), None),
            Scope::Owner(owner) | Scope::Project(owner, _) => {
                (Some(owner.tenant.to_string()), Some(owner.principal.to_string()))
            }
        };
        let query =
            [("from", Some("1970-01-01".into())), ("tenant", tenant), ("principal", principal)];
        let Report { total } = self.ask(&with_query("/v1/report", &query)).await?;
        let (usd, legs) = (total.cost + total.estimated_cost, total.legs + total.open_legs);
        known(Cost { usd, legs, unknown_legs: total.unknown_legs + total.open_legs })
    }

    pub(super) async fn legs(&self, owner: &Owner, calls: &[CallId]) -> Result<Vec<Leg>, String> {
        let mut legs = Vec::new();
        for some in calls.chunks(CALLS_AT_ONCE) {
            let page = |cursor| async {
                let query = [
                    ("tenant", Some(owner.tenant.to_string())),
                    ("call_id", Some(some.iter().join(","))),
                    ("limit", Some("1000".into())),
                    ("cursor", cursor),
                ];
                self.ask(&with_query("/v1/legs", &query)).await
            };
            legs.extend(Page::all(page).await?);
        }
        Ok(legs)
    }

    async fn ask<T: DeserializeOwned>(&self, path: &str) -> Result<T, String> {
        let ledger =
            self.console.ledger.as_ref().ok_or("there is no ledger to ask; set ledger.url")?;
        let credential = &self.caller.credential;
        let call = Call { method: Method::GET, path, body: None, credential, patience: PATIENCE };
        let answer = ledger.ask(call).await.map_err(|Refusal(status, why)| match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "this key may not read money".into()
            }
            _ => why,
        });
        // A tenant's key gets the same answer without the cost.
        serde_json::from_value(answer?)
            .map_err(|_| "this key may read charges, but not cost".into())
    }
}

fn known(cost: Cost) -> Result<Cost, String> {
    let is_known = cost.legs == 0 || cost.unknown_legs < cost.legs;
    is_known.then_some(cost).ok_or_else(|| "no leg has a known cost yet".into())
}
