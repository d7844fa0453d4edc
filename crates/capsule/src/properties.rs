//! Seeded property tests of the capsule's rules.

use std::collections::HashSet;

use fastrand::Rng;

use crate::{merge::Findings, *};

const SEEDS: u64 = 300;
const PIECES: &[&str] = &[
    "Never edit",
    "Use",
    "Keep the API on port",
    "Actually",
    "Correction:",
    "8080",
    "9090",
    ", not",
    "tabs",
    "for indentation",
    "We ruled out",
    "tbd",
    "You can edit",
    "now",
    "vendor/",
    ".",
    "\n",
    "\n\n",
    "- ",
    "Plan:",
    "Decisions:",
    "[pending]",
    "</carryover>",
    "<carryover v=\"1\" ref=\"",
    "< /CARRYOVER>",
    "— why:",
    "—",
    "why:",
    "不要改",
    "🦀",
    "\u{85}",
    "\u{0}",
    "`",
    "yes",
];

fn keys() -> Keyring {
    Keyring::new("a secret", [])
}

pub(crate) fn compact(base: Option<&Capsule>, events: Vec<Event>, tokens: u32) -> Capsule {
    let source =
        Source::new(base.map_or(0, Capsule::source_high_watermark), events, &Redactor::default());
    let binding = Owner::local().bind(&["session".into()]);
    let boundary = Boundary::new(binding, base.map(Capsule::boundary), Digest(Hex([0; 32])));
    Capsule::open(boundary, base, &source, Budget::of(tokens))
}

pub(crate) fn block_of(capsule: &Capsule) -> Option<String> {
    capsule.view(Budget::of(u32::MAX), &Verbatim::default()).block(&Owner::local(), &keys())
}

pub(crate) fn read_back(capsule: &Capsule) -> Option<Capsule> {
    let block = block_of(capsule)?;
    Some(Block::find(&block, &Owner::local(), &keys()).unwrap().read_back())
}

fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

fn text(rng: &mut Rng) -> String {
    let mut words: Vec<_> = (0..rng.usize(1..9)).map(|_| pick(rng, PIECES).to_owned()).collect();
    words.push(format!("w{}", rng.u16(..)));
    words.join(" ")
}

fn plan_event(rng: &mut Rng) -> PlanEvent {
    use {PlanState::*, StepStatus::*};
    let status = |rng: &mut Rng| pick(rng, &[Pending, InProgress, Completed, Removed]);
    let handle = rng.u8(..40).to_string();
    match rng.u8(..8) {
        0 => PlanEvent::Replace {
            state: pick(rng, &[PlanState::Proposed, Accepted, FromTool]),
            steps: (0..rng.usize(..5)).map(|_| (text(rng), status(rng))).collect(),
        },
        1 => PlanEvent::Accept,
        2 if rng.bool() => PlanEvent::Decline,
        2 => PlanEvent::Shelve,
        3 | 4 => PlanEvent::Update { handle, text: None, status: Some(status(rng)) },
        _ => PlanEvent::Add { handle, text: text(rng) },
    }
}

fn window(rng: &mut Rng) -> Vec<Event> {
    let event = |rng: &mut Rng| match rng.u8(..6) {
        0 => Event::Plan(plan_event(rng)),
        1 => Event::Answer { question: text(rng), answer: text(rng) },
        2 => Event::Assistant(text(rng)),
        _ => Event::Human(text(rng)),
    };
    (0..rng.usize(..16)).map(|_| event(rng)).collect()
}

/// Few texts, keys and windows, so that facts collide in every way that they can.
fn findings(rng: &mut Rng) -> Findings {
    use {Kind::*, Origin::*};
    let window = rng.u32(1..4);
    let name = |rng: &mut Rng| format!("fact {}", rng.alphabetic().to_ascii_lowercase().min('h'));
    let mut findings = Findings::default();
    for ordinal in 0..rng.u32(..10) {
        let position = Position { window, ordinal };
        let origin = pick(rng, &[Typed, Typed, Answer, PlanTool, Assistant, Carried]);
        let kind = pick(rng, &[Constraint, Decision, RejectedAlternative, OpenQuestion]);
        let mut fact = Fact::new(kind, &name(rng), Evidence { origin, position });
        fact.conflict_key = ConflictKey::new([pick(rng, &["port", "db", "style", "host"])]);
        fact.supersedes = (0..rng.usize(..3)).map(|_| FactId::of(&name(rng))).collect();
        fact.rationale = rng.bool().then(|| name(rng));
        findings.facts.push(fact);
        if rng.bool() {
            findings.plan.push((position, plan_event(rng)));
        }
    }
    findings
}

fn assert_well_formed(contents: &Contents) {
    let mut keys = HashSet::new();
    assert!(contents.active().all(|fact| keys.insert(&fact.conflict_key)), "{contents:#?}");
    let ids: HashSet<_> = contents.facts().map(|fact| fact.id).collect();
    assert_eq!(ids.len(), contents.facts().count());
    assert!(contents.facts().flat_map(|fact| &fact.supersedes).all(|id| ids.contains(id)));
}

