//! A plugin that nobody has heard of gives itself away by adding the same tag to message after message.

use std::collections::HashMap;

use super::pastes::is_own_writing;
use crate::Event;

/// Cuts each such element, and keeps what the user typed beside it.
pub(crate) fn cut_appended(events: &mut [Event]) {
    let mut messages: Vec<_> = events
        .iter_mut()
        .filter_map(|event| if let Event::Human(text) = event { Some(text) } else { None })
        .collect();
    for find in [last_element, first_element] {
        let mut counts = HashMap::<String, usize>::new();
        for (mark, _) in messages.iter().filter_map(|text| find(text)) {
            *counts.entry(mark.into()).or_default() += 1;
        }
        counts.retain(|_, count| *count >= 2 && 2 * *count > messages.len());
        for text in &mut messages {
            if let Some((_, typed)) = find(text).filter(|(mark, _)| counts.contains_key(*mark)) {
                **text = typed.to_owned();
            }
        }
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// What an element is known again by. People put `<rules>` or `<coding_rules>` in each message too,
/// so such a name is not enough, and what it holds must be the same.
fn mark<'a>(name: &'a str, inside: &'a str) -> &'a str {
    let words = name.replace(['-', '_', ':'], " ");
    if words.contains(' ') && !is_own_writing(&words) { name } else { inside }
}

/// The mark of the element that ends a message, and the text before it, if there is any.
fn last_element(text: &str) -> Option<(&str, &str)> {
    let (opened, name) = text.trim_end().strip_suffix('>')?.rsplit_once("</")?;
    let (typed, inside) =
        opened.rsplit_once(&format!("<{}", Some(name).filter(|it| is_name(it))?))?;
    (!typed.trim().is_empty()).then(|| (mark(name, inside), typed))
}

fn first_element(text: &str) -> Option<(&str, &str)> {
    let name =
        text.trim_start().strip_prefix('<')?.split(['>', ' ']).next().filter(|it| is_name(it))?;
    let (inside, typed) = text.split_once(&format!("</{name}>"))?;
    let is_typed = !typed.trim().is_empty() && !typed.trim_start().starts_with('<');
    is_typed.then(|| (mark(name, inside), typed))
}
