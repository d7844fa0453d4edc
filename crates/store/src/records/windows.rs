//! What is kept of windows between their boundaries.

use capsule::{
    Boundary, BranchBinding, Capsule, Digest, Entry, ErasedText, Event, Hasher, Hex, Redactor,
    Source, Version,
};
use contracts::{HistoryShape, Job, PinPlace, SaidHash, Serial, SummaryPrint};
use managed::Conversation;
use serde::{Deserialize, Serialize};

use super::{Holds, Typed};

/// The open window of a declared branch, as its requests have shown it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub schema_version: Version<1>,
    pub window: Option<Digest>,
    /// The branch's window from before its first compaction, which a rewind may go back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_window: Option<Digest>,
    pub shape: HistoryShape,
    #[serde(rename = "standing")]
    pub state: NoteState,
    /// The indexes of the source's entries that the last request no longer showed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unshown: Vec<usize>,
    /// It was closed by a summary that is too short to be known again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_blank: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteState {
    /// Its base has names and no contents, so that a note is no way back for what was erased.
    Open {
        base: Vec<Capsule>,
        source: Source,
    },
    Closed(Boundary),
}

impl Note {
    pub fn id(binding: BranchBinding) -> Digest {
        Digest(Hasher::new("carryover/note/1").part(binding.0.0).finish())
    }

    pub fn entries(&self) -> &[Entry] {
        if let NoteState::Open { source, .. } = &self.state { &source.entries } else { &[] }
    }
}

impl Holds for Note {
    fn capsules(&mut self) -> &mut [Capsule] {
        if let NoteState::Open { base, .. } = &mut self.state { base } else { &mut [] }
    }

    fn redact(&mut self, redactor: &Redactor) {
        if let NoteState::Open { source, .. } = &mut self.state {
            redactor.source(source);
        }
    }

    fn add_to(&self, erased: &mut ErasedText) {
        if let NoteState::Open { source, .. } = &self.state {
            erased.add_source(source.clone());
        }
    }

    fn derived(&self) -> Vec<(&'static str, String)> {
        match &self.state {
            NoteState::Open { source, .. } => Typed::open(source.typed(), false).fields(),
            NoteState::Closed(_) => Typed::default().fields(),
        }
    }
}

/// The base of the note with the same id, in case the store loses that base's boundary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoteBase {
    pub schema_version: Version<1>,
    pub base: Vec<Capsule>,
}

impl Holds for NoteBase {
    fn capsules(&mut self) -> &mut [Capsule] {
        &mut self.base
    }
}

/// A request and its reply, in a history that the provider holds. Its id is a hash of the reply's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadTurn {
    pub schema_version: Version<1>,
    /// The turn before it.
    pub after: Option<Digest>,
    /// Set where this turn opens its window, and so nothing before it is needed.
    pub opening: Option<ThreadOpening>,
    pub branch: Option<BranchBinding>,
    /// An erasure with a higher number came after it.
    pub erasure: u32,
    pub hashes: Vec<SaidHash>,
    /// Redacted. It is empty for an agent whose compactions repeat the history.
    pub events: Vec<Event>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadOpening {
    pub window: Option<Digest>,
    /// What the ids of the window's seen messages are made with.
    pub scope: Option<Digest>,
    pub base: Vec<Capsule>,
    /// The reply held an opaque summary, whose id is `window`.
    pub is_summary: bool,
}

impl Holds for ThreadTurn {
    fn capsules(&mut self) -> &mut [Capsule] {
        self.opening.as_mut().map_or(&mut [], |opening| &mut opening.base)
    }

    fn redact(&mut self, redactor: &Redactor) {
        self.events.iter_mut().for_each(|event| *event = redactor.event("", event.clone()));
    }

    fn stays_without(&mut self, branch: BranchBinding) -> bool {
        self.branch != Some(branch) && !has_capsule_of(self.capsules(), branch)
    }
}

/// The open window of a branch that hooks report on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookWindow {
    schema_version: Version<1>,
    /// The first happening that it has not taken.
    pub next: Option<Serial>,
    /// The capsule of the window's block, whoever gave the model that.
    pub base: Option<Capsule>,
    /// Redacted.
    pub events: Vec<Event>,
    /// The window's block is the hook's to deliver.
    pub delivers: bool,
    /// A gateway has carried a compaction since the session was last started.
    pub has_gateway: bool,
    /// The boundaries of the last few blocks, any of which a summariser may echo.
    pub known: Vec<Boundary>,
    /// As it was when the window opened, or when the session was last started.
    pub trace: GatewayTrace,
}

/// What a gateway leaves of a branch whose requests go through it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayTrace {
    pub compactions: u32,
    /// The hash of its note, if that is of an open window.
    pub note: Option<Hex<16>>,
}

impl Holds for HookWindow {
    fn capsules(&mut self) -> &mut [Capsule] {
        self.base.as_mut_slice()
    }

