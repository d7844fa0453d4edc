//! Reads the whole of the books for the audit, each table once.

mod audit;
mod result;

use sqlx::AnyConnection;

use self::audit::Audit;
pub use self::result::Verification;
use crate::{
    Error, Ledger,
    books::{Entry, OWNED_LEGS, State, Terms},
    sql::{Sql, scan},
};

impl Ledger {
    /// It reads one snapshot, so the ledger may be at work meanwhile.
    pub async fn verify(&self) -> Result<Verification, Error> {
        let _turn = self.turns.at_whole_books().await?;
        let mut snapshot = self.pool.begin_with(self.dialect.begin_snapshot()).await?;
        let database: &mut AnyConnection = &mut snapshot;
        let closes = Sql::new("SELECT * FROM closes ORDER BY month").all(&mut *database).await?;
        let prices = Sql::new("SELECT * FROM prices").all(&mut *database).await?;
        let mut audit = Audit::new(closes, prices);

        let triggers = Sql::new(self.dialect.triggers()).values(&mut *database).await?;
        audit.guards(self.dialect.guards(), &triggers);
        scan(&mut *database, (Entry::COLUMNS, "journal ORDER BY entry"), |it| audit.entry(it))
            .await?;
        let head = Sql::new("SELECT * FROM journal_head").first(&mut *database).await?;
        audit.head(head.ok_or(sqlx::Error::RowNotFound)?);

        let owner = "role, tenant, principal, first_tenant, first_principal";
        let columns = [Terms::COLUMNS, Terms::AMENDABLE, State::COLUMNS, owner].join(", ");
        scan(&mut *database, (&columns, OWNED_LEGS), |leg| audit.leg(leg)).await?;
        let asked = self.dialect.where_in(
            "SELECT * FROM reviews",
            ("reviews", "id"),
            audit.adjustments(),
        )?;
        audit.requests(asked.all(&mut *database).await?);
        let take_off = |held| {
            audit.spend(held);
            true
        };
        Sql::new("SELECT * FROM spend").each(database, take_off).await?;
        Ok(audit.conclude())
    }
}
