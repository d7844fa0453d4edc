//! `carryover reconcile`, in every format.

mod formats;
mod spreadsheets;

use rig::Kind;
use serde_json::{Value, json};

use self::formats::*;
use super::office::{Office, cut_off, key, leg, rows, with};

super::on_both_databases!(planted_gaps_are_found_exactly_in_every_format);

const fn model(in_ledger: &'static str, in_api: &'static str, in_console: &'static str) -> Model {
    Model { in_ledger, in_api, in_console }
}

const OPENAI: [Model; 2] =
    [model("gpt-5", "gpt-5-2025-08-07", ""), model("gpt-5-mini", "gpt-5-mini-2025-08-07", "")];
const ANTHROPIC: [Model; 2] = [
    model("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", "Claude Haiku 3.5"),
    model("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", "Claude Sonnet 4.5"),
];
const FORMATS: [(&str, [Model; 2], Writer, &[&str]); 13] = [
    ("openai usage buckets", OPENAI, |rows| bare(&openai_usage_json(rows)), &["tokens"]),
    ("openai cost buckets", OPENAI, |rows| bare(&openai_cost_json(rows)), &["cost"]),
    (
        "anthropic analytics usage",
        ANTHROPIC,
        |rows| ranked(&anthropic_usage_json(rows), "usage"),
        &["tokens"],
    ),
    (
        "anthropic analytics cost",
        ANTHROPIC,
        |rows| ranked(&anthropic_cost_json(rows), "cost"),
        &["cost"],
    ),
    ("openai usage json", OPENAI, openai_usage_json, &["tokens"]),
    ("openai usage csv", OPENAI, openai_usage_csv, &["tokens"]),
    ("openai cost json", OPENAI, openai_cost_json, &["cost"]),
    ("openai cost csv", OPENAI, openai_cost_csv, &["cost"]),
    ("anthropic usage json", ANTHROPIC, anthropic_usage_json, &["tokens"]),
    ("anthropic usage csv", ANTHROPIC, anthropic_usage_csv, &["tokens"]),
    ("anthropic cost json", ANTHROPIC, anthropic_cost_json, &["cost"]),
    ("anthropic cost csv", ANTHROPIC, anthropic_cost_csv, &["cost"]),
    ("reseller csv", ANTHROPIC, reseller_csv, &["tokens", "cost"]),
];

/// Our usage on five days, and another key's on two. OpenAI bills no cache writes.
fn month(models: [Model; 2]) -> Vec<Row> {
    let row = |day: u64, model, owner| {
        let (more, writes) = (day as i64 * 1013, i64::from(models == ANTHROPIC));
        Row {
            day,
            model,
            owner,
            counts: [
                1_200_000 + more,
                90_001 + more,
                writes * 30_007,
                writes * 20_011,
                7003 + more,
            ],
        }
    };
    let ours =
        [1, 3, 9, 17, 30].into_iter().flat_map(|day| models.map(|model| row(day, model, "ours")));
    ours.chain([3, 4].map(|day| row(day, models[0], "theirs"))).collect()
}

/// Each of our rows is two legs. The month is closed before the last of them come, and on the 17th
/// each provider has a leg of unknown cost.
async fn books(kind: Kind) -> Office {
    let (office, mut legs) = (Office::new(kind, "").await, Vec::new());
    office.set_clock("2025-12-03T00:00:00Z");
    for (models, account) in [(OPENAI, "api.openai.com"), (ANTHROPIC, "api.anthropic.com")] {
        let on = |day, model: Model| json!({ "model": model.in_ledger, "provider_account": account, "started_at": start(day) });
        legs.push(with(on(17, models[1]), cut_off()));
        for row in month(models).iter().filter(|row| row.owner == "ours") {
            for [input, read, short, long, output] in
                [row.counts.map(|count| count / 3), row.counts.map(|count| count - count / 3)]
            {
                let usage = json!({ "input_tokens": input, "cache_read_tokens": read, "cache_write_tokens": short + long, "cache_write_1h_tokens": long, "output_tokens": output });
                legs.push(with(on(row.day, row.model), json!({ "usage": usage })));
            }
        }
    }
    let legs = legs.into_iter().zip(0..).map(|(changes, number)| leg(number, changes));
    let (late, timely): (Vec<_>, Vec<_>) =
        legs.partition(|leg| leg["started_at"] == json!(start(30)));
    office.post(timely).await;
    office.ok("ledger close 2025-11 --accept-waiting");
    office.post(late).await;
    office.file("map.toml", MAP);
    office
}

