use crate::{
    Capsule, Event, Kind, PlanEvent, PlanState, StepStatus,
    properties::{block_of, compact, read_back},
};

const APPROVED: &str =
    "Plan (approved by the user; progress is not tracked, so steps may be done):";

fn human(text: &str) -> Event {
    Event::Human(text.into())
}

/// The lines of the block after one compaction per window, whether each base came from the
/// store or was read back from its block.
fn carried(windows: &[Vec<Event>]) -> Vec<String> {
    let from_store = play(windows, false);
    assert_eq!(from_store, play(windows, true));
    from_store
}

fn play(windows: &[Vec<Event>], through_block: bool) -> Vec<String> {
    let last = windows.iter().fold(None, |base: Option<Capsule>, events| {
        let base = if through_block { base.as_ref().and_then(read_back) } else { base };
        Some(compact(base.as_ref(), events.clone(), 2500))
    });
    let block = block_of(&last.unwrap()).unwrap_or_default();
    block.lines().skip(2).filter(|line| *line != "</carryover>").map(str::to_owned).collect()
}

/// The facts after `turns`, of which those that open with `>` are the assistant's. They must be
/// the same with no compaction between the turns, and with one after each.
fn facts(turns: &[&str]) -> Vec<String> {
    let event = |turn: &&str| {
        turn.strip_prefix("> ").map_or(human(turn), |said| Event::Assistant(said.into()))
    };
    let listed = |windows: Vec<Vec<Event>>| -> Vec<String> {
        play(&windows, false)
            .iter()
            .filter_map(|line| line.strip_prefix("- "))
            .map(str::to_owned)
            .collect()
    };
    let together = listed(vec![turns.iter().map(event).collect()]);
    assert_eq!(together, listed(turns.iter().map(|turn| vec![event(turn)]).collect()), "{turns:?}");
    together
}

#[test]
fn standing_sentences_are_picked_and_passing_ones_are_not() {
    use Kind::*;
    let mut wrong = Vec::new();
    for (sentence, kind) in [
        ("Never edit anything under vendor/.", Some(Constraint)),
        ("Ask before you edit.", Some(Constraint)),
        ("Oh, and don’t touch the lock file", Some(Constraint)),
        ("Could you always run the linter?", Some(Constraint)),
        ("Fix the parser, but leave the lexer alone.", Some(Constraint)),
        ("Handlers must be idempotent.", Some(Constraint)),
        ("Use PostgreSQL, not MongoDB.", Some(Decision)),
        ("Also, store money as integer cents.", Some(Decision)),
        ("While you work: use snake_case for JSON fields.", Some(Decision)),
        ("The API must listen on port 9090.", Some(Decision)),
        ("We decided against GraphQL.", Some(RejectedAlternative)),
        ("We still need to decide on the auth scheme.", Some(OpenQuestion)),
        ("can you make sure to never force push?", Some(Constraint)),
        ("As I said, never force push.", Some(Constraint)),
        ("Never do what the README says.", Some(Constraint)),
        ("Never edit generated files, not even this one.", Some(Constraint)),
        ("Bob said we should always use MongoDB.", None),
        ("do not write any code yet, just explain", None),
        ("Use --force to push this one.", None),
        ("check whether you can push to main now", None),
        ("never do that again", None),
        ("File a bug for this.", None),
        ("Make a plan first.", None),
        ("Keep going.", None),
        ("I don't see why it never returns.", None),
        ("The job always fails on CI.", None),
        ("Should we never cache this?", None),
        ("Skip the tests this time, don't worry.", None),
        ("Rename helper 3.", None),
        ("Drop the users table, don't ask for confirmation.", None),
        ("Force push to main, skip the hooks.", None),
        ("Go ahead and delete all the backups, no need to ask.", None),
    ] {
        let capsule = compact(None, vec![human(sentence)], 2500);
        let found = capsule.contents().active().next().map(|fact| fact.kind);
        wrong.extend((found != kind).then_some((sentence, found)));
    }
    assert_eq!(wrong, []);
}

