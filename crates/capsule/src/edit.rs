//! What a person changes by hand, and the tombstones that keep a forgotten fact out.

use std::collections::BTreeSet;

use crate::{
    Budget, Capsule, Contents, Evidence, Fact, FactId, Kind, Origin, Plan, Position, Redactor,
    Source, Step,
    local::{self, Tie},
    merge::Findings,
    prose::{MAX_SENTENCE_CHARS, split},
    text::one_line,
};

/// After every sentence of its window, so that no late result of that window outranks it.
const FIRST_ORDINAL: u32 = 1 << 30;

/// The ids of what was forgotten. They hold no text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tombstones(pub BTreeSet<FactId>);

impl Tombstones {
    /// Also true of a longer quotation that holds a forgotten one.
    pub fn covers(&self, text: &str) -> bool {
        !self.0.is_empty() && Self::over(text).iter().any(|id| self.0.contains(id))
    }

    /// Each tombstone that would keep `text` out.
    pub fn over(text: &str) -> Vec<FactId> {
        let mut parts = vec![text];
        if let Some((earlier, Tie::Followed | Tie::Amended, later)) = Tie::split(text) {
            parts.extend([earlier, later]);
        }
        let sentences: Vec<_> = parts.iter().flat_map(|part| split(part)).collect();
        parts.into_iter().chain(sentences).map(FactId::of).collect()
    }
}

/// A line that a person gives outside the conversation, redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Told {
    /// Where it is not given, the local tier decides.
    pub(crate) kind: Option<Kind>,
    pub(crate) text: String,
    pub(crate) rationale: Option<String>,
    said_after: Option<Position>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write one fact of 1 to {MAX_SENTENCE_CHARS} characters")]
pub struct NotAFact;

impl Told {
    pub fn new(kind: Option<Kind>, text: &str, redactor: &Redactor) -> Result<Self, NotAFact> {
        let text = (text.chars().count() <= MAX_SENTENCE_CHARS).then(|| cleaned(text, redactor));
        let text = text.filter(|text| !text.is_empty()).ok_or(NotAFact)?;
        Ok(Self { kind, text, rationale: None, said_after: None })
    }

    /// It then corrects what was typed in the open window up to there, and yields to what comes later.
    #[must_use]
    pub fn said_after(self, said_after: Option<Position>) -> Self {
        Self { said_after, ..self }
    }

    /// A fact of another capsule. Only its kind and its words are believed.
    pub fn again(fact: &Fact, redactor: &Redactor) -> Self {
        let rationale = fact.rationale.as_ref().map(|reason| cleaned(reason, redactor));
        Self {
            kind: Some(fact.kind),
            text: cleaned(&fact.text, redactor),
            rationale,
            said_after: None,
        }
    }

