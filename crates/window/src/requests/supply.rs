//! Decides what a branch's note adds to a request that no longer shows all of its window.
//!
//! A rewind removes only the newest turns. So what is missing before a message that is still there
//! was rewritten, and stands. What is missing at the end goes if the history was rewound. If that
//! cannot be told, it is kept in doubt, and ends under "Said earlier".

use std::collections::{HashMap, HashSet, VecDeque};

use capsule::{Capsule, Digest, Entry, Form, Message, PlanEvent, Sentence};
use store::{Note, NoteState};
use wire::Change;

use crate::{OpenWindow, open::windows_in};

/// Past this much text that no request shows, the oldest goes.
const MAX_UNSHOWN_BYTES: usize = 2 * 1024 * 1024;

/// How a request stands to the one that left the note.
#[derive(Debug, Clone, Copy)]
pub(super) struct SinceNote {
    pub change: Change,
    pub window: Option<Digest>,
    pub has_summary: bool,
    pub is_turn: bool,
}

/// Adds to `shown` what the note has and it lacks, and returns the indexes of the added entries.
/// A base that it takes from the note has only names.
pub(super) fn supply(shown: &mut OpenWindow, note: &Note, now: SinceNote) -> Vec<usize> {
    let NoteState::Open { base, source } = &note.state else { return Vec::new() };
    let (old, new) = (&source.entries, &shown.source.entries);
    let (mut pairs, was_unshown) = (align(old, new), HashSet::<_>::from_iter(&note.unshown));
    // After a rewind, the newest message is new even if a rewound one had the same words.
    let passed = pairs.iter().rev().nth(1).map_or(0, |(old_at, _)| old_at + 1);
    pairs.pop_if(|(old_at, new_at)| {
        let skips_shown = (passed..*old_at).any(|at| !was_unshown.contains(&at));
        now.is_turn && now.change == Change::Rewound && *new_at + 1 == new.len() && skips_shown
    });
    let is_same_base =
        base.iter().map(Capsule::boundary).eq(shown.base.iter().map(Capsule::boundary));
    let is_same_window = match now.change {
        Change::Cleared => false,
        Change::Longer if pairs.is_empty() => false,
        _ => is_same_base || has_lost_base(&shown.base, (note, base), now, !pairs.is_empty()),
    };
    if !is_same_window || is_same_base && pairs.len() == old.len() {
        return Vec::new();
    }
    let (mut merged, mut from) = (Vec::new(), (0, 0));
    for (old_at, new_at) in pairs {
        let missing = &old[from.0..old_at];
        merged.extend(missing.iter().map(|entry| (entry.clone(), true)));
        // The user only adds to the end of a window, so what replaces messages in one is a plugin's.
        if missing.is_empty() || now.has_summary && now.window != note.window {
            merged.extend(new[from.1..new_at].iter().map(|entry| (entry.clone(), false)));
        }
        merged.push((new[new_at].clone(), false));
        from = (old_at + 1, new_at + 1);
    }
    let mut is_before_cut = true;
    for (index, entry) in old.iter().enumerate().skip(from.0) {
        is_before_cut &= was_unshown.contains(&index);
        let kept = match now.change {
            _ if is_before_cut => Some(entry.clone()),
            Change::Rewound => None,
            Change::Hidden => Some(entry.clone()),
            _ if was_unshown.contains(&index) => Some(entry.clone()),
            _ => in_doubt(entry),
        };
        merged.extend(kept.map(|entry| (entry, true)));
    }
    merged.extend(new[from.1..].iter().map(|entry| (entry.clone(), false)));
    let mut bytes: usize = merged.iter().filter(|it| it.1).map(|it| text_bytes(&it.0)).sum();
    merged.retain(|(entry, is_unshown)| {
        let goes = *is_unshown && bytes > MAX_UNSHOWN_BYTES;
        bytes -= if goes { text_bytes(entry) } else { 0 };
        !goes
    });
    let unshown = (0..merged.len()).filter(|at| merged[*at].1).collect();
    if !is_same_base {
        (shown.base, shown.has_bad_block) = (base.clone(), false);
    }
    let entries = merged.into_iter().map(|(entry, _)| entry).collect();
    shown.source = shown.source.clone().holding(entries, windows_in(&shown.base));
    shown.has_news |= source.messages().next().is_some();
    unshown
}

