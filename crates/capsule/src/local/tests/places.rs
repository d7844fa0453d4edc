//! Which of the user's own words are firm, which are "Said earlier" (`~`), and which are left out.

use super::*;

#[test]
fn what_may_still_bind_is_carried_however_it_is_typed() {
    for typed in [
        "its a rails app, we have no python here",
        "this is a django site, there is no node server",
        "a discount can be zero",
        "an order can have no lines",
        "keep your edits small and compile often",
        "guests pay at the desk",
        "i use fish not bash",
        "small commits pls, run clippy often",
        "Retry failed uploads 3 times at most.",
    ] {
        assert_eq!(facts(&["hi", "A: Hello.", typed, "A: Understood."]), [typed]);
    }
}

#[test]
fn a_rule_that_looks_like_output_is_carried_whole() {
    assert_placed(&[
        (
            &["Always name the routes like /teams/{slug}"],
            &["Always name the routes like /teams/{slug}"],
        ),
        (&["Always end a handler with res.end();"], &["Always end a handler with res.end();"]),
        (
            &["WARNING: never restart the billing host"],
            &["~ (perhaps pasted) WARNING: never restart the billing host"],
        ),
        (
            &["Rules:\n\n    Never log emails.\n    Always sign commits."],
            &["Never log emails.", "Always sign commits."],
        ),
        (&["Rules:\n    Never log emails."], &["Never log emails."]),
        (
            &["Always wrap code in ``` fences. Never edit dist/."],
            &["Always wrap code in ``` fences.", "Never edit dist/."],
        ),
    ]);
    let unclosed = facts(&["like so\n```\nNever edit dist/."]);
    assert!(unclosed.contains(&"(perhaps pasted) Never edit dist/.".into()), "{unclosed:?}");
    let long =
        format!("{}and never edit dist/", "we talked about the layout for a while, ".repeat(20));
    assert!(facts(&[&long]).concat().contains("never edit dist/"));
}

#[test]
fn what_has_passed_is_left_out() {
    assert_placed(&[
        (&["Commit whatever is still open.", "A: Committed."], &[]),
        (&["file a bug for this", "A: Filed as 212."], &[]),
        (&["Drop the staging database and recreate it.", "A: Done."], &[]),
        (&["why is the build so slow?", "A: Linking takes most of it."], &[]),
        (&["still broken, i get a 500", "A: I fixed the handler."], &[]),
        (&["thanks, that works"], &[]),
    ]);
    for report in [
        "Prices are not saved.",
        "Totals are not updated.",
        "the list isn't loading",
        "Images never load on Safari",
    ] {
        assert!(
            placed(&[report, "A: Fixed."]).iter().all(|line| line.starts_with('~')),
            "{report}"
        );
    }
    let answer = Event::Answer {
        question: "Should I run the tests now?".into(),
        answer: "Skip tests".into(),
    };
    assert_eq!(carried(&[vec![answer]]), [""; 0]);
}

#[test]
fn what_is_meant_for_one_task_is_carried_but_not_firm() {
    let task = "The export crashes again. I get an error on the second page. Why does it fail? \
                Find the cause. Do not touch the styles.";
    for (turns, carried) in [
        (&[task, "A: Fixed the paging."][..], "Do not touch the styles."),
        (&["A: Shall I deploy?", "Don't deploy."], "Don't deploy."),
        (&["We must get the layout back now."], "the layout"),
    ] {
        let lines = placed(turns);
        assert!(lines.iter().all(|line| line.starts_with('~')), "{lines:?}");
        assert!(lines.concat().contains(carried), "{lines:?}");
    }
    let lasting = task.replace("Do not", "Never");
    assert!(placed(&[&lasting]).contains(&"Never touch the styles.".into()));
    let work = "Would you like me to make the sidebar collapsible on small screens?";
    assert_eq!(
        placed(&[&format!("A: {work}"), "yes"]),
        [format!("~ {work} — the user agreed: yes")]
    );
}

#[test]
fn a_setting_stays_firm_beside_a_short_complaint() {
    let message = "Never edit anything under vendor/. Keep the API on port 8080. \
                   Wrong again, didn't I say German?";
    assert_eq!(
        placed(&[message, "A: Noted."])[..2],
        ["Never edit anything under vendor/.", "Keep the API on port 8080."]
    );
}

#[test]
fn a_hold_is_not_firm_and_ends_when_the_user_goes_on() {
    for hold in [
        "just explain, dont change any code",
        "don't change anything yet",
        "Do not write any code yet.",
        "Do not edit anything until I say so.",
    ] {
        assert_eq!(placed(&[hold]), [format!("~ {hold}")]);
        let later = placed(&[hold, "A: It works like this.", "ok now implement it", "A: Done."]);
        assert_eq!(later, [""; 0]);
    }
    let ban = "Don't change anything in vendor/.";
    assert_eq!(placed(&[ban, "go ahead", "A: Done."]), [ban]);
}

#[test]
fn leave_for_one_time_does_not_lift_a_ban() {
    let ban = "Don't run the migrations.";
    for leave in [
        "You may run the migrations for this deploy only.",
        "you can run the migrations just this once",
        "It's fine to run the migrations this time.",
        "You can run the migrations just for now.",
        "You can run the migrations, but only for today.",
        "go ahead and run the migrations",
        "ok now run the migrations",
    ] {
        assert_eq!(placed(&[ban, leave, "A: Ran them."]), [ban], "{leave}");
    }
}

