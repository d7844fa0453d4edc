//! The running totals that budgets are checked against, by tenant, principal and day.

use std::collections::BTreeMap;

use capsule::Label;
use chrono::NaiveDate;
use contracts::Amount;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::{Error, sql::Dialect};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Spend {
    pub tenant: Label,
    /// Empty for the tenant as a whole.
    pub principal: String,
    pub day: NaiveDate,
    pub amount: Amount,
    pub denials: i64,
}

/// What is to be added to the totals.
#[derive(Default)]
pub(crate) struct Changes(pub BTreeMap<(Label, String, NaiveDate), (Amount, i64)>);

impl Changes {
    pub fn add(
        &mut self,
        (tenant, principal, day): (&Label, &Label, NaiveDate),
        amount: Amount,
        denials: i64,
    ) {
        for principal in ["", principal.as_str()] {
            let total = self.0.entry((tenant.clone(), principal.into(), day)).or_default();
            *total = (total.0 + amount, total.1 + denials);
        }
    }

    /// The sums are made here, because SQLite cannot add decimals.
    pub async fn write(
        mut self,
        database: &mut AnyConnection,
        dialect: Dialect,
    ) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        // For a join, PostgreSQL would read the whole table.
        let held = "SELECT sent.*, 0 AS denials, coalesce((SELECT amount FROM spend \
                    WHERE (tenant, principal, day) = (sent.tenant, sent.principal, sent.day)), '0') \
                    AS amount FROM ({rows}) AS sent";
        let held = dialect.with_rows(held, ("spend", "tenant, principal, day"), &self.rows())?;
        for row in held.all::<Spend>(&mut *database).await? {
            self.0.entry((row.tenant, row.principal, row.day)).or_default().0 += row.amount;
        }
        let upsert =
            dialect.insert("spend", "tenant, principal, day, amount, denials", &self.rows())?;
        let replace = "ON CONFLICT (tenant, principal, day) \
                       DO UPDATE SET amount = excluded.amount, denials = spend.denials + excluded.denials";
        upsert.then(replace).run(database).await.map(drop)
    }

    fn rows(&self) -> Vec<Spend> {
        let row = |((tenant, principal, day), (amount, denials))| Spend {
            tenant,
            principal,
            day,
            amount,
            denials,
        };
        self.0.clone().into_iter().map(row).collect()
    }
}