/// Whether the request is still in the note's window, although it tells an older base or none. It
/// is not if the user has rewound to before a compaction.
fn has_lost_base(
    told: &[Capsule],
    (note, base): (&Note, &[Capsule]),
    now: SinceNote,
    shares_entries: bool,
) -> bool {
    let is = |window: Option<Digest>| window.is_some() && window == now.window;
    let is_rewritten = now.is_turn && now.change == Change::Unclear && note.first_window.is_some();
    let shows_none = told.is_empty() && !is(note.first_window);
    windows_in(base) > windows_in(told)
        && (is(note.window)
            || shows_none
                && (now.has_summary
                    || now.change == Change::Hidden
                    || shares_entries
                    || is_rewritten))
}

/// The indexes of the entries that are in both, in order.
fn align(old: &[Entry], new: &[Entry]) -> Vec<(usize, usize)> {
    let same = old.iter().zip(new).take_while(|(old, new)| identity(old) == identity(new)).count();
    let (mut places, mut next) = (HashMap::<_, VecDeque<_>>::new(), same);
    (same..old.len()).for_each(|at| places.entry(identity(&old[at])).or_default().push_back(at));
    let pair = |(new_at, entry)| {
        let places = places.get_mut(&identity(entry))?;
        let old_at = std::iter::from_fn(|| places.pop_front()).find(|at| *at >= next)?;
        next = old_at + 1;
        Some((old_at, new_at))
    };
    (0..same).zip(0..).chain(new.iter().enumerate().skip(same).filter_map(pair)).collect()
}

/// A message is known by the user's first sentence, since plugins add to it and take that off again.
fn identity(entry: &Entry) -> (&str, Option<&PlanEvent>) {
    match entry {
        Entry::Message(Message { sentences, .. }) => {
            let own = sentences.iter().find(|sentence| !sentence.form.may_be_pasted);
            (own.or(sentences.first()).map_or("", |sentence| &sentence.text), None)
        }
        Entry::Answer { question, .. } => (question, None),
        Entry::Plan { event, .. } => ("", Some(event)),
    }
}

/// A plan has no place for doubt, and the agent restates it.
fn in_doubt(entry: &Entry) -> Option<Entry> {
    let mut message = match entry.clone() {
        Entry::Message(message) => message,
        Entry::Answer { position, question, answer } => {
            let sentence =
                Sentence { position, text: format!("{question} {answer}"), form: Form::default() };
            Message { proposal: [].into(), sentences: vec![sentence], outcome: Default::default() }
        }
        Entry::Plan { .. } => return None,
    };
    message.sentences.iter_mut().for_each(|sentence| sentence.form.may_be_rewound = true);
    Some(Entry::Message(message))
}

pub(super) fn unshown_bytes(note: &Note) -> usize {
    note.unshown.iter().filter_map(|at| note.entries().get(*at)).map(text_bytes).sum()
}

fn text_bytes(entry: &Entry) -> usize {
    let Entry::Message(message) = entry else { return 1024 };
    let sentences = message.sentences.iter().map(|sentence| &sentence.text);
    sentences.chain(&*message.proposal).map(|text| size_of::<Sentence>() + text.len()).sum()
}

#[cfg(test)]
mod tests {
    use capsule::{Boundary, Budget, Event, Hex, Owner, Redactor, Source, Version};

    use super::*;

    /// Each word is a message. `?` marks one in doubt, and `+` one that the request does not show.
    fn window(words: &str, base: Vec<Capsule>) -> (OpenWindow, Vec<usize>) {
        let words: Vec<_> = words.split_whitespace().collect();
        let events = words.iter().map(|word| Event::Human(word.trim_matches(['?', '+']).into()));
        let mut window = OpenWindow::of_events(base, events.collect(), &Redactor::default());
        for (entry, _) in
            window.source.entries.iter_mut().zip(&words).filter(|it| it.1.contains('?'))
        {
            *entry = in_doubt(entry).unwrap();
        }
        (window, (0..words.len()).filter(|at| words[*at].contains(['?', '+'])).collect())
    }