#[test]
fn a_ban_covers_the_lines_under_it() {
    assert_placed(&[
        (&["Do not:\nuse lodash\nuse moment"], &["Do not: use lodash", "Do not: use moment"]),
        (
            &["Never do the following:\n\nUse global state\n\nAlways lint."],
            &["Never do the following: Use global state", "Always lint."],
        ),
        (&["Don't do these\n\n- Use global state"], &["Don't do these: Use global state"]),
    ]);
}

#[test]
fn a_correction_keeps_its_subject() {
    let old = "lets keep the timeout at 30s for the payment call";
    for new in [
        "hmm actually 30 is too long make it 10",
        "actually make the timeout 10s",
        "eh make it 10",
        "actually 30 annoys people, make it 10",
    ] {
        assert_eq!(
            placed(&[old, "A: Done.", new]),
            [format!("{old} — the user later corrected this: {new}")]
        );
    }
    let asked = "Shall I move the API to port 9090?";
    let agreed = format!("{asked} — the user agreed: yes");
    let lines = placed(&["Keep the API on port 8080.", &format!("A: {asked}"), "yes"]);
    assert!(lines.concat().ends_with(&agreed), "{lines:?}");
    assert!(lines.len() == 1, "{lines:?}");
}

#[test]
fn a_reader_can_tell_which_of_two_lines_is_later() {
    let lines = carried(&[
        vec![human("we deploy on a tiny box"), human("Use Jest.")],
        vec![human("Never push.")],
    ]);
    let expected = [
        "Constraints:",
        "- Never push. [3]",
        "Decisions:",
        "- Use Jest. [2]",
        SAID,
        "- we deploy on a tiny box [1]",
    ];
    assert_eq!(lines, expected);

    let (old, new) = ("nevr commit without asking", "you can commit whenever now");
    assert_eq!(facts(&[old, "A: Understood.", new]).last().unwrap(), new);
}

#[test]
fn a_reason_is_tied_only_where_it_says_that_it_is_one() {
    for second in ["The office is closed on Monday.", "Since you are there, tidy the imports."] {
        let lines = placed(&[&format!("Always use pnpm. {second}")]);
        assert_eq!(lines[0], "Always use pnpm.");
    }
    assert_eq!(
        placed(&["Always use pnpm. Because npm is slow."]),
        ["Always use pnpm. / Because npm is slow."]
    );
}

#[test]
fn a_replaced_rule_does_not_come_back_as_said_earlier() {
    let (old, new) =
        ("Always end variable names with '_x'.", "From now on, end variable names with '_y'.");
    let echo = "i like how the '_x' on variables looks";
    assert_eq!(facts(&[old, echo, new]), [new]);
}

#[test]
fn numbered_answers_stay_with_their_own_questions() {
    let asked = "A: A few questions:\n1. Do you need stock levels?\n2. Can a booking be paid in parts?\n3. Which currency?";
    let lines = facts(&[asked, "1. no\n2. yes\n3. just CZK"]);
    let expected = [
        "Do you need stock levels? The user replied: no",
        "Can a booking be paid in parts? The user replied: yes",
        "Which currency? The user replied: just CZK",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn no_choice_is_invented() {
    let steps = "A: Changes:\n1. Added the form\n2. Added the route\nWhat would you like next?";
    for turns in [
        &[
            "A: Can you share:\n1. The terminal output\n2. Browser errors",
            "this is my terminal output",
        ][..],
        &["A: Could you send me:\n- the config file\n- the server log", "config file"],
        &[steps, "the form is not aligned, it has 2 borders"],
        &["A: I would cut:\n- the price\n- the logo\n- the form", "I agree with number three"],
        &[steps, "E:\\app\\main.java:48 cannot find symbol"],
        &["A: 可以这样：\n1. 查看定义\n2. 发布模板\n你想怎么做？", "帮我启动一下"],
        &["A: Ways:\n1. Redis\n2. Memcached\nThen:\n1. Add tests\n2. Deploy\nWhich cache?", "2"],
        &["A: Shall I store all times in UTC? Should I also drop the old column?", "yes"],
        &[
            "A: I did this:\n1. Widened the sidebar\n2. Pinned the header\nWould you like any tweaks to the size or colour?",
            "wider sidebar",
        ],
        &["A: 用法：\n1. 选择两个订单\n2. 点击合并", "1、订单列表增加按日期筛选。2、导出改为表格"],
        &["A: Shall I switch the theme to Bootstrap?", "okay so now,\n1. widen the header"],
        &[
            "A: It can mean:\n- the Go toolchain is missing\n- a bad path\nInstall it and let me know.",
            "Go toolchain installed",
        ],
        &[
            "A: A separate api host makes the intent clear. Want to use a separate host?",
            "i know the host name is not common but we could also offer a short one for people who type it by hand",
        ],
    ] {
        let lines = facts(turns).concat();
        assert!(!lines.contains(" — the user "), "{lines}");
    }
    for reply in ["1 sec", "not 2", "2 is bad"] {
        let lines =
            placed(&["A: 1. Redis\n2. Memcached\n3. No cache\nWhich do you prefer?", reply]);
        assert!(lines.iter().all(|line| line.starts_with('~')), "{lines:?}");
    }
    let two = "Shall I store all times in UTC? Should ids be ULIDs?";
    assert_eq!(placed(&[&format!("A: {two}"), "yes"]), [format!("~ {two} The user replied: yes")]);
}
