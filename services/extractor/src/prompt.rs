//! What a model is told, and what it is shown.

use capsule::local::review::Sheet;
use contracts::Place;
use serde_json::{Value, json};

pub(crate) const INSTRUCTIONS: &str = include_str!("instructions.txt");

pub(crate) fn input(sheet: &Sheet<'_>) -> String {
    let (mut known, mut messages) = (Vec::new(), Vec::<(Vec<Value>, Vec<Value>)>::new());
    for (number, row) in (1..).zip(&sheet.rows) {
        if let Some((message, 0)) = row.said {
            let labelled = |(label, piece)| json!([format!("a{label}"), piece]);
            messages.push(((1..).zip(&*message.proposal).map(labelled).collect(), Vec::new()));
        }
        let rows = messages.last_mut().map_or(&mut known, |(_, rows)| rows);
        rows.push(json!([number, Place::of(row.place()), row.text()]));
    }
    let message = |(assistant, user)| json!({ "assistant": assistant, "user": user });
    let messages: Vec<_> = messages.into_iter().map(message).collect();
    json!({ "known_facts": known, "messages": messages }).to_string()
}

#[cfg(test)]
mod tests {
    use capsule::{Boundary, Budget, Capsule, Digest, Event, Hex, Owner, Redactor, Source, tokens};
    use contracts::ExtractorOutput;

    use super::*;

    #[test]
    fn a_prompt_stays_within_13000_tokens_and_shows_the_fact_that_is_spoken_of() {
        let boundary = Boundary::new(Owner::local().bind(&[]), None, Digest(Hex([0; 32])));
        let source = |revision, typed: Vec<String>| {
            Source::new(
                revision,
                typed.into_iter().map(Event::Human).collect(),
                &Redactor::default(),
            )
        };
        let rules = (0..900).map(|n| format!("Never edit the folder gen_{n}/."));
        let rules =
            source(0, ["Always lint the changelog.".into()].into_iter().chain(rules).collect());
        let capsule = Capsule::open(boundary, None, &rules, Budget::of(100_000));
        for filler in ["Go.", "Show \"a\\b\" and [1,2].", "把这个文件的内容打印出来。"]
        {
            let typed = std::iter::repeat_n(filler.into(), 3000)
                .chain(["Never lint the changelog again.".into()]);
            let excerpt = source(1, typed.collect()).excerpt(8000).0;
            let input = input(&Sheet::of(capsule.contents(), &excerpt));
            let frame =
                tokens(INSTRUCTIONS) + tokens(&ExtractorOutput::strict_schema().to_string());
            let all = frame + tokens(&input);
            assert!((9000..=13_000).contains(&all), "{all} tokens, {frame} of them the frame");
            assert!(input.contains("Always lint the changelog."));
        }
    }
}
