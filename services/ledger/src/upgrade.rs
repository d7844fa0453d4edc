//! Brings a database up to this release's format.

use runtime::sql::migrate;

use crate::{
    Error, Ledger,
    books::{LegRow, SELECT_LEGS},
    sql::Sql,
};

const LEGS_AT_ONCE: i64 = 1000;

impl Ledger {
    /// A database that is up to date is only read, so a role that may not write can report.
    pub(crate) async fn upgrade(&self) -> Result<(), Error> {
        let scripts = [
            include_str!("../migrations/1_legs.sql"),
            include_str!("../migrations/2_books.sql"),
            self.dialect.guards(),
        ];
        let applied =
            Sql::new("SELECT max(version) FROM ledger_migrations").value(&self.pool).await;
        if applied.ok().flatten() != Some(scripts.len()) {
            migrate(&self.pool, "ledger", &scripts).await?;
        }
        let any_left = "SELECT started_at_ms FROM legs WHERE price_version IS NULL LIMIT 1";
        while Sql::new(any_left).value::<i64>(&self.pool).await?.is_some() {
            self.adopt_some().await?;
        }
        Ok(())
    }

    /// Legs of the first format were admitted under no plan, so their cost is passed through.
    async fn adopt_some(&self) -> Result<(), Error> {
        let mut books = self.lock().await?;
        let oldest = Sql::new(SELECT_LEGS)
            .then("WHERE price_version IS NULL ORDER BY started_at_ms LIMIT $1");
        for mut leg in oldest.number(LEGS_AT_ONCE).all::<LegRow>(&mut *books.database).await? {
            let terms = &mut leg.terms;
            let version = books.own_price(&terms.model, &terms.price.0, terms.day()).await?;
            terms.price_version = Some(version.version);
            books.adopt(leg);
        }
        books.commit().await
    }
}
