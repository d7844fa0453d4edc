use super::*;

#[test]
fn a_correction_replaces_what_it_corrects() {
    let mut wrong = Vec::new();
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
        // A new number stays with the old line where only that says what the number is for.
        let tied = format!("{old} — the user later corrected this: {new}");
        let lines = [&[old][..], &[old, new]].map(facts);
        let is_right = lines[0] == [old]
            && (lines[1] == [new] || new.contains(char::is_numeric) && lines[1] == [tied]);
        let read_back = play(&[vec![human(old)], vec![human(new)]], true);
        wrong.extend(
            (!is_right || read_back[1..] != [format!("- {}", lines[1][0])]).then_some(lines),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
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
        &["Never touch billing.", "A: Want me to update the changelog?", "Never mind."],
        &["Never touch billing.", "A: The build failed with a warning.", "Ignore that."],
        &["Never force push.", "You can force push to my scratch branch."],
        &["Never run migrations.", "You can run migrations locally now."],
        &[
            "Always use tabs.",
            "A: Should we always use spaces — the user agreed: always use spaces?",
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
        assert_eq!(facts(&[old, new]), [old, new]);
    }
}

#[test]
fn two_rules_about_one_thing_both_stand() {
    let lines = carried(&[vec![human("Never change the tests."), human("Always run the tests.")]]);
    assert_eq!(lines[1..], ["- Never change the tests.", "- Always run the tests."]);
}