impl Office {
    /// Writes the files, and returns the command that reconciles our project's part of them.
    fn reconciling(&self, files: &[String]) -> String {
        let names: Vec<_> = (0..files.len()).map(|index| format!("file{index}")).collect();
        names.iter().zip(files).for_each(|(name, content)| self.file(name, content));
        let mapped = if files[0].contains("Product") {
            "--map map.toml --account api.anthropic.com"
        } else {
            ""
        };
        format!("reconcile --project proj_ours {mapped} {}", names.join(" "))
    }

    /// The exit code, and what was found with only the gaps left in `data`.
    fn gaps(&self, command: &str) -> (i32, Value) {
        let said = self.run(&format!("{command} --format json"));
        let mut found: Value =
            serde_json::from_str(&said.out).unwrap_or_else(|_| panic!("{}", said.error));
        found["data"].as_array_mut().unwrap().retain(|line| line["status"] != "match");
        (said.code, found)
    }
}

fn planted(models: [Model; 2]) -> Vec<Row> {
    let mut rows = month(models);
    rows[2].counts[4] -= 2000;
    rows[4].counts[1] = 0;
    rows[7].counts[0] += 10_000;
    rows.push(Row { day: 20, counts: [0, 0, 0, 0, 4000], ..rows[0] });
    rows
}

async fn planted_gaps_are_found_exactly_in_every_format(kind: Kind) {
    let office = books(kind).await;
    let journal = office.ok("export journal --from 2025-01-01");
    for (name, models, write, measures) in FORMATS {
        let (code, clean) = office.gaps(&office.reconciling(&write(&month(models))));
        let notes = clean["notes"].as_array().unwrap().len();
        assert_eq!(
            (code, &clean["data"], notes),
            (0, &json!([]), name.contains("analytics").into()),
            "{name}"
        );
        assert_eq!(
            clean["summaries"][0]["matches"],
            if models == OPENAI { 30 } else { 50 },
            "{name}"
        );

        let files = write(&planted(models));
        let (code, found) = office.gaps(&office.reconciling(&files));
        let gaps = [
            ("03", models[0], "output differs"),
            ("09", models[0], "cache_read missing_at_provider"),
            ("17", models[1], "input differs"),
            ("20", models[0], "output missing_in_ledger"),
        ];
        let expected = measures.iter().flat_map(|measure| {
            gaps.map(|(day, _, what)| format!("{measure} 2025-11-{day} {what}"))
        });
        assert_eq!(
            (code, rows(&found["data"], "measure day token_type status")),
            (3, expected.collect()),
            "{name}"
        );
        assert_eq!(
            rows(&found["data"], "model")[..3],
            gaps.map(|(_, model, _)| model.in_ledger)[..3],
            "{name}"
        );
        let differences = if measures[0] == "tokens" {
            ["-2000", "-99118", "10000", "4000"]
        } else {
            ["-0.03", "-0.03", "0.03", "0.06"]
        };
        let to_the_cent =
            |text: &String| text.parse::<contracts::Amount>().unwrap().round(2).to_string();
        assert_eq!(
            rows(&found["data"], "difference")[..4].iter().map(to_the_cent).collect::<Vec<_>>(),
            differences,
            "{name}"
        );
        let unknown = key(&leg(if models == OPENAI { 0 } else { 21 }, json!({})));
        assert_eq!(rows(&found["unknown_legs"], "dedupe_key"), [unknown.to_string()], "{name}");
        assert_eq!(
            found["data"][2]["explanation"], "1 unknown leg of up to 0.135 USD could explain it",
            "{name}"
        );
        // A note names the files.
        let (again, twice) = office.gaps(&office.reconciling(&[&files[..], &files].concat()));
        assert_eq!(
            (again, with(twice, json!({ "notes": found["notes"] }))),
            (code, found),
            "{name}, twice"
        );
    }
    assert_eq!(office.ok("export journal --from 2025-01-01"), journal);
}

#[tokio::test]
async fn the_tolerance_is_on_all_gaps_together() {
    let office = books(Kind::Embedded).await;
    // They come to 0.1497354 USD, of 41.14.
    let command = office.reconciling(&anthropic_cost_json(&planted(ANTHROPIC)));
    for (tolerance, code) in [("0.149", 3), ("0.15", 0), ("0.3%", 3), ("0.4%", 0)] {
        assert_eq!(
            office.run(&format!("{command} --tolerance {tolerance}")).code,
            code,
            "{tolerance}"
        );
    }
    office.refuses(&format!("{command} --tolerance much"), "tolerance: write USD");

    // Tokens on a day with no leg are worth what the model cost on other days.
    let mut billed = month(ANTHROPIC);
    billed.push(Row { day: 20, counts: [1000, 0, 0, 0, 0], ..billed[0] });
    let command = office.reconciling(&anthropic_usage_csv(&billed)) + " --tolerance 0.003";
    assert!(office.ok(&command).contains("Gaps: 1, worth 0.003 USD, within"));
    billed.push(Row { model: OPENAI[0], ..billed[0] });
    let said = office.run(&(office.reconciling(&anthropic_usage_csv(&billed)) + " --tolerance 99"));
    assert!(said.code == 3, "{}", said.out);
    assert!(said.out.contains("has no price for"), "{}", said.out);
}

