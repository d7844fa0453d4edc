//! Takes an agent's window to its boundary.

use capsule::{Capsule, Digest};
use contracts::Job;
use store::{Closed, Closer};

use super::{Outage, Preview, Stage, notes, opening::Opening};
use crate::metrics::BASES;

pub(super) struct Closing {
    pub window: store::Closing,
    has_bad_block: bool,
    has_news: bool,
}

impl Opening {
    /// A branch that nobody names gets its binding from its first boundary, and keeps it.
    pub async fn close(self, preview: &Preview, history: Digest) -> Closing {
        self.report();
        let Self { base, source, has_bad_block, has_news, is_resent, .. } = self;
        let inherited = base.first().map(|base| base.boundary().branch_binding);
        let binding = preview.binding.or(inherited).unwrap_or_else(|| preview.minted(history));
        let window = store::Closing::new(binding, (base, source), history, preview.policy());
        let mut window = window.await;
        window.is_resent = is_resent;
        Closing { window, has_bad_block, has_news }
    }
}

impl Closing {
    /// Stores the boundary unless an earlier try did, and returns the job that it then waits for.
    pub async fn commit(
        &self,
        preview: &Preview,
        offer: impl FnMut(&Capsule),
    ) -> Result<Option<Job>, Outage> {
        let (continuity, stored) = (preview.continuity(), self.stored_base(preview).await);
        let closer = Closer {
            owner: preview.owner(),
            policy: preview.policy(),
            may_extract: continuity.queue.is_some() && self.has_news,
            model: preview.model(),
        };
        let Closed { boundary, job } =
            continuity.store.close(&self.window, stored, closer, offer).await?;
        notes::is_stored(preview, boundary);
        Ok(job)
    }

    async fn stored_base(&self, preview: &Preview) -> Option<Vec<Capsule>> {
        if self.has_bad_block {
            tracing::warn!(
                "ignored a block whose signature does not hold; if `secret` changed, list the old one in `previous_secrets`"
            );
        }
        if self.window.base.is_empty() {
            BASES.count(if self.has_bad_block { "bad_signature" } else { "none" });
            return None;
        }
        let stored = preview.continuity().store.newest(&self.window.base).await;
        let stored = stored.map_err(|error| Stage::Opened.failed(&error)).ok().flatten();
        BASES.count(if stored.is_some() { "store" } else { "block" });
        stored
    }
}
