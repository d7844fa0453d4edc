//! Finds a block in a summary and reads it back.

use std::collections::HashSet;

use super::{
    CLOSE, Keyring, LEFT_OUT, NUMBERED, OPEN, OPEN_END, PLAN_HEADINGS, RATIONALE, SECTIONS,
    SIGNATURE, STEP_MARKS,
};
use crate::{
    Boundary, BranchBinding, Capsule, CapsuleRef, ConflictKey, Contents, Evidence, Fact,
    Fingerprint, Origin, Owner, Plan, Position, Step, merge::Findings,
};

/// A block whose signature holds.
#[derive(Debug)]
pub struct Block<'a> {
    name: CapsuleRef,
    watermark: u32,
    handles: &'a str,
    erasure: u32,
    body: &'a str,
    bytes: usize,
}

impl<'a> Block<'a> {
    /// The last block in `summary` that was signed for `owner`. The gateway appends, so any
    /// before it is an ancestor that the summariser echoed.
    pub fn find(summary: &'a str, owner: &Owner, keys: &Keyring) -> Option<Self> {
        let (_, candidates) = summary.split_once(OPEN)?;
        candidates.rsplit(OPEN).find_map(|candidate| {
            let (name, rest) = candidate.split_once(SIGNATURE)?;
            let (signature, rest) = rest.split_once(OPEN_END)?;
            let (body, after) = rest.split_once(CLOSE)?;
            let bytes = OPEN.len() + candidate.len() - after.len();
            keys.verify(owner, name, body, signature.parse().ok()?).then_some(())?;
            let mut parts = name.split('.');
            let boundary = read_boundary(&mut parts)?;
            let name = CapsuleRef { boundary, revision: parts.next()?.parse().ok()? };
            let watermark = parts.next()?.parse().ok()?;
            let handles = parts.next().unwrap_or("");
            let erasure = parts.next().map_or(Ok(0), str::parse).ok()?;
            Some(Self { name, watermark, handles, erasure, body, bytes })
        })
    }

    /// Whether `summary` has what looks like a whole block, whatever its signature.
    pub fn seems_to_be_in(summary: &str) -> bool {
        Self::last_in(summary).is_some()
    }

    /// The last thing in it that looks like one, from tag to tag.
    pub fn last_in(summary: &str) -> Option<&str> {
        let rest = &summary[summary.rfind(OPEN)?..];
        Some(&rest[..rest.find(CLOSE)? + CLOSE.len()])
    }

    /// The boundary that such a thing names, whatever its signature.
    pub fn claims(block: &str) -> Option<Boundary> {
        read_boundary(&mut block.strip_prefix(OPEN)?.split('.'))
    }

    /// What stands before the last thing that looks like one.
    pub fn before_last(text: &str) -> &str {
        text.rsplit_once(OPEN).map_or(text, |(before, _)| before)
    }

    /// `text` without anything that looks like a block.
    pub fn cut_from(text: &str) -> String {
        let mut pieces = text.split(OPEN);
        let before = pieces.next();
        let rest = pieces.map(|piece| piece.split_once(CLOSE).map_or(piece, |(_, after)| after));
        before.into_iter().chain(rest).collect::<String>().trim().into()
    }

    /// Whether it has taken in an earlier capsule, and so says that it replaces earlier blocks.
    pub fn voids_ancestors(&self) -> bool {
        self.watermark > 1
    }

    /// Its length, from tag to tag.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn name(&self) -> CapsuleRef {
        self.name
    }

    /// The capsule as far as the block tells it: each fact's kind, text and order, and each
    /// step's status, with evidence `carried`.
    pub fn read_back(&self) -> Capsule {
        let mut contents = Contents::default();
        let mut facts = Vec::new();
        let (mut kind, mut is_numbered) = (None, false);
        let mut handles = self.handles.split('-');
        for (ordinal, line) in (0..).zip(self.body.lines().map(str::trim)) {
            let position = Position { window: self.watermark, ordinal };
            let evidence = Evidence { origin: Origin::Carried, position };
            if let Some((next, _)) = SECTIONS.iter().find(|(_, heading)| *heading == line) {
                kind = Some(*next);
            } else if line == NUMBERED {
                is_numbered = true;
            } else if let Some(&(state, _)) = PLAN_HEADINGS.iter().find(|(_, h)| *h == line) {
                let authority = evidence.origin.authority();
                kind = None;
                contents.plan = Some(Plan { state, steps: Vec::new(), authority, evidence });
            } else if let Some(count) = line.strip_prefix(LEFT_OUT) {
                contents.left_out = count.parse().unwrap_or(0);
            } else if let Some(item) = line.strip_prefix("- ") {
                if let Some(kind) = kind {
                    let numbered = is_numbered.then(|| read_number(item)).flatten();
                    let (item, ordinal) = numbered.unwrap_or((item, ordinal));
                    let evidence =
                        Evidence { position: Position { ordinal, ..position }, ..evidence };
                    let (text, why) = item.split_once(RATIONALE).unzip();
                    facts.push(Fact::new(kind, text.unwrap_or(item), evidence).because(why));
                } else if let Some(plan) = &mut contents.plan {
                    plan.steps.extend(read_step(item, handles.next()));
                }
            }
        }
        // Every line stood when the block was written, whatever subjects are seen in them today.
        let mut keys = HashSet::new();
        for fact in facts.iter_mut().rev().filter(|fact| !keys.insert(fact.conflict_key.clone())) {
            fact.conflict_key = ConflictKey::alone(fact.id);
        }
        contents.merge(Findings { facts, ..Findings::default() });
        Capsule::seal(self.name, None, (self.watermark, self.erasure), contents)
    }
}

fn read_boundary<'a>(parts: &mut impl Iterator<Item = &'a str>) -> Option<Boundary> {
    Some(Boundary {
        branch_binding: BranchBinding(parts.next()?.parse().ok()?),
        fingerprint: Fingerprint(parts.next()?.parse().ok()?),
    })
}

fn read_number(item: &str) -> Option<(&str, u32)> {
    let (item, number) = item.strip_suffix(']')?.rsplit_once(" [")?;
    Some((item, number.parse().ok()?))
}

fn read_step(item: &str, handle: Option<&str>) -> Option<Step> {
    STEP_MARKS
        .iter()
        .find_map(|(status, mark)| Some(Step::new(item.strip_prefix(mark)?, *status, handle)))
}