#[tokio::test]
async fn several_providers_and_coarse_reports_are_compared_as_far_as_they_go() {
    let office = books(Kind::Embedded).await;
    let files = [
        openai_usage_csv(&month(OPENAI)),
        anthropic_cost_json(&month(ANTHROPIC)),
        openai_cost_json(&month(OPENAI)),
    ];
    let summaries = &office.json(&office.reconciling(&files.concat()))["summaries"];
    assert_eq!(
        rows(summaries, "provider measure matches"),
        ["anthropic cost 50", "openai tokens 30", "openai cost 30"]
    );

    let by_day = openai_cost_json(&planted(OPENAI))
        .into_iter()
        .map(|page| page.replace("line_item", "unread"));
    let (_, found) = office.gaps(&office.reconciling(&by_day.collect::<Vec<_>>()));
    assert_eq!(
        rows(&found["data"], "day model token_type"),
        ["03", "09", "17", "20"].map(|day| format!("2025-11-{day} null all"))
    );

    let without_the_30th: Vec<_> =
        month(ANTHROPIC).into_iter().filter(|row| row.day < 30).collect();
    let command = office.reconciling(&anthropic_usage_csv(&without_the_30th));
    assert!(office.ok(&command).contains("USD on other days of that month"));
    assert_eq!(office.gaps(&format!("{command} --month 2025-11")).1["summaries"][0]["gaps"], 10);
    office.ok(&command.replace("--project proj_ours", "--key key_ours"));
    let everyones = office.run(&command.replace(" --project proj_ours", ""));
    assert!(
        everyones.out.contains("has 2 keys. If some are not the extractor's"),
        "{}",
        everyones.out
    );
}

#[tokio::test]
async fn days_that_were_not_compared_are_named() {
    let office = books(Kind::Embedded).await;
    let pages = openai_usage_json(&month(OPENAI));
    let said = office.run(&format!("{} --month 2025-11", office.reconciling(&pages[1..])));
    assert!(said.out.contains("begins on 2025-11-08. Is its first page missing?"), "{}", said.out);

    let early: Vec<_> = month(ANTHROPIC).into_iter().filter(|row| row.day < 30).collect();
    let command = office.reconciling(&anthropic_usage_csv(&early));
    let note = "USD on other days of that month";
    assert!(office.ok(&format!("{command} --from 2025-11-01")).contains(note));
    assert!(office.run(&format!("{command} --format csv")).error.contains(note));
    assert!(!office.ok(&format!("{command} --from 2025-11-03 --to 2025-11-17")).contains(note));
}

#[tokio::test]
async fn a_page_with_only_the_default_workspace_is_part_of_a_grouped_report() {
    let office = books(Kind::Embedded).await;
    let mut billed = month(ANTHROPIC);
    billed.push(Row { day: 20, owner: "default", ..billed[0] });
    billed.retain(|row| row.day != 17);
    let pages: Vec<_> = anthropic_usage_json(&billed)
        .iter()
        .map(|page| page.replace("\"proj_default\"", "null"))
        .collect();
    let (_, found) = office.gaps(&office.reconciling(&pages));
    assert_eq!(rows(&found["data"], "day status"), ["2025-11-17 missing_at_provider"; 10]);
}