    fn redact(&mut self, redactor: &Redactor) {
        self.events.iter_mut().for_each(|event| *event = redactor.event("", event.clone()));
    }

    /// It adds only what no note of the same session has shown.
    fn add_to(&self, erased: &mut ErasedText) {
        let mut source = Source::new(0, self.events.clone(), &Redactor::default());
        erased.remove_from(&mut source);
        erased.add_source(source);
    }

    fn derived(&self) -> Vec<(&'static str, String)> {
        Typed::open(self.events.iter().filter_map(Event::typed).collect(), true).fields()
    }
}

/// `None` takes the place of a conversation that is no longer needed.
impl Holds for Option<Conversation> {
    fn capsules(&mut self) -> &mut [Capsule] {
        self.as_mut().map_or(&mut [], |conversation| &mut conversation.base)
    }

    fn redact(&mut self, redactor: &Redactor) {
        self.iter_mut().for_each(|conversation| conversation.redact(redactor));
    }

    fn add_to(&self, erased: &mut ErasedText) {
        self.iter().for_each(|conversation| conversation.add_to(erased));
    }
}

/// An ordinary turn of this owner's showed the message with this id.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenMessage {
    pub schema_version: Version<1>,
}

impl Holds for SeenMessage {}

/// Leads from a summary to the boundary that it closed, for when it comes back without a block.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub schema_version: Version<1>,
    pub boundary: Boundary,
    /// The compaction named its branch, and so the link holds only for that one and its children.
    pub is_declared: bool,
    pub print: SummaryPrint,
}

impl Holds for Link {
    fn stays_without(&mut self, branch: BranchBinding) -> bool {
        self.boundary.branch_binding != branch
    }
}

/// What was chosen for a window that has no block in its summary.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub schema_version: Version<1>,
    /// `None` if there is nothing to carry.
    pub block: Option<String>,
    /// The block goes into one of the window's replies, and not into its requests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_reply: bool,
    /// The first that a request still has is used. A rewind past all of them adds another.
    pub places: Vec<PinPlace>,
    /// What the window's own compaction builds on.
    pub base: Vec<Capsule>,
    /// How many of the window's first messages the base stands for.
    pub covers: usize,
    /// To be published once the provider has accepted a request of this window.
    pub job: Option<Job>,
}

impl Holds for Pin {
    fn capsules(&mut self) -> &mut [Capsule] {
        &mut self.base
    }

    fn stays_without(&mut self, branch: BranchBinding) -> bool {
        !has_capsule_of(&self.base, branch)
    }
}

fn has_capsule_of(capsules: &[Capsule], branch: BranchBinding) -> bool {
    capsules.iter().any(|capsule| capsule.boundary().branch_binding == branch)
}

#[cfg(test)]
mod tests {
    use capsule::{Budget, Owner};

    use super::*;

    const RULE: &str = "Never edit anything under vendor/.";

    fn branch(name: &str) -> BranchBinding {
        Owner::local().bind(&[name.into()])
    }

    fn capsule(name: &str) -> Capsule {
        let source = Source::new(0, vec![Event::Human(RULE.into())], &Redactor::default());
        Capsule::open(Capsule::seed(branch(name), None).boundary(), None, &source, Budget::of(2500))
    }

    /// A record of each kind that holds something of the branch `name`.
    fn records(name: &str) -> [(Box<dyn Holds>, &'static str); 5] {
        let (base, boundary) = (vec![capsule(name)], capsule(name).boundary());
        let events = vec![Event::Human(RULE.into())];
        let opening = Some(ThreadOpening { base: base.clone(), ..ThreadOpening::default() });
        let link = Link {
            schema_version: Version,
            boundary,
            is_declared: true,
            print: SummaryPrint::default(),
        };
        [
            (
                Box::new(HookWindow { base: Some(capsule(name)), ..HookWindow::default() }),
                "emptied",
            ),
            (Box::new(NoteBase { schema_version: Version, base }), "emptied"),
            (Box::new(ThreadTurn { opening, ..ThreadTurn::default() }), "removed"),
            (
                Box::new(ThreadTurn {
                    branch: Some(branch(name)),
                    events,
                    ..ThreadTurn::default()
                }),
                "removed",
            ),
            (Box::new(link), "removed"),
        ]
    }

    #[test]
    fn erasing_a_branch_takes_what_any_record_has_of_it_and_nothing_else() {
        for (name, is_erased) in [("erased", true), ("other", false)] {
            for (mut record, if_erased) in records(name) {
                let before = record.json();
                let outcome = match (record.stays_without(branch("erased")), record.json()) {
                    (false, _) => "removed",
                    (true, after) if after == before => "kept",
                    (true, after) if after.contains(RULE) => "changed",
                    (true, _) => "emptied",
                };
                assert_eq!(outcome, if is_erased { if_erased } else { "kept" }, "{before}");
            }
        }
    }
}
