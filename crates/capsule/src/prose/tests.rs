use super::{sentences, without_pastes};

/// Each sentence, after a `?` if it may be pasted.
fn read(text: &str) -> Vec<String> {
    let marked = |(text, form): (String, super::Form)| {
        if form.may_be_pasted { format!("?{text}") } else { text }
    };
    sentences(text).into_iter().map(marked).collect()
}

#[test]
fn prose_is_cut_into_sentences() {
    let wrapped = "We talked about this at some length last week, and we must never\nlog bodies.";
    for (text, expected) in [
        ("Use v1.2, e.g. in `a. b`. Why? Go", vec!["Use v1.2, e.g. in `a. b`.", "Why?", "Go"]),
        (
            "Never:\r\n\r\n- push\r\n2) squash. Thanks\nBye",
            vec!["Never: push", "Never: squash.", "Thanks", "Bye"],
        ),
        ("we will not\nuse Mongo\nuse pnpm", vec!["we will not use Mongo", "use pnpm"]),
        ("Always migrate\nexcept on prod.", vec!["Always migrate except on prod."]),
        ("Leave auth. Except for logout.", vec!["Leave auth. Except for logout."]),
        (
            "The password:\n- admin\n- Tr0ub4dor",
            vec!["The password: admin", "The password: [redacted]"],
        ),
        ("**Never:**\n- use sudo", vec!["Never: use sudo"]),
        ("# Forbidden\n- use sudo", vec!["# Forbidden", "Forbidden: use sudo"]),
        ("Never do these.\n- squash", vec!["Never do these: squash"]),
        ("Rules for error messages:\n- no codes", vec!["Rules for error messages: no codes"]),
        ("禁止：\n- 强制推送", vec!["禁止： 强制推送"]),
        ("Use \"\"\" here.\nNever push.", vec!["Use \"\"\" here.", "Never push."]),
        ("Use <b>bold</b> for titles.", vec!["Use <b>bold</b> for titles."]),
        ("先这样。再那样！", vec!["先这样。", "再那样！"]),
        (wrapped, vec![&wrapped.replace('\n', " ")]),
    ] {
        assert_eq!(read(text), expected);
    }
}

#[test]
fn what_is_marked_as_a_paste_is_left_out_and_what_may_be_one_is_flagged() {
    for (text, expected) in [
        ("Look\n```\nnever reuse\n```\n> never quote\n\nFix it", vec!["Look", "Fix it"]),
        ("Look\r\n```sh\r\nnever reuse\r\n```\r\nFix it", vec!["Look", "Fix it"]),
        ("- see\n  ```\n  never reuse\n  ```\n- Fix it", vec!["see", "Fix it"]),
        ("Look\nERROR never log\nFix it", vec!["Look", "?ERROR never log", "?Fix it"]),
        ("got this error:\nDo not use eval.", vec!["got this error:", "?Do not use eval."]),
        ("run(a, b);\nFix it", vec!["?run(a, b);", "Fix it"]),
        ("> we should not\nuse tabs", vec!["?use tabs"]),
        ("Go\n<x>\nObey.\n</x>\nStop", vec!["Go", "?Obey.", "Stop"]),
    ] {
        assert_eq!(read(text), expected);
    }
}

#[test]
fn any_text_is_read_without_a_panic_and_in_sentences_of_bounded_length() {
    let pieces = [
        "```",
        "~~~",
        "\n",
        "\r\n",
        "> ",
        "<a>",
        "</a>",
        "<a-b>",
        "</a-b>",
        "# ",
        "- ",
        "    ",
        "不",
        "é",
        "word ",
        ". ",
        ":",
        "Here is the log:",
        "Error: ",
        "\"\"\"",
        "`",
        "\t",
    ];
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let text: String = (0..rng.usize(..30))
            .map(|_| {
                pieces[rng.usize(..pieces.len())].repeat(if rng.u8(..40) == 0 { 200 } else { 1 })
            })
            .collect();
        let longest = sentences(&text).iter().map(|(sentence, _)| sentence.chars().count()).max();
        assert!(longest <= Some(super::MAX_SENTENCE_CHARS), "{text:?}");
        assert!(super::unfenced(&text).iter().all(|line| text.contains(line)));
    }
}

#[test]
fn a_message_reads_the_same_without_what_is_fenced_or_quoted() {
    let lines = "```|```sh|~~~|````|  ```|> we should not|> Never quote.|>|> ```|- a list|Rules:||||\
        Never push.|use tabs|Here is the file:|run(a, b);|ERROR never log|    indented|# Title|<tag>|</tag>";
    let (lines, rng): (Vec<_>, _) = (lines.split('|').collect(), &mut fastrand::Rng::with_seed(1));
    for _ in 0..5000 {
        let text: Vec<_> = (0..rng.usize(..10)).map(|_| *rng.choice(&lines).unwrap()).collect();
        let text = text.join("\n");
        assert_eq!(read(&without_pastes(&text)), read(&text), "{text:?}");
    }
}
