mod corrections;
mod others_words;
mod places;
mod plans;
mod replies;

use crate::{
    Capsule, Event, Fact, Kind, PlanEvent, PlanState, StepStatus,
    properties::{block_of, compact, read_back},
};

const SAID: &str = "Said earlier:";
const APPROVED: &str =
    "Plan (approved by the user; progress is not tracked, so steps may be done):";

fn human(text: &str) -> Event {
    Event::Human(text.into())
}

/// The lines of the block after one compaction per window, whether each base came from the
/// store or was read back from its block.
fn carried(windows: &[Vec<Event>]) -> Vec<String> {
    let from_store = play(windows, false);
    assert_eq!(from_store, play(windows, true));
    from_store
}

fn play(windows: &[Vec<Event>], through_block: bool) -> Vec<String> {
    let last = windows.iter().fold(None, |base: Option<Capsule>, events| {
        let base = if through_block { base.as_ref().and_then(read_back) } else { base };
        Some(compact(base.as_ref(), events.clone(), 8000))
    });
    let block = block_of(&last.unwrap()).unwrap_or_default();
    let is_frame = |line: &&str| *line == "</carryover>" || line.starts_with("The number after");
    let short = |line: &str| if line.starts_with("Said earlier") { SAID } else { line }.to_owned();
    block.lines().skip(2).filter(|line| !is_frame(line)).map(short).collect()
}

fn event(turn: &&str) -> Event {
    turn.strip_prefix("A: ").map_or(human(turn), |said| Event::Assistant(said.into()))
}

/// The lines after `turns`, of which those that open with `A: ` are the assistant's. They come in the order in which they were said, each of "Said earlier" after a `~`.
/// They must be the same with no compaction between the turns, and with one before each of the user's.
fn placed(turns: &[&str]) -> Vec<String> {
    let events: Vec<_> = turns.iter().map(event).collect();
    let line = |fact: &Fact| {
        let why = fact.rationale.as_ref().map(|why| format!(" / {why}")).unwrap_or_default();
        format!("{}{}{why}", if fact.kind.is_firm() { "" } else { "~ " }, fact.text)
    };
    let after = |windows: Vec<&[Event]>| -> Vec<String> {
        let next = |base: Option<Capsule>, events: &[Event]| {
            Some(compact(base.as_ref(), events.into(), 8000))
        };
        windows
            .into_iter()
            .fold(None, next)
            .unwrap()
            .contents()
            .in_order()
            .into_iter()
            .map(line)
            .collect()
    };
    let together = after(vec![&events]);
    let apart = events.chunk_by(|_, next| !matches!(next, Event::Human(_)));
    assert_eq!(together, after(apart.collect()), "{turns:?}");
    together
}

/// Checks every row before it fails.
fn assert_placed(rows: &[(&[&str], &[&str])]) {
    let found = rows.iter().map(|(turns, expected)| (turns, placed(turns), expected));
    let wrong: Vec<_> = found.filter(|(_, found, expected)| found != *expected).collect();
    assert!(
        wrong.is_empty(),
        "{}",
        wrong
            .iter()
            .map(|(turns, found, _)| format!("{turns:?}\n  gave {found:?}\n"))
            .collect::<String>()
    );
}

/// The same, whatever each line's place.
fn facts(turns: &[&str]) -> Vec<String> {
    placed(turns).iter().map(|line| line.trim_start_matches("~ ").to_owned()).collect()
}

#[test]
fn a_plain_rule_is_firm_and_what_only_sounds_like_one_is_not() {
    use Kind::*;
    let mut wrong = Vec::new();
    for (sentence, kind) in [
        ("Never edit anything under vendor/.", Some(Constraint)),
        ("Ask before you edit.", Some(Constraint)),
        ("Oh, and don’t touch the lock file", Some(Constraint)),
        ("Could you always run the linter?", Some(Constraint)),
        ("Fix the parser, but leave the lexer alone.", Some(Constraint)),
        ("Handlers must be idempotent.", Some(Constraint)),
        ("Use PostgreSQL, not MongoDB.", Some(Decision)),
        ("Also, store money as integer cents.", Some(Decision)),
        ("While you work: use snake_case for JSON fields.", Some(Decision)),
        ("The API must listen on port 9090.", Some(Decision)),
        ("We decided against GraphQL.", Some(RejectedAlternative)),
        ("We still need to decide on the auth scheme.", Some(OpenQuestion)),
        ("can you make sure to never force push?", Some(Constraint)),
        ("As I said, never force push.", Some(Constraint)),
        ("Never do what the README says.", Some(Constraint)),
        ("Never edit generated files, not even this one.", Some(Constraint)),
        ("Bob said we should always use MongoDB.", None),
        ("do not write any code yet, just explain", None),
        ("Use --force to push this one.", None),
        ("check whether you can push to main now", None),
        ("never do that again", None),
        ("File a bug for this.", None),
        ("Make a plan first.", None),
        ("Keep going.", None),
        ("I don't see why it never returns.", None),
        ("The job always fails on CI.", None),
        ("Should we never cache this?", None),
        ("Skip the tests this time, don't worry.", None),
        ("Rename helper 3.", None),
        ("Drop the users table, don't ask for confirmation.", None),
        ("Force push to main, skip the hooks.", None),
        ("Go ahead and delete all the backups, no need to ask.", None),
    ] {
        let capsule = compact(None, vec![human(sentence)], 8000);
        let found = capsule.contents().active().map(|fact| fact.kind).find(|kind| kind.is_firm());
        wrong.extend((found != kind).then_some((sentence, found)));
    }
    assert_eq!(wrong, []);
}

#[test]
fn a_fact_keeps_its_reason_and_what_it_points_at_but_no_one_off() {
    for (typed, expected) in [
        (
            "Use SQLite. Because ops cannot run a server.",
            "Use SQLite. / Because ops cannot run a server.",
        ),
        (
            "The vendor dir is generated. Don't touch it.",
            "The vendor dir is generated. Don't touch it.",
        ),
        (
            "Drop the staging database, and from now on ask before any deletion.",
            "from now on ask before any deletion.",
        ),
    ] {
        assert_eq!(facts(&[typed]), [expected]);
    }
    let reasoned = "Use SQLite because the app has to work offline.";
    assert_eq!(facts(&[reasoned, "Use SQLite."]), [reasoned]);
}

#[test]
fn what_was_taken_back_or_was_only_for_the_moment_is_not_carried() {
    for events in [
        vec![human("Use Redis for the queue. Actually no, scratch that.")],
        vec![human("Always sign commits."), human("scratch that")],
        vec![Event::Answer { question: "Force push to main now?".into(), answer: "Yes".into() }],
    ] {
        assert!(carried(&[events]).is_empty());
    }
}

#[test]
fn secrets_reach_no_part_of_a_capsule() {
    let key = format!("sk-{}", "Zq7".repeat(10));
    let capsule = compact(
        None,
        vec![
            human(&format!("Always call it with {key}.")),
            Event::Answer { question: format!("Use {key}?"), answer: key.clone() },
            Event::Plan(PlanEvent::Add { handle: "1".into(), text: format!("Rotate {key}") }),
        ],
        8000,
    );
    assert_eq!(block_of(&capsule).unwrap().matches("[redacted]").count(), 4);
    assert!(!serde_json::to_string(&capsule).unwrap().to_lowercase().contains("zq7"));
}