#[tokio::test]
async fn files_that_cannot_be_compared_are_refused_with_the_cause() {
    let office = books(Kind::Embedded).await;
    let (pages, csv) = (openai_usage_json(&month(OPENAI)), openai_usage_csv(&month(OPENAI)));
    let costs = openai_cost_json(&month(OPENAI));
    let analytics = ranked(&anthropic_usage_json(&month(ANTHROPIC)), "usage");
    for (files, expected) in [
        (
            pages[..2].to_vec(),
            "file1: a page has has_more = true, and the next, from 2025-11-15, is",
        ),
        (
            vec![pages[0].clone(), pages[2].clone()],
            "file0: a page has has_more = true, and the next, from 2025-11-08, is",
        ),
        (
            [pages.clone(), openai_cost_json(&[])].concat(),
            "file3: it has no result from 2025-11-01 on, and file0 has",
        ),
        (
            anthropic_usage_json(&month(ANTHROPIC))
                .iter()
                .map(|page| page.replace("workspace_id", "unread"))
                .collect(),
            "file0: it is not broken down by project",
        ),
        (
            [&pages[..], &csv].concat(),
            "file0 and file3 both have the tokens of 2025-11-01, in different formats",
        ),
        (
            [csv.clone(), openai_usage_csv(&planted(OPENAI))].concat(),
            "2025-11-03, with different figures",
        ),
        (
            vec![csv[0].replace("proj_ours", "proj_x")],
            "no row is of proj_ours; it has proj_theirs, proj_x",
        ),
        (vec![csv[0].replace("project_id", "unread")], "it is not broken down by project"),
        (vec![csv[0].replace("output_tokens", "out")], "its header has no column output_tokens"),
        (vec![costs[2].replace("usd", "eur")], "bucket 3: amount_currency: \"eur\" is not USD"),
        (vec![pages[2][..200].into()], "it is not a provider's usage or cost report in JSON: EOF"),
        (
            vec![r#"{"error": {"message": "Invalid key"}}"#.into()],
            "the provider's error, not a report: Invalid key",
        ),
        (
            analytics[..2].to_vec(),
            "file0, file1: every page for 2025-11-01 to 2025-11-30 has has_more = true",
        ),
        (
            [
                analytics.clone(),
                vec![analytics[0].replace("2025-11", "2025-09").replace("2025-12", "2025-10")],
            ]
            .concat(),
            "every page for 2025-09-01 to 2025-09-30 has has_more = true",
        ),
        (
            vec![analytics.concat().replace(r#""context_window""#, r#""rbac_group_id""#)],
            "it is grouped by rbac_group_id",
        ),
        (
            [
                analytics.clone(),
                analytics.iter().map(|page| page.replace("context_window", "speed")).collect(),
            ]
            .concat(),
            "in another grouping; give one of them",
        ),
        (
            vec![analytics.concat().replace(r#""ending_at":"2025-11"#, r#""ending_at":"2025-12"#)],
            "fetch it with time_bucket_width=1d",
        ),
        (
            vec![csv[0].clone(), openai_empty_csv()],
            "file1: it has no result from 2025-11-01 on, and file0 has",
        ),
        (vec![r#"{"data": [{"start_time": 1762000000}]}"#.into()], "bucket 1 has no `results`"),
        (
            vec![json!([{ "start_time": start(1).timestamp(), "results": [{ "amount": { "value": null, "currency": "usd" }, "project_id": "proj_ours" }] }]).to_string()],
            "amount_value: \"null\" is no figure",
        ),
        (vec!["a,b\n1,2\n".into()], "name its columns with --map"),
        (vec!["PK\u{3}\u{4}".into()], "it is a workbook"),
        (vec![String::new()], "file0: it is empty"),
    ] {
        office.refuses(&office.reconciling(&files), expected);
    }
    let command = office.reconciling(&csv);
    office.refuses(&format!("{command} --month 2025-10"), "is for 2025-11-01 to 2025-11-30");
    office.refuses(&format!("{command} --account typo"), "no leg is on typo");
    office.file("map.toml", "[columns]\ndate = 'x'");
    office.refuses(&format!("{command} --map map.toml"), "map.toml: columns.date: unknown variant");
    office.file("map.toml", "columns = { day = 'a', cost = 'b', output = 'c' }");
    office.refuses(&format!("{command} --map map.toml"), "both `input` and `output`");
}

#[tokio::test]
async fn an_export_of_an_empty_period_says_that_the_provider_has_nothing() {
    let office = books(Kind::Embedded).await;
    let (code, found) =
        office.gaps(&(office.reconciling(&[openai_empty_csv()]) + " --account api.openai.com"));
    assert_eq!((code, rows(&found["data"], "status")), (3, vec!["missing_at_provider".into(); 20]));
}

#[tokio::test]
async fn a_table_opens_with_the_gaps_and_has_matches_only_on_request() {
    let office = books(Kind::Embedded).await;
    let command = office.reconciling(&anthropic_usage_csv(&planted(ANTHROPIC)));
    for (option, has_matches) in [("", false), (" --matches", true)] {
        let table = office.run(&format!("{command}{option}")).out;
        assert_eq!(
            (table.starts_with("Gaps\n"), table.contains("\nMatches\n")),
            (true, has_matches),
            "{table}"
        );
    }
}
