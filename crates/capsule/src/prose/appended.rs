//! A plugin that nobody has heard of gives itself away by adding the same tag to message after message.

use std::collections::HashMap;

use crate::Event;

/// Cuts each such element, and keeps what the user typed beside it.
pub(crate) fn cut_appended(events: &mut [Event]) {
    let mut messages: Vec<_> = events
        .iter_mut()
        .filter_map(|event| if let Event::Human(text) = event { Some(text) } else { None })
        .collect();
    for find in [last_element, first_element] {
        let mut counts = HashMap::<String, usize>::new();
        for (name, _) in messages.iter().filter_map(|text| find(text)) {
            *counts.entry(name.into()).or_default() += 1;
        }
        counts.retain(|_, count| *count >= 2 && 2 * *count > messages.len());
        for text in &mut messages {
            if let Some((_, typed)) = find(text).filter(|(name, _)| counts.contains_key(*name)) {
                **text = typed.to_owned();
            }
        }
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// The name of the element that ends a message, and the text before it, if there is any.
fn last_element(text: &str) -> Option<(&str, &str)> {
    let (inside, name) = text.trim_end().strip_suffix('>')?.rsplit_once("</")?;
    let (typed, _) = inside.rsplit_once(&format!("<{}", Some(name).filter(|it| is_name(it))?))?;
    (!typed.trim().is_empty()).then_some((name, typed))
}

fn first_element(text: &str) -> Option<(&str, &str)> {
    let name =
        text.trim_start().strip_prefix('<')?.split(['>', ' ']).next().filter(|it| is_name(it))?;
    let (_, typed) = text.split_once(&format!("</{name}>"))?;
    (!typed.trim().is_empty() && !typed.trim_start().starts_with('<')).then_some((name, typed))
}
