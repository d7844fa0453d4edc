//! The ledger as finance uses it, on PostgreSQL and on SQLite.

mod api;
mod budgets;
mod close;
mod corrections;
mod endings;
mod faults;
mod locks;
mod office;
mod prices;
mod reconcile;
mod refusals;
mod reports;
mod simulation;
mod upgrade;
mod walk_through;

/// Runs each named check, which takes a [`rig::Kind`], as two tests.
macro_rules! on_both_databases {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            #[tokio::test]
            async fn postgres() {
                super::$check(rig::Kind::Fleet).await;
            }

            #[tokio::test]
            async fn sqlite() {
                super::$check(rig::Kind::Embedded).await;
            }
        }
    )*};
}
pub(crate) use on_both_databases;
