//! Forgets a fact, and undoes that.

use capsule::{Capsule, FactId, Position, Section, Told, is_made_from};
use itertools::Itertools;
use lineage::{Cause, Grave, Line};

use super::{Editing, Target, Wanted};
use crate::{
    desk::{Desk, Opened},
    facts::line_of,
    fault::Fault,
    views::{Edited, Forget, Unforget},
};

/// Of the typed sentences that one fact is made from.
const MAX_SENTENCES: usize = 16;

impl Desk {
    /// It takes a line of the preview or of any revision, or a sentence that only `recall` finds.
    pub async fn forget(
        self,
        target: Target,
        Forget { fact: id }: Forget,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        let policy = self.console.config.policy(&card.owner.tenant);
        let editing = Editing::of(&self, &card, &policy).await?;
        let (typed, end) =
            (self.sentences(&card, editing.previewer.source()).await?, editing.previewer.end());
        let as_typed = typed.iter().find(|sentence| FactId::of(sentence) == id).cloned();
        let as_typed = as_typed.map(|text| Line {
            id,
            section: Section::SaidEarlier,
            text,
            rationale: None,
            status: None,
        });
        let forget = |opened: &mut Opened, base: &Capsule| {
            let (wanted, previewed) =
                (Wanted::new(Cause::Forgotten, base), editing.preview.contents());
            if opened.branch.forgotten.has(id) && !previewed.has(id) {
                return Ok(wanted);
            }
            let line =
                line_of(previewed, id).or_else(|| opened.logged_line(id)).or(as_typed.clone());
            let line = line.ok_or(Fault::missing("fact"))?;
            let said =
                base.contents().facts().find(|fact| fact.id == id).map(|it| it.evidence.position);
            let whole_window = Position { window: base.source_high_watermark(), ordinal: u32::MAX };
            let now = end.map_or(whole_window, |end| end.max(said.unwrap_or(end)));
            let mut grave = Grave::new(id, said.map(|at| (base.boundary(), at)), now);
            let others: Vec<_> = previewed.active().filter(|fact| fact.id != id).collect();
            let is_part = |sentence: &&String| {
                let mut texts = line.rationale.iter().chain([&line.text]);
                texts.any(|text| is_made_from(text, sentence))
                    && others.iter().all(|other| other.id != FactId::of(sentence))
            };
            let parts = typed.iter().filter(|_| line.status.is_none()).filter(is_part);
            let parts = parts.map(|it| FactId::of(it)).filter(|part| *part != id);
            grave.made_from = parts.unique().take(MAX_SENTENCES).collect();
            grave.kind = previewed.active().find(|fact| fact.id == id).map(|fact| fact.kind);
            opened.branch.forgotten.add(grave);
            Ok(Wanted { hidden: Some(line), ..wanted })
        };
        editing.make(target.if_revision, forget).await
    }

    pub async fn unforget(
        self,
        target: Target,
        Unforget { fact }: Unforget,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        let policy = self.console.config.policy(&card.owner.tenant);
        let editing = Editing::of(&self, &card, &policy).await?;
        let typed = self.sentences(&card, editing.previewer.source()).await?;
        let open = editing.previewer.source().map(|it| it.typed().join("\n")).unwrap_or_default();
        let unforget = |opened: &mut Opened, base: &Capsule| {
            let nothing =
                fact.map_or("this session has forgotten nothing", |_| "that fact is not forgotten");
            let grave = opened.branch.forgotten.undo(fact).ok_or(Fault::unfit(nothing))?;
            let revision = opened.revision_with(grave.id);
            let is_in_window = open.lines().any(|sentence| grave.has(FactId::of(sentence)));
            let back = match (revision, opened.forgotten_line(&grave, &typed)) {
                (Some(revision), _) => {
                    base.with_back(grave.id, opened.capsule(revision)?.contents())
                }
                // It was forgotten before a compaction could take it in, and that window has closed.
                (None, Some(line)) if grave.kind.is_some() && !is_in_window => {
                    let told = Told::new(grave.kind, &line.text, &policy.redactor);
                    base.told(&Vec::from_iter(told), None)
                }
                (None, _) => base.clone(),
            };
            Ok(Wanted::new(Cause::Unforgotten { revision }, &back))
        };
        editing.make(target.if_revision, unforget).await
    }
}
