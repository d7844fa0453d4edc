//! Writes what the books have decided, in their transaction.

use contracts::{ALegId, BLegId};
use serde::Serialize;

use super::{Books, Entry, LegKey, LegRow, State, Terms};
use crate::{Error, metrics, sql::Sql};

#[derive(Serialize)]
struct New<'a> {
    #[serde(flatten)]
    leg: &'a LegRow,
    a_leg_id: ALegId,
    class: &'static str,
    currency: &'static str,
}

#[derive(Serialize)]
struct Changed<'a> {
    b_leg_id: BLegId,
    price_version: Option<i64>,
    #[serde(flatten)]
    state: &'a State,
}

impl Books {
    pub async fn commit(mut self) -> Result<(), Error> {
        let legs = self.leg_statements()?;
        let write_legs = async {
            for statement in legs {
                statement.run(&mut *self.database).await?;
            }
            Ok::<_, Error>(())
        };
        // The entries are encoded while the database works on the legs.
        let encode = async { self.dialect.insert("journal", Entry::COLUMNS, &self.entries) };
        let ((), entries) = futures_util::try_join!(write_legs, encode)?;
        if !self.entries.is_empty() {
            entries.run(&mut *self.database).await?;
            let head = Sql::new("UPDATE books SET last_entry = $1").number(self.head.last_entry);
            head.run(&mut *self.database).await?;
        }
        self.spend.write(&mut self.database, self.dialect).await?;
        self.reviews.write(&mut self.database, self.dialect).await?;
        self.database.commit().await?;
        metrics::booked(&self.entries);
        Ok(())
    }

    fn leg_statements(&self) -> Result<Vec<Sql>, Error> {
        let (dialect, mut statements) = (self.dialect, Vec::new());
        let new = |key: &LegKey| New {
            leg: &self.legs[key],
            a_leg_id: key.0.a_leg_id(),
            class: "auxiliary",
            currency: "USD",
        };
        let opened: Vec<_> = self.opened.iter().map(new).collect();
        if !opened.is_empty() {
            let columns = "call_id, a_leg_id, tenant, principal, class, role";
            statements
                .push(dialect.insert("calls", columns, &opened)?.then("ON CONFLICT DO NOTHING"));
            let columns = format!("{}, {}, currency", Terms::COLUMNS, State::COLUMNS);
            statements.push(dialect.insert("legs", &columns, &opened)?);
        }
        let changed = self.changed.difference(&self.opened).map(|key| {
            let LegRow { terms, state } = &self.legs[key];
            Changed { b_leg_id: terms.b_leg_id, price_version: terms.price_version, state }
        });
        let changed: Vec<_> = changed.collect();
        if !changed.is_empty() {
            let columns = format!("price_version, {}", State::COLUMNS);
            statements.push(dialect.update("legs", ("b_leg_id", &columns), &changed)?);
        }
        Ok(statements)
    }
}