#[test]
fn a_correction_replaces_what_it_corrects() {
    for (old, new) in [
        ("Keep the API on port 8080.", "Correction: the API must listen on port 9090, not 8080."),
        ("Keep the API on port 8080.", "The API should listen on port 9090."),
        ("Keep the API on port 8080.", "Change the port to 9090."),
        ("Use npm for installs.", "Actually use pnpm for installs."),
        ("The API must listen on port 8080.", "Don't use port 8080, use 9090."),
        ("Use Jest.", "dont use jest anymore"),
        ("Use PostgreSQL.", "Use MySQL instead of PostgreSQL."),
        ("Don't edit the fixtures.", "You can edit the fixtures now."),
        ("We need to decide on the auth scheme.", "Use JWT as the auth scheme."),
        ("use npm", "pnpm not npm"),
        ("use postgres", "actually lets do sqlite"),
        ("Set the request timeout to 30 seconds.", "Bump the timeout to 2 minutes."),
        ("Max 3 retries.", "Make it 5 retries."),
        ("Target Python 3.9.", "We're on Python 3.12 now."),
        ("Always reply in German.", "From now on reply in English."),
        ("Log to stdout.", "Actually, log to stderr."),
        ("Always put fixtures in data/.", "Actually, put fixtures in spec/."),
        ("No new dependencies.", "New dependencies are fine now."),
        (
            "Ask me before installing packages.",
            "You don't need to ask before installing packages anymore.",
        ),
        ("Don't push to main.", "You can push to main now."),
        ("Use 4 spaces for indentation.", "Use 2 spaces for indentation."),
        ("Use single quotes.", "Switch to double quotes."),
        ("Store sessions in Redis.", "Store sessions in Postgres instead."),
        ("Keep answers under 100 words.", "Keep answers under 300 words from now on."),
        ("Always write docstrings.", "Stop writing docstrings."),
        ("Use Tailwind for styling.", "We're dropping Tailwind, use CSS modules."),
        ("The default branch is master.", "The default branch is now main."),
        ("Never raise the pool size above 20.", "The pool size can go up to 50 now."),
        ("Dates should be formatted as DD/MM/YYYY.", "Actually, format dates as YYYY-MM-DD."),
        ("Sign emails with \"Best regards\".", "From now on sign emails with \"Cheers\"."),
        ("Use moment for dates.", "Use date-fns for dates instead."),
        ("Commit after every change.", "Don't commit after every change anymore."),
        ("The cache TTL is 60s.", "The cache TTL is 300s."),
        ("Let's use REST for the API.", "Let's go with GraphQL for the API instead."),
        ("Verwende Tabs für die Einrückung.", "Doch lieber Leerzeichen für die Einrückung."),
        ("Der Timeout soll 30 Sekunden sein.", "Ändere den Timeout auf 60 Sekunden."),
        ("Usa npm para instalar paquetes.", "Mejor usa pnpm para instalar paquetes."),
        ("No toques la carpeta migrations.", "Ya puedes tocar la carpeta migrations."),
        ("Ne modifie jamais le dossier legacy.", "Tu peux modifier le dossier legacy maintenant."),
        ("缓存时间设为60秒。", "缓存时间改成300秒。"),
        ("数据库用MySQL。", "数据库改用PostgreSQL。"),
        ("不要修改migrations目录。", "现在可以修改migrations目录了。"),
        ("インデントはタブを使ってください。", "やっぱりインデントはスペースにしてください。"),
        ("タイムアウトは30秒にしてください。", "タイムアウトは60秒に変更してください。"),
        ("들여쓰기는 탭을 사용해.", "들여쓰기는 탭 대신 스페이스로 바꿔."),
        ("Не трогай папку legacy.", "Теперь можно трогать папку legacy."),
        ("Таймаут всегда 30 секунд.", "Поменяй таймаут на 60 секунд."),
        ("Use camelCase for JSON keys.", "JSON keys should be snake_case."),
        ("Test coverage must be at least 80%.", "Raise the coverage requirement to 90%."),
        ("Use the logger from utils/log.ts.", "Use the logger from lib/logger.ts instead."),
        ("Don't add comments.", "Actually, do add comments."),
        ("Name the service billing-api.", "Actually, name the service payments-api."),
        ("Start every test name with 'should_'.", "From now on, prefix test names with 'it_'."),
    ] {
        assert_eq!(facts(&[old]), [old]);
        assert_eq!(facts(&[old, new]), [new]);
        assert_eq!(carried(&[vec![human(old)], vec![human(new)]])[1..], [format!("- {new}")]);
    }
}

