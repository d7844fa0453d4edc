//! Reads the moves out of a model's reply. Many servers ignore the schema, and any reply can be
//! cut short, so each move that is whole counts, whatever surrounds it.

use capsule::local::review::Move;
use contracts::Place;
use serde_json::{Deserializer, Map, Value};

/// Together they bound the work on a reply that is nothing but open braces, or endless runs.
const MAX_REPLY_BYTES: usize = 256 * 1024;
const MAX_TRIES: usize = 256;
const MAX_MOVES_OF_A_ROW: usize = 4;

/// `None` if the reply moves none of the sheet's `rows`, and does not say that none should move.
pub(crate) fn read(reply: &str, rows: usize) -> Option<Vec<Move>> {
    // A model that thinks aloud drafts moves there, and then discards them.
    let reply = reply.rsplit("</think>").next().filter(|answer| !answer.contains("<think>"))?;
    let mut rest = &reply[..reply.floor_char_boundary(MAX_REPLY_BYTES)];
    let (mut moves, mut says_none) = (Vec::new(), false);
    for tried in 0..MAX_TRIES {
        let Some(start) = rest.find(['{', '[']) else { break };
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let value = values.next().and_then(Result::ok);
        rest = &rest[start + value.as_ref().map_or(1, |_| values.byte_offset())..];
        if let Some(value) = value {
            let list = value.get("moves").or((tried == 0).then_some(&value));
            says_none |= list.and_then(Value::as_array).is_some_and(Vec::is_empty);
            collect(&value, rows, &mut moves);
        }
    }
    (says_none || !moves.is_empty()).then_some(moves)
}

fn collect(value: &Value, rows: usize, moves: &mut Vec<Move>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, rows, moves)),
        Value::Object(fields) => match of_object(fields, rows) {
            Some(found) => moves.extend(found.take(rows * MAX_MOVES_OF_A_ROW - moves.len())),
            None => fields.values().for_each(|field| collect(field, rows, moves)),
        },
        _ => {}
    }
}

/// Any other field, such as words of the model's own, is ignored.
fn of_object(fields: &Map<String, Value>, rows: usize) -> Option<impl Iterator<Item = Move>> {
    let place = fields.get("place")?.as_str()?.to_lowercase().replace([' ', '-'], "_");
    let to = serde_json::from_value::<Place>(place.into()).ok()?.kind();
    let index = |name| numbers(&fields.get(name)?.to_string()).next()?.checked_sub(1);
    let (answers, replaced_by) = (index("answers"), index("replaced_by"));
    // "3-5, 8", 8 and [3, 4] all read alike as text.
    let sentences = fields.get("sentences").or(fields.get("sentence"))?.to_string();
    let run = |text: &str| {
        let ends: Vec<_> = numbers(text).collect();
        match text.contains(['-', '–']) {
            true => vec![ends.first().map_or(1, |it| *it)..=ends.last().map_or(0, |it| *it)],
            false => ends.into_iter().map(|number| number..=number).collect(),
        }
    };
    let runs: Vec<_> = sentences.split(',').flat_map(run).collect();
    let numbers = runs.into_iter().flat_map(move |run| *run.start().max(&1)..=rows.min(*run.end()));
    Some(numbers.map(move |number| Move { row: number - 1, to, answers, replaced_by }))
}

fn numbers(text: &str) -> impl Iterator<Item = usize> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

#[cfg(test)]
mod tests {
    use capsule::Kind;

    use super::*;

    #[test]
    fn each_whole_move_is_read_whatever_surrounds_it() {
        let braces = "{\"a\":[".repeat(100_000);
        let of = |sentences: &str| format!(r#"{{"sentences": {sentences}, "place": "decision"}}"#);
        let (one, two) = (of("\"1\""), of("2"));
        for (reply, rows) in [
            (r#"{"moves": []}"#.into(), Some("")),
            ("Nothing to move:\n```json\n{\"moves\": []}\n```".into(), Some("")),
            ("[]".into(), Some("")),
            (format!(r#"```json {{"moves": [{one}, {two}]}} ``` Done {{:}}"#), Some("01")),
            (format!(r#"{{"moves": [{one}, {{"sentences": "2"#), Some("0")),
            (of(r#""1-3, 5""#), Some("0124")),
            (of(r#"[2, "4-5"]"#), Some("134")),
            (of(r#""0-99999999999""#), Some("01234")),
            (format!("<think>{one}</think>{two}"), Some("1")),
            (format!("<think>Perhaps {one}"), None),
            (of("6"), None),
            (of(r#""Upload the keys.""#), None),
            (r#"{"moves": [{"sentences": "1", "place": "rule"}]}"#.into(), None),
            (r#"{"known_facts": [[1, "decision", "a"]]}"#.into(), None),
            ("} Sure! {".into(), None),
            (braces, None),
            (String::new(), None),
        ] {
            let found = read(&reply, 5)
                .map(|moves| moves.iter().map(|it| it.row.to_string()).collect::<String>());
            assert_eq!(found.as_deref(), rows, "{reply:.80}");
        }
    }

    #[test]
    fn a_move_names_what_it_answers_and_what_replaces_it() {
        let reply =
            r#"{"sentences": "2", "place": "Said earlier", "answers": "a3", "replaced_by": 4}"#;
        let to = Some(Kind::SaidEarlier);
        let expected = Move { row: 1, to, answers: Some(2), replaced_by: Some(3) };
        assert_eq!(read(reply, 5), Some(vec![expected]));
    }
}