    fn note(words: &str, base: Vec<Capsule>) -> Note {
        let (OpenWindow { base, source, .. }, unshown) = window(words, base);
        let (state, shape) = (NoteState::Open { base, source }, Default::default());
        Note {
            schema_version: Version,
            window: id(2),
            first_window: id(1),
            shape,
            state,
            unshown,
            is_blank: false,
        }
    }

    fn id(number: u8) -> Option<Digest> {
        Some(Digest(Hex([number; _])))
    }

    #[test]
    fn what_is_missing_stands_is_doubted_or_goes() {
        use Change::*;
        for (noted, shown, change, expected) in [
            ("a b", "a b c", Rewound, "a b c"),
            ("a b c", "a d", Rewound, "a d"),
            ("a go b go", "a go go", Rewound, "a go go"),
            ("a b c", "c d", Unclear, "a+ b+ c d"),
            ("a b c", "summary c d", Unclear, "a+ b+ c d"),
            ("a+ b+ c d", "summary c d e", Rewound, "a+ b+ c d e"),
            ("a+ b+ c", "summary c", Rewound, "a+ b+ c"),
            ("a+ b c d", "b e", Rewound, "a+ b e"),
            ("a+ b", "a b c", Unclear, "a b c"),
            ("a b c", "a d", Unclear, "a b? c? d"),
            ("a b", "d", Unclear, "a? b? d"),
            ("a? b? d", "d e", Rewound, "a? b? d e"),
            ("a? b? d", "e", Rewound, "a? b? e"),
            ("a b", "c", Hidden, "a+ b+ c"),
            ("a b", "x y z", Longer, "x y z"),
            ("a+ b", "c", Cleared, "c"),
        ] {
            let now = SinceNote { change, window: id(2), has_summary: false, is_turn: true };
            let (mut supplied, _) = window(shown, Vec::new());
            let unshown = supply(&mut supplied, &note(noted, Vec::new()), now);
            let (expected, expected_unshown) = window(expected, Vec::new());
            assert_eq!(
                (supplied.source, unshown),
                (expected.source, expected_unshown),
                "{noted}, then {shown}"
            );
        }
    }

    /// In an outage, a replica's note may be of the window before, and the request's base unknown.
    #[test]
    fn a_later_window_loses_nothing_to_the_note_of_an_earlier_one() {
        let now =
            SinceNote { change: Change::Unclear, window: id(3), has_summary: true, is_turn: false };
        let (mut supplied, _) = window("b go", Vec::new());
        supply(&mut supplied, &note("a go", Vec::new()), now);
        assert_eq!(supplied.source, window("a b go", Vec::new()).0.source);
    }

    #[test]
    fn a_base_stands_unless_the_user_has_gone_back_before_it() {
        let source = Source::new(0, vec![Event::Human("Never push.".into())], &Redactor::default());
        let boundary = Boundary::new(Owner::local().bind(&["s".into()]), None, id(9).unwrap());
        let base = vec![Capsule::open(boundary, None, &source, Budget::of(2500))];
        for (what, shown, window_id, change, has_summary, stands) in [
            ("its block is unreadable", "a", 2, Change::Rewound, true, true),
            ("a plugin swapped the summary too", "a b", 3, Change::Unclear, false, true),
            ("a plugin swapped everything", "b", 3, Change::Unclear, false, true),
            ("the provider holds the rest", "b", 3, Change::Hidden, false, true),
            ("rewound to the first window", "a b", 1, Change::Unclear, false, false),
            ("cleared", "b", 3, Change::Cleared, false, false),
        ] {
            let now = SinceNote { change, window: id(window_id), has_summary, is_turn: true };
            let (mut supplied, _) = window(shown, Vec::new());
            supply(&mut supplied, &note("a", base.clone()), now);
            assert_eq!(
                (supplied.base == base, supplied.source.revision),
                (stands, 1 + u32::from(stands)),
                "{what}"
            );
        }
    }
}