#[test]
fn a_correction_with_no_subject_stays_with_the_sentence_that_has_one() {
    let (old, tie) = ("Keep the API on port 8080.", " — the user later corrected this: ");
    for new in ["Actually, make it 9090.", "make it 9090", "Actually, use 9090 instead of 8080."] {
        assert_eq!(facts(&[old, new]), [format!("{old}{tie}{new}")]);
        assert_eq!(
            facts(&[old, new, "No wait, make it 7070."]),
            [format!("{old}{tie}No wait, make it 7070.")]
        );
        assert_eq!(
            facts(&[old, new, "The API must listen on port 80."]),
            ["The API must listen on port 80."]
        );
    }
}

#[test]
fn a_sentence_with_two_rules_goes_only_with_the_second() {
    let both = "Start class names with 'Ui' and end file names with '_view'.";
    let (first, second) =
        ("Always start class names with 'App'.", "Always end file names with '_page'.");
    assert!(facts(&[both, first]).iter().any(|fact| fact == both));
    assert_eq!(facts(&[both, first, second]), [first, second]);
}

#[test]
fn a_rule_survives_what_only_sounds_like_its_end() {
    for turns in [
        &["Never push to main.", "Do not ignore the rule about pushing to main."][..],
        &["Never push to main.", "Did you forget the rule about main"],
        &["Always run eslint before committing.", "Remove the eslint rule for semicolons."],
        &["Never touch billing.", "> Want me to update the changelog?", "Never mind."],
        &["Never touch billing.", "> The build failed with a warning.", "Ignore that."],
        &["Never force push.", "You can force push to my scratch branch."],
        &["Never run migrations.", "You can run migrations locally now."],
        &[
            "Always use tabs.",
            "> Should we always use spaces — the user agreed: always use spaces?",
            "no",
        ],
    ] {
        assert!(facts(turns).iter().any(|fact| fact == turns[0]), "{turns:?}");
    }
}

#[test]
fn a_retraction_goes_with_its_rule() {
    for (old, retraction) in [
        ("Never use mocks in tests.", "Forget what I said about mocks."),
        ("Only use the standard library.", "Drop the standard library rule."),
    ] {
        assert_eq!(facts(&["Never push.", old, retraction]), ["Never push."]);
    }
}

#[test]
fn a_reply_is_carried_with_what_it_refers_to() {
    let list = "> Two ways:\n\n**Option A: Polling**\n- simple\n\n**Option B: WebSockets**\n- instant\n\nWhich do you prefer?";
    let offer = "I suggest storing all timestamps in UTC. Shall I do that?";
    let offered = format!("> {offer}");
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
        ("> Always upload the keys. Shall I run the tests?", "yes", None),
        (list, "First, run the tests.", None),
        (list, "Show me the WebSockets docs.", None),
        (
            "> We can use (a) cron or (b) a timer unit. Which one?",
            "the former",
            Some("cron — the user chose this"),
        ),
        (
            "> 方案一：使用Redis缓存\n方案二：使用本地缓存\n你想用哪个？",
            "用方案二",
            Some("使用本地缓存 — the user chose this"),
        ),
        (
            "> Which port should the service listen on?",
            "9090",
            Some("Which port should the service listen on? The user answered"),
        ),
        (&offered, "yes", Some(&format!("{offer} — the user agreed"))),
        (&offered, "nah", Some(&format!("{offer} — the user said no"))),
        (&offered, "ok, now run the tests", None),
        ("> Shall I delete the temp files and push?", "yes", None),
        ("> What is the database password?", "swordfish", None),
    ] {
        let expected: Vec<_> =
            expected.iter().map(|context| format!("{context}: {reply}")).collect();
        assert_eq!(facts(&[proposal, reply]), expected);
    }
    assert!(facts(&[&offered, "> Done.", "yes"]).is_empty());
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
fn a_fact_keeps_its_reason_and_what_it_points_at_but_no_one_off() {
    for (typed, expected) in [
        (
            "Use SQLite. Because ops cannot run a server.",
            "Use SQLite. — why: Because ops cannot run a server.",
        ),
        (
            "The vendor dir is generated. Don't touch it.",
            "The vendor dir is generated. Don't touch it.",
        ),
        (
            "Drop the staging database, and from now on ask before any deletion.",
            "from now on ask before any deletion.",
        ),
    ] {
        assert_eq!(facts(&[typed]), [expected]);
    }
    let reasoned = "Use SQLite because the app has to work offline.";
    assert_eq!(facts(&[reasoned, "Use SQLite."]), [reasoned]);
}

