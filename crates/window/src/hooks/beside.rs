//! The signs that a gateway carries a session which hooks report on too.

use capsule::{Contents, Hasher};
use store::{Branch, Error, GatewayTrace, Note, NoteState, Record, Store, ToJson};

pub async fn gateway_trace(store: &Store, branch: &Branch) -> Result<GatewayTrace, Error> {
    let note = store.get(&Note::key(&branch.owner, Note::id(branch.binding))).await?;
    let note = note.filter(|note| matches!(note.state, NoteState::Open { .. }));
    let note = note.map(|note| Hasher::new("carryover/trace/1").part(note.json()).finish());
    Ok(GatewayTrace { compactions: branch.log.compactions, note })
}

/// Whether a gateway has seen the branch between two traces. A note is closed beside the summary's
/// release, so a closed one may be of the window before.
pub fn shows_gateway(earlier: GatewayTrace, now: GatewayTrace) -> bool {
    now.compactions > earlier.compactions || (now.note.is_some() && now.note != earlier.note)
}

/// Whether `block` is of the session whose hooks have heard `own`, and so no quotation of another's.
/// Either may have lines that the other lacks, so most of the shorter must be in both.
pub(super) fn is_same_session(block: &str, own: &Contents) -> bool {
    let texts = own.active().map(|fact| &fact.text).chain(own.steps().map(|step| &step.text));
    let shared: Vec<_> = texts.map(|text| block.contains(text)).collect();
    let shorter = shared.len().min(block.lines().filter(|line| line.starts_with("- ")).count());
    shorter == 0 || 2 * shared.iter().filter(|is_shared| **is_shared).count() > shorter
}

#[cfg(test)]
mod tests {
    use capsule::Hex;

    use super::*;

    #[test]
    fn a_gateway_shows_by_a_compaction_or_by_an_open_note_that_has_changed() {
        let trace = |(compactions, note): (u32, Option<u8>)| GatewayTrace {
            compactions,
            note: note.map(|byte| Hex([byte; 16])),
        };
        for row @ (earlier, now, expected) in [
            ((0, None), (0, None), false),
            ((0, None), (1, None), true),
            ((1, None), (1, Some(1)), true),
            ((1, Some(1)), (1, Some(1)), false),
            ((1, Some(1)), (1, Some(2)), true),
            ((1, Some(1)), (1, None), false),
            ((2, None), (0, None), false),
        ] {
            assert_eq!(shows_gateway(trace(earlier), trace(now)), expected, "{row:?}");
        }
    }
}
