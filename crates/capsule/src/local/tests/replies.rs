use super::*;

#[test]
fn a_reply_is_carried_with_what_it_refers_to() {
    let list = "A: Two ways:\n\n**Option A: Polling**\n- simple\n\n**Option B: WebSockets**\n- instant\n\nWhich do you prefer?";
    let offer = "I suggest storing all timestamps in UTC. Shall I do that?";
    let offered = format!("A: {offer}");
    for (proposal, reply, expected) in [
        (list, "b", Some("WebSockets — the user chose this")),
        (list, "go with 1", Some("Polling — the user chose this")),
        (list, "let's take the last one", Some("WebSockets — the user chose this")),
        (list, "websockets please", Some("WebSockets — the user chose this")),
        (list, "not a, go with b", Some("WebSockets — the user chose this")),
        (list, "Is b slower?", None),
        (list, "Option A is too wasteful", None),
        (list, "Anything but a", None),
        (list, "Tell me more about option B.", None),
        (&offered, "Ok wait, let me think about that.", None),
        ("A: Always upload the keys. Shall I run the tests?", "yes", None),
        (list, "First, run the tests.", None),
        (list, "Show me the WebSockets docs.", None),
        (
            "A: We can use (a) cron or (b) a timer unit. Which one?",
            "the former",
            Some("cron — the user chose this"),
        ),
        (
            "A: 方案一：使用Redis缓存\n方案二：使用本地缓存\n你想用哪个？",
            "用方案二",
            Some("使用本地缓存 — the user chose this"),
        ),
        (
            "A: Which port should the service listen on?",
            "9090",
            Some("Which port should the service listen on? The user answered"),
        ),
        (&offered, "yes", Some(&format!("{offer} — the user agreed"))),
        (&offered, "nah", Some(&format!("{offer} — the user said no"))),
        (&offered, "ok, now run the tests", None),
        ("A: Shall I add Memcached?", "nah", Some("Shall I add Memcached? — the user said no")),
        ("A: Shall I delete the temp files and push?", "yes", None),
        ("A: What is the database password?", "swordfish", None),
    ] {
        let expected: Vec<_> =
            expected.iter().map(|context| format!("{context}: {reply}")).collect();
        let mut firm = placed(&[proposal, reply]);
        firm.retain(|line| !line.starts_with('~'));
        assert_eq!(firm, expected);
    }
    assert!(facts(&[&offered, "A: Done.", "yes"]).is_empty());
    assert!(facts(&[&offered]).is_empty());
}

#[test]
fn a_later_pick_from_the_same_list_replaces_the_first() {
    let said = |text: &str| Event::Assistant(text.into());
    let list = said("1. Redis\n2. Memcached\nWhich cache?");
    let lines = carried(&[vec![list, human("1"), said("Done."), human("wait no, 2")]]);
    assert_eq!(lines[1..], ["- Memcached — the user chose this: wait no, 2"]);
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