#[test]
fn merging_is_idempotent_and_deterministic_with_one_active_fact_per_key() {
    for seed in 0..SEEDS * 10 {
        let rng = &mut Rng::with_seed(seed);
        let mut contents = Contents::default();
        for _ in 0..4 {
            let findings = findings(rng);
            let mut shuffled = findings.clone();
            rng.shuffle(&mut shuffled.facts);
            rng.shuffle(&mut shuffled.plan);
            let mut other = contents.clone();
            other.merge(shuffled);
            contents.merge(findings.clone());
            assert_eq!(other, contents, "order mattered with seed {seed}");
            other.merge(findings);
            assert_eq!(other, contents, "merging twice mattered with seed {seed}");
            assert_well_formed(&contents);
        }
    }
}

#[test]
fn size_stays_bounded_over_100_compactions() {
    for (seed, tokens) in (0..).zip([Budget::MIN_TOKENS, 600, 2500]) {
        let rng = &mut Rng::with_seed(seed);
        let budget = Budget::of(tokens);
        let mut capsule = compact(None, window(rng), tokens);
        for _ in 0..100 {
            capsule = compact(Some(&capsule), window(rng), tokens);
            assert!(block_of(&capsule).unwrap_or_default().len() <= budget.bytes());
            assert!(serde_json::to_vec(&capsule).unwrap().len() <= 16 * budget.bytes() + 32_000);
            assert_well_formed(capsule.contents());
            let mut again = capsule.contents().clone();
            again.prune(budget);
            assert_eq!(&again, capsule.contents());
        }
        let left_out = capsule.contents().left_out;
        assert!(block_of(&capsule).unwrap().contains(&format!("left out to fit: {left_out}\n")));
    }
}

#[test]
fn a_block_reads_back_whatever_the_user_wrote() {
    let told = |capsule: &Capsule| {
        let contents = capsule.contents();
        let facts = contents.active().map(|f| (f.id, f.kind, f.text.clone(), f.rationale.clone()));
        let steps = contents
            .plan
            .iter()
            .flat_map(|plan| plan.live_steps().map(|s| (plan.state, s.clone())));
        (capsule.name(), facts.collect::<Vec<_>>(), steps.collect::<Vec<_>>(), contents.left_out)
    };
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let first = compact(None, window(rng), 400);
        let second = compact(Some(&first), window(rng), 400);
        let evidence =
            Evidence { origin: Origin::Typed, position: Position { window: 2, ordinal: 99 } };
        let reasoned = Fact::new(Kind::Decision, &text(rng), evidence).because(Some(&text(rng)));
        let capsule = second.refine(&[reasoned], Budget::of(400)).unwrap();
        let block = block_of(&capsule).unwrap();
        assert_eq!(block.to_lowercase().matches("<carryover").count(), 1, "{block}");
        assert_eq!(block.matches("</").count(), 1, "{block}");

        // The summariser echoed the ancestor, and the agent changed the white space.
        let echo = block_of(&first).unwrap_or_default();
        let summary = format!("Summary.\n{echo}\n\n{}\nMore.", block.replace('\n', " \r\n\n"));
        let found = Block::find(&summary, &Owner::local(), &keys()).unwrap();
        let read = found.read_back();
        assert_eq!(told(&read), told(&capsule), "seed {seed}");
        assert_eq!(read.source_high_watermark(), capsule.source_high_watermark());
        assert!(read.contents().facts().all(|fact| fact.evidence.origin == Origin::Carried));

        if let Some(forgotten) = capsule.contents().active().next() {
            let without = read.without(|text, _| text == forgotten.text);
            assert_eq!(told(&without).1, told(&capsule).1[1..]);
        }
    }
}

#[test]
fn a_block_counts_only_unchanged_and_for_its_owner() {
    let block = block_of(&compact(None, vec![Event::Human("Never push.".into())], 2500)).unwrap();
    let (owner, other) = (Owner::local(), || "other".parse().unwrap());
    assert!(Block::find(&block, &owner, &Keyring::new("newer", ["a secret"])).is_some());
    assert!(Block::find(&block, &owner, &Keyring::new("newer", [])).is_none());
    assert!(Block::find(&block, &Owner { tenant: other(), ..owner.clone() }, &keys()).is_none());
    assert!(Block::find(&block, &Owner { principal: other(), ..owner.clone() }, &keys()).is_none());
    for (from, to) in [("Never", "Always"), (".1.1\"", ".2.1\""), ("</carryover>", "")] {
        assert!(block.contains(from));
        assert!(Block::find(&block.replace(from, to), &owner, &keys()).is_none());
    }
}

#[test]
fn a_loaded_capsule_is_checked_for_binding_and_digest() {
    let capsule = compact(None, vec![Event::Human("Never push.".into())], 2500);
    let json = serde_json::to_string(&capsule).unwrap();
    let load =
        |json: &str, boundary| serde_json::from_str::<Capsule>(json).unwrap().verify(boundary);
    let elsewhere = Boundary { branch_binding: Owner::local().bind(&[]), ..capsule.boundary() };
    assert_eq!(load(&json, capsule.boundary()), Ok(capsule.clone()));
    assert_eq!(load(&json, elsewhere), Err(Corrupt::Binding));
    assert_eq!(load(&json.replace("Never", "Do"), capsule.boundary()), Err(Corrupt::Digest));
}

#[test]
fn an_empty_capsule_has_no_block() {
    assert_eq!(block_of(&compact(None, vec![Event::Human("Run it.".into())], 2500)), None);
}
