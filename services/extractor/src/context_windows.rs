//! Copies the price list's context windows from the ledger to the store, where gateways read them.

use std::{error::Error, time::Duration};

use runtime::live::Live;

use crate::Worker;

const COPY_EVERY: Duration = Duration::from_secs(5);

pub(crate) async fn keep_copying(live: Live<Worker>) {
    let mut is_failing = false;
    loop {
        let worker = live.get();
        let copied = if worker.config.manages() { copy(&worker).await } else { Ok(()) };
        if let (Err(error), false) = (&copied, is_failing) {
            tracing::warn!(%error, "cannot copy the price list's context windows; still trying");
        }
        is_failing = copied.is_err();
        tokio::time::sleep(COPY_EVERY).await;
    }
}

async fn copy(Worker { store, ledger, .. }: &Worker) -> Result<(), Box<dyn Error + Send + Sync>> {
    let changed = ledger.windows(store.context_windows_edition().await?).await?;
    if !changed.data.is_empty() {
        store.add_context_windows(&changed).await?;
    }
    Ok(())
}
