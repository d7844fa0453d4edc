//! Gives a hook the memos that its session is owed.

use capsule::{Allowance, BranchBinding};
use contracts::{MemoWanted, Receipt, Report};
use store::Error;

use super::Reports;
use crate::MemoWriter;

impl Reports<'_> {
    /// `is_first` says that the report has the session's first prompt.
    pub(super) async fn add_memo(
        &self,
        binding: BranchBinding,
        (report, is_first): (&Report, bool),
        receipt: &mut Receipt,
    ) -> Result<(), Error> {
        let (store, writer) = (self.closer.store, self.writer());
        let is_next = is_first && !report.is_subagent && !report.is_resumed;
        if let Some(project) = report.project.as_ref().filter(|_| is_next) {
            receipt.handed = writer.take_handoff(project, binding).await?;
        }
        let after = |room: Allowance, text: &String| room.after(&format!("{text}\n\n"));
        let room = report.memo.as_ref().map(|it| receipt.block.iter().fold(it.within, after));
        let parents = match (room, report.memo.as_ref().and_then(|it| it.parent.as_ref())) {
            (Some(room), Some(parent)) => {
                let parent: Vec<_> = parent.iter().map(ToString::to_string).collect();
                lineage::parents_rules(
                    &writer.parents_lines(writer.owner.bind(&parent)).await?,
                    room,
                )
            }
            _ => None,
        };
        let room = room.map(|room| parents.iter().fold(room, after));
        let (key, is_handed) = (writer.key(binding), receipt.handed.is_some());
        let (own, has_more) = store::retry(|| async {
            let (stored, stamp) = store.read(&key).await?;
            let stored = stored.unwrap_or_default();
            let (mut memos, mut text) = (stored.clone(), None);
            is_handed.then(|| memos.hand());
            if let Some((room, MemoWanted { had, .. })) = room.zip(report.memo.as_ref()) {
                let number = had.wrapping_add(1);
                text = match memos.given.take().filter(|(given, _)| *given == number) {
                    Some((_, lost)) => Some(lost),
                    None => {
                        let limits =
                            (room, self.closer.budget(self.config).await, report.can_recall);
                        writer.due(binding, &mut memos, limits).await?
                    }
                };
                memos.given = text.clone().map(|text| (number, text));
            }
            let is_kept = memos == stored || store.put_if(&key, &stamp, &memos).await?.is_some();
            Ok::<_, Error>(is_kept.then_some((text, memos.are_due())))
        })
        .await?;
        receipt.memo =
            parents.into_iter().chain(own).reduce(|one, next| format!("{one}\n\n{next}"));
        receipt.has_more = has_more;
        Ok(())
    }

    fn writer(&self) -> MemoWriter<'_> {
        MemoWriter {
            store: self.closer.store,
            owner: self.closer.owner,
            policy: self.closer.policy,
        }
    }
}