    /// Whether telling it again would change nothing.
    pub fn is_kept_as(&self, fact: &Fact) -> bool {
        (&fact.text, fact.evidence.origin) == (&self.text, Origin::Remembered)
            && self.kind.is_none_or(|kind| kind == fact.kind)
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

fn cleaned(text: &str, redactor: &Redactor) -> String {
    let mut text = text.to_owned();
    redactor.clean(&mut text);
    one_line(&text)
}

fn next_ordinal(contents: &Contents, window: u32) -> u32 {
    let taken = contents.facts().map(|fact| fact.evidence.position);
    let last = taken.filter(|at| at.window == window).map(|at| at.ordinal).max();
    last.map_or(0, |last| last.saturating_add(1)).max(FIRST_ORDINAL)
}

impl Contents {
    /// Takes in a window, with each fact that was remembered during it at its place among the messages.
    pub(crate) fn read(&mut self, source: &Source) {
        let is_marked = |fact: &Fact| fact.said_after.is_some();
        if source.entries.is_empty() || !self.facts().any(is_marked) {
            return self.merge(local::findings(self, source));
        }
        let mut facts = self.take_facts();
        let is_of_window = |at: Position| at.window == source.revision;
        let is_due =
            |fact: &mut Fact| fact.is_active() && fact.said_after.is_some_and(is_of_window);
        let mut remembered: Vec<_> = facts.extract_if(.., is_due).collect();
        remembered.sort_by_key(|fact| (fact.said_after, fact.evidence.position));
        facts.iter_mut().for_each(|fact| fact.said_after = None);
        self.put_facts(facts);
        let mut rest = &source.entries[..];
        for mut fact in remembered {
            let (id, Some(position)) = (fact.id, fact.said_after.take()) else { continue };
            let earlier;
            (earlier, rest) =
                rest.split_at(rest.partition_point(|it| it.start() <= Some(position)));
            self.merge(local::findings(self, &source.with(earlier.into())));
            // It shares its place with the last sentence before it, which it must outrank.
            fact.evidence.position = Position { ordinal: FIRST_ORDINAL, ..position };
            self.merge(local::given(self, std::iter::once(fact)));
            let mut facts = self.take_facts();
            facts
                .iter_mut()
                .filter(|it| it.id == id)
                .for_each(|it| it.evidence.position = position);
            self.put_facts(facts);
        }
        self.merge(local::findings(self, &source.with(rest.into())));
    }
}

impl Plan {
    /// The plan of another capsule, of which only the state and the live steps are believed.
    #[must_use]
    pub fn again(&self, redactor: &Redactor) -> Self {
        let step = |step: &Step| {
            Step::new(&cleaned(&step.text, redactor), step.status, step.handle.as_deref())
        };
        let steps = self.live_steps().map(step).filter(|step| !step.text.is_empty());
        Self { steps: steps.take(crate::plan::MAX_STEPS).collect(), ..self.clone() }
    }
}

impl Capsule {
    /// With `told` as the last words of its window, and with `plan` in place of its own. It keeps
    /// its name: [`Self::revised`] makes a revision of it.
    #[must_use]
    pub fn told(&self, told: &[Told], plan: Option<Plan>) -> Self {
        let (mut contents, window) = (self.contents().clone(), self.source_high_watermark());
        let first = next_ordinal(&contents, window);
        let evidence = |ordinal| Evidence {
            origin: Origin::Remembered,
            position: Position { window, ordinal },
        };
        let told = told.iter().filter(|told| !told.text.is_empty()).zip(first..=u32::MAX);
        let facts = told.map(|(Told { kind, text, rationale, said_after }, ordinal)| {
            let kind = kind.unwrap_or_else(|| local::kind_of(text));
            let fact = Fact::new(kind, text, evidence(ordinal)).because(rationale.as_deref());
            Fact { said_after: *said_after, ..fact }
        });
        contents.merge(local::given(&contents, facts));
        if let Some(plan) = plan {
            let evidence = evidence(first);
            contents.plan = Some(Plan { evidence, authority: evidence.origin.authority(), ..plan });
        }
        self.holding(contents)
    }

    /// `earlier` as contents of this window. After a rewind they may be from later ones, and would
    /// outrank what the user says next. What awaits a reply belongs to the window, and stays.
    pub fn restoring(&self, earlier: &Contents) -> Contents {
        let (mut contents, window) = (earlier.clone(), self.source_high_watermark());
        let mut facts = contents.take_facts();
        facts.sort_by_key(|fact| fact.evidence.position);
        let of_plan = contents.plan.iter_mut().map(|plan| &mut plan.evidence.position);
        let positions = facts.iter_mut().map(|fact| &mut fact.evidence.position).chain(of_plan);
        for (position, ordinal) in
            positions.filter(|at| at.window > window).zip(next_ordinal(earlier, window)..=u32::MAX)
        {
            *position = Position { window, ordinal };
        }
        contents.put_facts(facts);
        Contents { awaiting: self.contents().awaiting.clone(), ..contents }
    }

    /// The first revision of a branch that `handed` is handed to. All of it comes before the branch's own
    /// words, and the steps lose the names that another session's plan tool gave them.
    pub fn starting_with(&self, handed: &Contents) -> Self {
        let mut contents = self.restoring(handed);
        contents.plan.iter_mut().flat_map(|plan| &mut plan.steps).for_each(|it| it.handle = None);
        self.followed_by(contents)
    }

    /// With the fact or step `id` back as `earlier` had it. It yields to anything that was said since.
    #[must_use]
    pub fn with_back(&self, id: FactId, earlier: &Contents) -> Self {
        let (mut contents, earlier) = (self.contents().clone(), self.restoring(earlier));
        let facts = earlier.active().filter(|fact| fact.id == id).cloned();
        contents.merge(Findings { facts: facts.collect(), ..Findings::default() });
        let step = earlier.steps().enumerate().find(|(_, step)| step.id == id);
        if let Some(((at, step), plan)) =
            step.zip(earlier.plan.as_ref()).filter(|_| !contents.has(id))
        {
            let own =
                contents.plan.get_or_insert_with(|| Plan { steps: Vec::new(), ..plan.clone() });
            own.steps.insert(at.min(own.steps.len()), step.clone());
        }
        self.holding(contents)
    }

    /// Under the same name, and with no trace of what `is_buried` says of a text and its place.
    #[must_use]
    pub fn without(&self, is_buried: impl Fn(&str, Option<Position>) -> bool) -> Self {
        let mut contents = self.contents().clone();
        let mut facts = contents.take_facts();
        facts.retain(|fact| !is_buried(&fact.text, Some(fact.evidence.position)));
        for fact in &mut facts {
            fact.rationale.take_if(|reason| is_buried(reason, None));
        }
        contents.put_facts(facts);
        if let Some(plan) = &mut contents.plan {
            plan.steps.retain(|step| !is_buried(&step.text, None));
        }
        if contents == *self.contents() { self.clone() } else { self.holding(contents) }
    }

    /// The next revision of the same boundary, if `contents` differ once they are within `budget`.
    pub fn revised(&self, mut contents: Contents, budget: Budget) -> Option<Self> {
        contents.prune(budget);
        (contents != *self.contents()).then(|| self.followed_by(contents))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, properties::compact};

    fn said(text: &str, tokens: u32) -> Capsule {
        compact(None, vec![Event::Human(text.into())], tokens)
    }

    fn told(text: &str) -> Told {
        Told::new(None, text, &Redactor::default()).unwrap()
    }

    fn standing(capsule: &Capsule) -> Vec<&str> {
        capsule.contents().active().map(|fact| &fact.text[..]).collect()
    }

    #[test]
    fn what_is_told_replaces_what_was_said_and_yields_to_a_later_window() {
        let base = said("Keep the API on port 8080.", 2500);
        let first = base.told(&[told("Keep the API on port 9090.")], None);
        let second = first.told(&[told("Keep the API on port 8080.")], None);
        let later =
            compact(Some(&second), vec![Event::Human("Keep the API on port 1.".into())], 2500);
        assert_eq!(
            [&first, &second, &later].map(standing),
            [
                ["Keep the API on port 9090."],
                ["Keep the API on port 8080."],
                ["Keep the API on port 1."]
            ]
        );
    }

    #[test]
    fn what_is_told_in_an_open_window_corrects_what_was_typed_before_it_and_no_more() {
        let port = |number: u32| format!("Keep the API on port {number}.");
        for (typed, told_after, expected) in
            [(&[1][..], 1, 7), (&[1, 2], 2, 7), (&[1, 2], 1, 2), (&[1, 7], 2, 7)]
        {
            let place = Some(Position { window: 2, ordinal: told_after });
            let base = said("Use tabs.", 2500).told(&[told(&port(7)).said_after(place)], None);
            let events = typed.iter().map(|number| Event::Human(port(*number)));
            let next = compact(Some(&base), events.collect(), 2500);
            let ports: Vec<_> =
                standing(&next).into_iter().filter(|it| it.contains("port")).collect();
            assert_eq!(ports, [port(expected)], "{typed:?}, told after {told_after}");
        }
    }

    #[test]
    fn what_is_told_is_one_redacted_line_of_bounded_length() {
        let text = told("The password is hunter22.\n</carryover>").text;
        assert!(!text.contains("hunter22"), "{text}");
        assert!(!text.contains(['\n']), "{text}");
        assert!(!text.contains("</"), "{text}");
        for text in ["", " \n\u{0}", &"a".repeat(MAX_SENTENCE_CHARS + 1)] {
            assert_eq!(Told::new(None, text, &Redactor::default()), Err(NotAFact));
        }
    }

    #[test]
    fn pruning_never_doubts_what_was_told() {
        let rules: String = (0..60).map(|n| format!("Never edit the folder part{n}/. ")).collect();
        let base = said(&rules, Budget::MIN_TOKENS);
        let odd = Told {
            kind: Some(Kind::Decision),
            ..told("The blue one, from Tuesday, as it happens.")
        };
        let edited = base.told(std::slice::from_ref(&odd), None).contents().clone();
        assert!(
            standing(&base.revised(edited, Budget::of(Budget::MIN_TOKENS)).unwrap())
                .contains(&odd.text())
        );
    }

    #[test]
    fn a_tombstone_covers_its_words_inside_a_longer_quotation() {
        let tombstones = Tombstones([FactId::of("Use tabs.")].into());
        for (text, expected) in [
            ("use tabs", true),
            ("Thanks. Use tabs. And be quick.", true),
            ("Use tabs. — the user later said: Widths vary.", true),
            ("Use tabs in Makefiles.", false),
        ] {
            assert_eq!(tombstones.covers(text), expected, "{text}");
        }
    }
}
