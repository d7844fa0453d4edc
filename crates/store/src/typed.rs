//! Reads what the user typed in many branches at once.

use capsule::{BranchBinding, Owner};
use lineage::Forgotten;

use crate::{
    Error, HookWindow, Note, Record, Store, Typed, in_time, parse,
    records::typed::{OPENING, TYPED},
};

impl Store {
    /// For each branch, its closed windows and then its open one. A session that has both hooks and a
    /// gateway has its open window twice.
    pub async fn typed(&self, branches: &[(&Owner, BranchBinding)]) -> Result<Vec<Typed>, Error> {
        self.windows(branches, TYPED).await
    }

    /// The first sentences that the user typed in each branch and has not forgotten.
    pub async fn openings(
        &self,
        branches: &[(&Owner, BranchBinding)],
    ) -> Result<Vec<Vec<String>>, Error> {
        let keys: Vec<_> =
            branches.iter().map(|(owner, it)| Forgotten::key(owner, *it).key).collect();
        let forgotten = in_time(self.backend.peek_each(&keys, Forgotten::KIND.field));
        let (typed, forgotten) = tokio::try_join!(self.windows(branches, OPENING), forgotten)?;
        let opening = |(mut typed, forgotten): (Typed, Option<String>)| {
            let forgotten: Forgotten = forgotten.and_then(|it| parse(&it).ok()).unwrap_or_default();
            typed.windows.truncate(1);
            let sentences = typed.sentences();
            // No tombstone would know a sentence that was cut short.
            let is_cut =
                typed.windows.iter().flat_map(|it| &it.messages).any(|it| it.ends_with('…'));
            let sure = sentences.len().saturating_sub(usize::from(is_cut && forgotten.is_in_use));
            sentences.into_iter().take(sure).filter(|it| !forgotten.hides(it)).collect()
        };
        Ok(typed.into_iter().zip(forgotten).map(opening).collect())
    }

    /// A field that cannot be read counts as empty, so that it hides no other branch's.
    async fn windows(
        &self,
        branches: &[(&Owner, BranchBinding)],
        field: &str,
    ) -> Result<Vec<Typed>, Error> {
        let keys = |&(owner, binding): &(&Owner, BranchBinding)| {
            let note = Note::key(owner, Note::id(binding)).key;
            [Typed::key(owner, binding).key, note, HookWindow::key(owner, binding).key]
        };
        let keys: Vec<_> = branches.iter().flat_map(keys).collect();
        let fields = in_time(self.backend.peek_each(&keys, field)).await?;
        let joined = |fields: &[Option<String>; 3]| {
            let read = |field: &Option<String>| parse(field.as_ref()?).ok();
            fields.iter().map(|it| read(it).unwrap_or_default()).reduce(Typed::followed_by)
        };
        Ok(fields.as_chunks().0.iter().filter_map(joined).collect())
    }
}
