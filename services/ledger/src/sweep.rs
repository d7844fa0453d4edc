//! The sweeper: a leg that nobody reports is closed as unknown, which is not zero.

use contracts::CallId;
use runtime::sql::now_ms;
use sqlx::AnyConnection;

use crate::{Error, Ledger, from_column, review};

impl Ledger {
    pub async fn sweep(&self) -> Result<(), Error> {
        let mut transaction = self.pool.begin().await?;
        close_expired(&mut transaction, None).await?;
        Ok(transaction.commit().await?)
    }
}

/// Closes the expired legs of one call, or of all. It needs no lock on the call, because it only
/// touches a leg that is still open, and a settlement overwrites what it does.
pub(crate) async fn close_expired(
    database: &mut AnyConnection,
    call: Option<CallId>,
) -> Result<(), Error> {
    let closed: Vec<String> = sqlx::query_scalar(
        "UPDATE legs SET outcome = 'unknown'
         WHERE outcome IS NULL AND expires_at_ms <= $1 AND call_id = coalesce($2, call_id)
         RETURNING dedupe_key",
    )
    .bind(now_ms())
    .bind(call.map(|call| call.to_string()))
    .fetch_all(&mut *database)
    .await?;
    for dedupe_key in closed {
        review::keep_unreported(database, from_column(dedupe_key)?).await?;
    }
    Ok(())
}
