//! One suite for both sides of each storage trait: the fleet's server, and SQLite.

mod history;
mod ledger;
mod queue;
pub mod store;

use sqlx::AnyPool;
use tempfile::TempDir;

/// Runs each named check as two tests, on what the module's `fleet` and `embedded` set up.
macro_rules! on_both_sides {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            #[tokio::test]
            async fn fleet() {
                let (subject, _server) = super::fleet().await;
                super::$check(subject).await;
            }

            #[tokio::test]
            async fn embedded() {
                let (pool, _folder) = crate::conformance::sqlite().await;
                super::$check(super::embedded(pool).await).await;
            }
        }
    )*};
}
use on_both_sides;

/// The folder's name has what a URL would trip over.
async fn sqlite() -> (AnyPool, TempDir) {
    let folder = TempDir::with_prefix("a b?c#d%20é").unwrap();
    let file = folder.path().join("test.db");
    let pool = runtime::sql::sqlite(&file).await.unwrap();
    assert!(file.exists());
    (pool, folder)
}