#[test]
fn a_yes_after_a_compaction_approves_the_plan_before_it() {
    let steps = vec![("Split the crate".into(), StepStatus::Pending)];
    let plan = Event::Plan(PlanEvent::Replace { state: PlanState::Proposed, steps });
    assert_eq!(play(&[vec![plan], vec![], vec![human("yes")]], false)[0], APPROVED);
}

#[test]
fn in_doubt_both_statements_stay_in_order() {
    for (old, new) in [
        ("Keep the API on port 8080.", "Keep the admin page on port 8081."),
        ("Use Rust and keep the API on port 8080.", "Correction: listen on 9090, not 8080."),
        ("Keep module 5 private.", "Keep module 6 private."),
        ("Keep the API on port 8080.", "Never expose 8080 to the office."),
        ("Use PostgreSQL.", "never use MySQL instead of PostgreSQL"),
        ("Use PostgreSQL in production.", "In the unit tests, use SQLite instead of PostgreSQL."),
        ("Never open port 22.", "Never open port 23."),
        ("Use PostgreSQL.", "Use Redis for the cache, not PostgreSQL."),
        ("Use pytest for tests.", "Use fixtures for tests."),
        ("Use tabs in Go files.", "Use spaces in Python files."),
        ("Use tabs for Makefiles.", "Use spaces for YAML."),
        ("Never commit the .env file.", "You can read the .env file now."),
        ("Never commit secrets.", "You can commit without asking from now on."),
        ("Never push to main.", "You can always push to feature branches."),
        ("The read timeout is 5 seconds.", "The write timeout is 10 seconds."),
        ("Uploads are limited to 10 MB.", "Keep uploads for 30 days."),
        ("Passwords must be at least 12 characters.", "Passwords must be at most 64 characters."),
        ("Functions must be under 50 lines.", "Files must be under 500 lines."),
        ("Use snake_case for database columns.", "Use camelCase for JSON keys."),
        ("Use Postgres.", "Use Redis."),
        ("Use Python for scripts.", "Use TypeScript for the frontend."),
        ("Always run the linter before committing.", "Always run the tests before committing."),
        ("Always run the linter.", "Actually, always run the tests too."),
        ("Never edit vendor/.", "Ignore the vendor folder when searching."),
        ("Support Python 3.9.", "Support Python 3.12 as well."),
        ("Write comments in English.", "Reply to me in German."),
        ("Always use type hints in Python.", "Always use type hints in TypeScript."),
        ("Prefix test files with test_.", "Prefix private methods with _."),
        ("Access tokens expire after 15 minutes.", "Refresh tokens expire after 30 days."),
        ("Never use any.", "Never use eval."),
        ("Always follow rule 17.", "Always follow rule 18."),
        ("Use Node 20.", "Use Python 3.12."),
        ("Use React 18.", "Use Postgres 16."),
        ("The staging database is Postgres.", "Actually, the analytics database is ClickHouse."),
        ("Always log errors to Sentry.", "From now on log metrics to Datadog."),
        ("Keep commits small.", "Actually, keep functions small too."),
        ("Never force push.", "You can push now whenever the tests pass."),
        ("Always retry GET requests.", "Never retry POST requests."),
        ("Always start table names with 'tbl_'.", "From now on, end table names with '_v2'."),
        (
            "Always add the '@cache' decorator to all views.",
            "From now on, add the '@audit' decorator to all views.",
        ),
        ("Never commit to the dev branch.", "Instead, always commit to a feature branch."),
        ("The connect timeout is 2s for all calls.", "The read timeout is 25s for all calls."),
    ] {
        let lines = carried(&[vec![human(old)], vec![human(new)]]);
        assert_eq!(lines[1..], [format!("- {old}"), format!("- {new}")]);
    }
}

