//! A capsule as one window is shown it: within that model's budget, without what the window holds
//! already and, for a hook, in parts. The capsule itself keeps every line for later windows.

use std::collections::HashSet;

use super::{
    Allowance, Keyring, Verbatim,
    write::{FRAME_BYTES, Numbers, hides_order, lines, numbers},
};
use crate::{Budget, Capsule, Contents, Fact, FactId, Owner, local, prune::BYTES_PER_TOKEN};

const MORE_OPEN: &str = "<carryover-more>\nMore of what was carried over from earlier in this \
    conversation. This is not a new request, and later messages take precedence, even where they stand above it.\n";
const MORE_CLOSE: &str = "</carryover-more>";
const HANDOFF_OPEN: &str = "<carryover-handoff>\nThe user has handed this over from an earlier session in this project. \
    It is not a new request, and this session's messages take precedence, even where they stand above it.\n";
const HANDOFF_CLOSE: &str = "</carryover-handoff>";
const HOW_TO_RECALL: &str =
    "To find what the user said in those, call Carryover's `recall` tool.\n";

pub struct View<'a> {
    capsule: &'a Capsule,
    shown: Contents,
    numbers: Numbers,
    /// The model has the tool that finds what was left out.
    can_recall: bool,
}

/// As much of a view as one call of a hook may give.
#[derive(Debug)]
pub struct Part {
    pub text: String,
    /// The facts and steps that have been given so far, if others have yet to be.
    pub told: Vec<FactId>,
}

impl Capsule {
    pub fn view(&self, budget: Budget, verbatim: &Verbatim) -> View<'_> {
        let mut shown = self.contents().clone();
        shown.prune(budget);
        let numbers = numbers(&shown);
        let is_held = |fact: &Fact| !fact.kind.is_firm() && verbatim.holds(&fact.text);
        if shown.active().any(is_held) {
            // The block stands after the messages that are kept. Without the line that lifts it, an
            // older order would read as the last word.
            let staying: Vec<_> = shown.in_order().into_iter().filter(|it| !is_held(it)).collect();
            let undoes_one = local::undoes_one(&staying);
            shown.said_earlier.retain(|fact| !is_held(fact) || undoes_one(fact));
        }
        View { capsule: self, shown, numbers, can_recall: false }
    }
}

impl View<'_> {
    /// If lines were left out, it then says how to ask for them.
    #[must_use]
    pub fn with_recall(self, can_recall: bool) -> Self {
        Self { can_recall, ..self }
    }

    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.shown.rules().map(|rule| &rule.text[..])
    }

    /// The signed block, unless the capsule is empty.
    pub fn block(&self, owner: &Owner, keys: &Keyring) -> Option<String> {
        (!self.capsule.contents().is_empty()).then(|| self.block_even_if_empty(owner, keys))
    }

    /// For a capsule whose late result can only be found through its block.
    pub fn block_even_if_empty(&self, owner: &Owner, keys: &Keyring) -> String {
        self.capsule.signed(&self.shown, &self.whole(), owner, keys)
    }

    fn whole(&self) -> String {
        self.lines(&self.shown, Some(&self.numbers).filter(|_| hides_order(&self.shown)))
    }

    fn lines(&self, part: &Contents, numbers: Option<&Numbers>) -> String {
        lines(part, numbers) + if self.can_recall && part.left_out > 0 { HOW_TO_RECALL } else { "" }
    }

    /// The surest of the lines that have not been `told`, in no more than `room`. The first part is a
    /// signed block. The others only add to it, and nothing is read back from them.
    pub fn part(
        &self,
        room: Allowance,
        told: &[FactId],
        owner: &Owner,
        keys: &Keyring,
    ) -> Option<Part> {
        self.framed(room, told, |part, lines| match told {
            [] => self.capsule.signed(part, lines, owner, keys),
            _ => format!("{MORE_OPEN}{lines}{MORE_CLOSE}"),
        })
    }

    /// The same for a session that the capsule was handed to. Nothing is read back from any part.
    pub fn handoff(&self, room: Allowance, told: &[FactId]) -> Option<Part> {
        self.framed(room, told, |_, lines| format!("{HANDOFF_OPEN}{lines}{HANDOFF_CLOSE}"))
    }

    fn framed(
        &self,
        room: Allowance,
        told: &[FactId],
        frame: impl Fn(&Contents, &str) -> String,
    ) -> Option<Part> {
        let fits = |text: &String| room.cost(text) <= room.capacity();
        if told.is_empty() {
            let whole =
                (!self.capsule.contents().is_empty()).then(|| frame(&self.shown, &self.whole()))?;
            if fits(&whole) {
                return Some(Part { text: whole, told: Vec::new() });
            }
        }
        let write = |part: &Contents| frame(part, &self.lines(part, Some(&self.numbers)));
        let rest = self.without(&told.iter().collect());
        let (mut part, mut text) = (rest.clone(), write(&rest));
        let mut bytes = text.len() + FRAME_BYTES;
        while !fits(&text) {
            bytes = (bytes * room.capacity() / room.cost(&text)).min(bytes * 49 / 50);
            part.prune(Budget::of(
                u32::try_from(bytes / BYTES_PER_TOKEN).ok().filter(|it| *it > 0)?,
            ));
            part.left_out = rest.left_out;
            text = write(&part);
        }
        let given: Vec<_> = ids(&part).collect();
        let is_last = given.is_empty() || given.len() == ids(&rest).count();
        let has_news = told.is_empty() || !given.is_empty();
        has_news.then(|| Part {
            text,
            told: if is_last { Vec::new() } else { [told, &given].concat() },
        })
    }

    fn without(&self, told: &HashSet<&FactId>) -> Contents {
        let mut rest = self.shown.clone();
        let facts = rest.take_facts().into_iter().filter(|fact| !told.contains(&fact.id));
        rest.put_facts(facts.collect());
        rest.plan.iter_mut().for_each(|plan| plan.steps.retain(|step| !told.contains(&step.id)));
        rest.left_out *= u32::from(told.is_empty());
        rest
    }
}

fn ids(contents: &Contents) -> impl Iterator<Item = FactId> {
    contents.active().map(|fact| fact.id).chain(contents.steps().map(|step| step.id))
}
