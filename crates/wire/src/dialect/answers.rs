//! Reads the human's answers from the results of question tools.

use capsule::Event;

use super::before;
use crate::json::Object;

/// A call asks a handful of questions, and each is looked for in the whole result.
const MAX_QUESTIONS: usize = 16;

/// Asks `answer` about each question in a tool's input, with its index.
pub(super) fn each(
    input: &Object<'_>,
    answer: impl Fn(usize, &Object<'_>) -> Option<String>,
) -> Vec<Event> {
    let answered = |(index, asked): (usize, Object<'_>)| {
        let answer = answer(index, &asked).filter(|answer| !answer.is_empty())?;
        Some(Event::Answer { question: asked.text("question"), answer })
    };
    input.objects("questions").take(MAX_QUESTIONS).enumerate().filter_map(answered).collect()
}

/// From a result that reads `"Q"="A", "Q"="A". …`, and escapes nothing.
pub(super) fn quoted(input: &Object<'_>, result: &str) -> Vec<Event> {
    let marker = |asked: Object<'_>| format!("\"{}\"=\"", asked.text("question"));
    let markers: Vec<_> = input.objects("questions").take(MAX_QUESTIONS).map(marker).collect();
    each(input, |index, _| {
        let (_, rest) = result.split_once(&markers[index])?;
        let ends = markers.iter().map(String::as_str).chain([" selected preview:", " user notes:"]);
        let (answer, _) = ends.fold(rest, before).rsplit_once('"')?;
        (answer != "Unanswered").then(|| answer.to_owned())
    })
}