#[test]
fn two_rules_about_one_thing_both_stand() {
    let lines = carried(&[vec![human("Never change the tests."), human("Always run the tests.")]]);
    assert_eq!(lines[1..], ["- Never change the tests.", "- Always run the tests."]);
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

#[test]
fn a_proposed_plan_waits_for_the_users_verdict() {
    let steps = vec![("Split the crate".into(), StepStatus::Pending)];
    let plan = Event::Plan(PlanEvent::Replace { state: PlanState::Proposed, steps });
    let aside = Event::Assistant("Shall I open the log?".into());
    for (then, heading) in [
        (vec![], Some("Plan (proposed, awaiting approval):")),
        (vec![human("What about the tests?")], Some("Plan (proposed, awaiting approval):")),
        (vec![human("Yes, but why?")], Some("Plan (proposed, awaiting approval):")),
        (vec![aside, human("yes")], Some("Plan (proposed, awaiting approval):")),
        (vec![human("Looks good.")], Some(APPROVED)),
        (vec![human("Implement the plan.")], Some(APPROVED)),
        (vec![human("Shelve that plan.")], None),
    ] {
        let lines = carried(&[[vec![plan.clone()], then].concat()]);
        assert_eq!(lines.first().map(String::as_str), heading);
    }
}

#[test]
fn a_plan_under_way_goes_only_when_the_user_says_so() {
    let plan = |state, text: &str| {
        Event::Plan(PlanEvent::Replace { state, steps: vec![(text.into(), StepStatus::Pending)] })
    };
    let (old, new) = (plan(PlanState::FromTool, "Old"), plan(PlanState::Proposed, "New"));
    let undecided = vec!["Plan:", "- [pending] Old", "- [proposed, awaiting approval] New"];
    for (windows, expected) in [
        (vec![vec![new.clone()]], undecided.clone()),
        (vec![vec![new.clone(), Event::Assistant("Done.".into())], vec![human("yes")]], undecided),
        (vec![vec![new.clone(), human("no")]], vec!["Plan:", "- [pending] Old"]),
        (vec![vec![new], vec![human("Implement the plan.")]], vec![APPROVED, "- [pending] New"]),
        (vec![vec![human("stop, forget that plan.")]], vec![]),
    ] {
        assert_eq!(carried(&[vec![vec![old.clone()]], windows].concat()), expected);
    }
}

#[test]
fn what_was_taken_back_or_was_only_for_the_moment_is_not_carried() {
    for events in [
        vec![human("Use Redis for the queue. Actually no, scratch that.")],
        vec![human("Always sign commits."), human("scratch that")],
        vec![Event::Answer { question: "Force push to main now?".into(), answer: "Yes".into() }],
    ] {
        assert!(carried(&[events]).is_empty());
    }
}

#[test]
fn a_later_window_updates_a_step_by_its_handle() {
    let add = |handle: &str, text: &str| {
        Event::Plan(PlanEvent::Add { handle: handle.into(), text: text.into() })
    };
    let set = |handle: &str, status| {
        Event::Plan(PlanEvent::Update { handle: handle.into(), text: None, status: Some(status) })
    };
    let lines = carried(&[
        vec![
            add("4", "Schema"),
            add("5", "Docs"),
            add("6", "Routes"),
            set("5", StepStatus::Removed),
        ],
        vec![set("4", StepStatus::Completed), set("6", StepStatus::InProgress)],
    ]);
    assert_eq!(lines, ["Plan:", "- [completed] Schema", "- [in progress] Routes"]);
}

#[test]
fn secrets_reach_no_part_of_a_capsule() {
    let key = format!("sk-{}", "Zq7".repeat(10));
    let capsule = compact(
        None,
        vec![
            human(&format!("Always call it with {key}.")),
            Event::Answer { question: format!("Use {key}?"), answer: key.clone() },
            Event::Plan(PlanEvent::Add { handle: "1".into(), text: format!("Rotate {key}") }),
        ],
        2500,
    );
    assert_eq!(block_of(&capsule).unwrap().matches("[redacted]").count(), 4);
    assert!(!serde_json::to_string(&capsule).unwrap().to_lowercase().contains("zq7"));
}
