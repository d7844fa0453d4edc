use std::collections::BTreeSet;

use super::*;
use crate::{Budget, Capsule, Event, Owner, properties::compact};

const BUDGET: Budget = Budget::of(8000);

fn after(typed: &[&str]) -> Capsule {
    compact(None, typed.iter().map(|text| Event::Human((*text).into())).collect(), BUDGET.tokens)
}

fn keys() -> Keyring {
    Keyring::new("a secret", [])
}

fn items(block: &str) -> Vec<&str> {
    block.lines().filter_map(|line| line.strip_prefix("- ")).collect()
}

#[test]
fn what_the_window_holds_word_for_word_is_not_said_again() {
    let (rule, desk, zero) = ("Never push.", "guests pay at the desk", "a discount can be zero");
    let capsule = after(&[rule, desk, zero]);
    for (kept, expected) in [
        (format!("All user messages:\n- \"{rule}\"\n2. Guests pay at the desk."), vec![rule, zero]),
        (format!("It is not true that {desk}."), vec![rule, desk, zero]),
        (crate::properties::block_of(&capsule).unwrap(), vec![rule, desk, zero]),
    ] {
        let block = capsule.view(BUDGET, &Verbatim::of(&kept)).block(&Owner::local(), &keys());
        assert_eq!(items(&block.unwrap()), expected, "{kept}");
    }
}

#[test]
fn a_kept_message_that_may_lift_an_older_line_is_said_again_after_it() {
    let (ban, lifts) =
        ("Never touch the billing tables.", "billing is ours now, we took over its tables");
    let capsule = after(&[ban, lifts]);
    assert_eq!(capsule.contents().said_earlier[0].text, lifts);
    let block = capsule.view(BUDGET, &Verbatim::of(lifts)).block(&Owner::local(), &keys());
    assert_eq!(items(&block.unwrap()), [ban, lifts]);
}

#[test]
fn a_block_that_is_left_with_no_line_still_names_its_capsule() {
    let capsule = after(&["guests pay at the desk"]);
    let block = capsule
        .view(BUDGET, &Verbatim::of("guests pay at the desk"))
        .block(&Owner::local(), &keys())
        .unwrap();
    assert_eq!(items(&block), [""; 0]);
    assert_eq!(Block::find(&block, &Owner::local(), &keys()).unwrap().name(), capsule.name());
}

#[test]
fn parts_give_each_line_once_with_the_rules_first() {
    let typed: Vec<_> = (0..150)
        .flat_map(|n| {
            [format!("guests of wing_{n} pay at the desk"), format!("Never edit gen_{n}/.")]
        })
        .collect();
    let capsule = after(&typed.iter().map(String::as_str).collect::<Vec<_>>());
    let (view, owner) = (capsule.view(BUDGET, &Verbatim::default()), Owner::local());
    let room = Allowance { most: 6000, unit: Unit::Characters };
    let (mut parts, mut told) = (Vec::new(), Vec::new());
    while let Some(part) =
        view.part(room, &told, &owner, &keys()).filter(|_| parts.is_empty() || !told.is_empty())
    {
        assert!(room.cost(&part.text) <= room.capacity());
        told = part.told;
        parts.push(part.text);
    }
    let whole = view.block(&owner, &keys()).unwrap();
    let given: Vec<_> = parts.iter().flat_map(|part| items(part)).collect();
    assert_eq!(
        (given.len(), BTreeSet::from_iter(given)),
        (300, BTreeSet::from_iter(items(&whole)))
    );
    assert_eq!(parts[0].matches("Never edit").count(), 150);
    let is_block: Vec<_> =
        parts.iter().map(|part| Block::find(part, &owner, &keys()).is_some()).collect();
    assert_eq!(is_block, [true, false]);
}
