use super::*;

#[test]
fn a_yes_after_a_compaction_approves_the_plan_before_it() {
    let steps = vec![("Split the crate".into(), StepStatus::Pending)];
    let plan = Event::Plan(PlanEvent::Replace { state: PlanState::Proposed, steps });
    assert_eq!(play(&[vec![plan], vec![], vec![human("yes")]], false)[0], APPROVED);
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
        (vec![vec![new.clone(), Event::Assistant("Done.".into())], vec![human("yes")]], undecided),
        (vec![vec![new.clone(), human("no")]], vec!["Plan:", "- [pending] Old"]),
        (vec![vec![new], vec![human("Implement the plan.")]], vec![APPROVED, "- [pending] New"]),
        (vec![vec![human("stop, forget that plan.")]], vec![]),
    ] {
        assert_eq!(carried(&[vec![vec![old.clone()]], windows].concat()), expected);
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
