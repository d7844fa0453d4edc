use crate::{
    Capsule, Event, Kind, PlanEvent, PlanState, StepStatus,
    properties::{block_of, compact},
};

const APPROVED: &str =
    "Plan (approved by the user; progress is not tracked, so steps may be done):";

fn human(text: &str) -> Event {
    Event::Human(text.into())
}

/// The lines of the block after one compaction per window, whether each base came from the
/// store or was read back from its block.
fn carried(windows: &[Vec<Event>]) -> Vec<String> {
    let play = |through_block: bool| {
        let last = windows.iter().fold(None, |base: Option<Capsule>, events| {
            let base = if through_block {
                base.as_ref().and_then(crate::properties::read_back)
            } else {
                base
            };
            Some(compact(base.as_ref(), events.clone(), 2500))
        });
        let block = block_of(&last.unwrap()).unwrap_or_default();
        block
            .lines()
            .skip(2)
            .filter(|line| *line != "</carryover>")
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(play(false), play(true));
    play(false)
}

#[test]
fn standing_sentences_are_picked_and_passing_ones_are_not() {
    use Kind::*;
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
    ] {
        assert_eq!(super::pick::kind(sentence), kind, "{sentence}");
    }
}

#[test]
fn a_correction_replaces_what_it_corrects() {
    for (old, new) in [
        ("Keep the API on port 8080.", "Correction: the API must listen on port 9090, not 8080."),
        ("Keep the API on port 8080.", "The API should listen on port 9090."),
        ("Keep the API on port 8080.", "Change the port to 9090."),
        ("Keep the API on port 8080.", "Actually, use 9090 instead of 8080."),
        ("Use npm for installs.", "Actually use pnpm for installs."),
        ("The API must listen on port 8080.", "Don't use port 8080, use 9090."),
        ("Use Jest.", "dont use jest anymore"),
        ("Use PostgreSQL.", "Use MySQL instead of PostgreSQL."),
        ("Don't edit the fixtures.", "You can edit the fixtures now."),
        ("We need to decide on the auth scheme.", "Use JWT as the auth scheme."),
    ] {
        for windows in
            [vec![vec![human(old), human(new)]], vec![vec![human(old)], vec![human(new)]]]
        {
            assert_eq!(carried(&windows)[1..], [format!("- {new}")]);
        }
    }
}

#[test]
fn in_doubt_both_statements_stay_in_order() {
    for (old, new) in [
        ("Keep the API on port 8080.", "Keep the admin page on port 8081."),
        ("Keep the API on port 8080.", "Actually, make it 9090."),
        ("Use Rust and keep the API on port 8080.", "Correction: listen on 9090, not 8080."),
        ("Keep module 5 private.", "Keep module 6 private."),
        ("Keep the API on port 8080.", "make it 9090"),
        ("Keep the API on port 8080.", "Never expose 8080 to the office."),
        ("use postgres", "actually lets do sqlite"),
        ("Never push.", "You can test the push notifications now."),
        ("Use PostgreSQL.", "never use MySQL instead of PostgreSQL"),
        ("Use PostgreSQL in production.", "In the unit tests, use SQLite instead of PostgreSQL."),
        ("Never open port 22.", "Never open port 23."),
        ("Use PostgreSQL.", "Use Redis for the cache, not PostgreSQL."),
        ("Use pytest for tests.", "Use fixtures for tests."),
    ] {
        let lines = carried(&[vec![human(old)], vec![human(new)]]);
        assert_eq!(lines[1..], [format!("- {old}"), format!("- {new}")]);
    }
}

#[test]
fn two_rules_about_one_thing_both_stand() {
    let lines = carried(&[vec![human("Never change the tests."), human("Always run the tests.")]]);
    assert_eq!(lines[1..], ["- Never change the tests.", "- Always run the tests."]);
}

#[test]
fn the_last_answer_to_a_question_stands() {
    let answer = |answer: &str| {
        vec![Event::Answer { question: "Which ORM library?".into(), answer: answer.into() }]
    };
    let lines = carried(&[answer("diesel"), answer("sqlx")]);
    assert_eq!(lines, ["Decisions:", "- Which ORM library? The user answered: sqlx"]);
}

#[test]
fn the_assistant_creates_no_fact() {
    let idea = Event::Assistant("We must always use Bazel.".into());
    assert!(carried(&[vec![idea, human("Show me the times.")]]).is_empty());
}

#[test]
fn a_proposed_plan_waits_for_the_users_verdict() {
    let steps = vec![("Split the crate".into(), StepStatus::Pending)];
    let plan = Event::Plan(PlanEvent::Replace { state: PlanState::Proposed, steps });
    let aside = Event::Assistant("Shall I open the log?".into());
    for (then, heading) in [
        (vec![], Some("Plan (proposed, awaiting approval):")),
        (vec![human("What about the tests?")], Some("Plan (proposed, awaiting approval):")),
        (vec![human("Yes, but why?")], Some("Plan (proposed, awaiting approval):")),
        (vec![aside, human("yes")], Some("Plan (proposed, awaiting approval):")),
        (vec![human("Looks good.")], Some(APPROVED)),
        (vec![human("Implement the plan.")], Some(APPROVED)),
        (vec![human("Shelve that plan.")], None),
    ] {
        let lines = carried(&[[vec![plan.clone()], then].concat()]);
        assert_eq!(lines.first().map(String::as_str), heading);
    }
}

#[test]
fn a_plan_under_way_goes_only_when_the_user_says_so() {
    let plan = |state, text: &str| {
        Event::Plan(PlanEvent::Replace { state, steps: vec![(text.into(), StepStatus::Pending)] })
    };
    let (old, new) = (plan(PlanState::FromTool, "Old"), plan(PlanState::Proposed, "New"));
    let undecided = vec!["Plan:", "- [pending] Old", "- [proposed, awaiting approval] New"];
    for (windows, expected) in [
        (vec![vec![new.clone()]], undecided.clone()),
        (vec![vec![new.clone()], vec![human("yes")]], undecided),
        (vec![vec![new.clone(), human("no")]], vec!["Plan:", "- [pending] Old"]),
        (vec![vec![new], vec![human("Implement the plan.")]], vec![APPROVED, "- [pending] New"]),
        (vec![vec![human("stop, forget that plan.")]], vec![]),
    ] {
        assert_eq!(carried(&[vec![vec![old.clone()]], windows].concat()), expected);
    }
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
fn a_later_window_updates_a_step_by_its_handle() {
    let add = |handle: &str, text: &str| {
        Event::Plan(PlanEvent::Add { handle: handle.into(), text: text.into() })
    };
    let set = |handle: &str, status| {
        Event::Plan(PlanEvent::Update { handle: handle.into(), text: None, status: Some(status) })
    };
    let lines = carried(&[
        vec![
            add("4", "Schema"),
            add("5", "Docs"),
            add("6", "Routes"),
            set("5", StepStatus::Removed),
        ],
        vec![set("4", StepStatus::Completed), set("6", StepStatus::InProgress)],
    ]);
    assert_eq!(lines, ["Plan:", "- [completed] Schema", "- [in progress] Routes"]);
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
        2500,
    );
    assert_eq!(block_of(&capsule).unwrap().matches("[redacted]").count(), 4);
    assert!(!serde_json::to_string(&capsule).unwrap().to_lowercase().contains("zq7"));
}
