//! Reports, statements and exports.

use std::collections::HashMap;

use contracts::Amount;
use rig::Kind;
use serde_json::json;

use super::office::{Office, cut_off, leg, rows};

super::on_both_databases!(
    a_report_keeps_doubtful_and_wasted_spend_apart,
    a_statement_follows_the_plan_and_rounds_once,
    exports_add_up_to_the_report_and_keep_names_as_text,
);

const FORMULA: &str = "=HYPERLINK(\"x\",1)";

/// `acme` pays 12.5% on every leg, and `beta` the cost of winners. Each known leg costs 0.0045.
async fn november(kind: Kind) -> Office {
    let plans = "billing.markup_percent = '12.5'\n[[tenants]]\nid = 'beta'\nbilling = { markup_percent = '0', charges = 'winner_only' }\n[[tenants]]\nid = 'acme'\n";
    let office = Office::new(kind, plans).await;
    let legs = [
        json!({ "reported_cost": "0.005" }),
        json!({ "source": "local_estimator", "authority": "estimated", "principal": FORMULA }),
        json!({ "outcome": "failed", "failure": "provider_error", "route": "large", "model": FORMULA }),
        json!({ "outcome": "canceled", "failure": "stale", "role": "compaction_continuity_extractor" }),
        cut_off(),
        json!({ "tenant": "beta", "started_at": "2025-11-01T00:00:00Z" }),
        json!({ "tenant": "beta", "outcome": "failed", "failure": "invalid_answer" }),
        json!({ "started_at": "2025-11-01T00:59:59+01:00" }),
    ];
    office.post(legs.into_iter().zip(1..).map(|(changes, number)| leg(number, changes))).await;
    office.admit(&leg(9, json!({ "tenant": "beta" }))).await;
    office
}

async fn a_report_keeps_doubtful_and_wasted_spend_apart(kind: Kind) {
    let office = november(kind).await;
    let figures = "tenant legs cost estimated_cost unknown_legs unknown_reserved open_legs failed_cost invalid_cost stale_cost reported_cost charged";
    let report = office.json("report --month 2025-11");
    assert_eq!(
        rows(&report["data"], figures),
        [
            "acme 5 0.0135 0.0045 1 0.135 0 0.0045 0 0.0045 0.005 0.02025",
            "beta 2 0.009 0 0 0 1 0 0.0045 0 0 0.0045"
        ]
    );
    for (by, expected) in [
        ("principal", &["=HYPERLINK(\"x\",1) 1", "ana 6"][..]),
        ("model", &["=HYPERLINK(\"x\",1) 1", "m 6"]),
        ("route", &["large 1", "small 6"]),
        ("role", &["compaction_continuity_extractor 1", "compaction_summarizer 6"]),
        ("outcome", &["canceled 1", "failed 3", "open 0", "winner 3"]),
        ("month", &["2025-11 7"]),
        ("day", &["2025-11-01 1", "2025-11-10 6", "2025-11-30 0"]),
    ] {
        let grouped = office.json(&format!("report --month 2025-11 --by {by}"));
        assert_eq!(rows(&grouped["data"], &format!("{by} legs")), expected);
        assert_eq!(grouped["total"], report["total"]);
    }
    let across = office.json("report --from 2025-10-31 --to 2025-11-01 --by day,tenant");
    assert_eq!(rows(&across["data"], "day tenant"), ["2025-10-31 acme", "2025-11-01 beta"]);
    assert_eq!(
        office.json("report --month 2025-11 --tenant acme --principal ana")["total"]["legs"],
        4
    );
    office.refuses("report --by colour", "write one or more of tenant");
    office.refuses("report --from 2025-11-31", "--from");
    office.refuses("report --from 2025-11-02 --to 2025-11-01", "from: it is after");
}

async fn a_statement_follows_the_plan_and_rounds_once(kind: Kind) {
    let office = november(kind).await;
    let statements = &office.json("statement --month 2025-11")["data"];
    // Rounding each of acme's three lines would give 0.03.
    assert_eq!(
        rows(statements, "tenant subtotal rounding total closed"),
        ["acme 0.02025 -0.00025 0.02 false", "beta 0.0045 -0.0045 0.00 false"]
    );
    let lines = |index: usize| {
        rows(
            &statements[index]["lines"],
            "charged_legs free_legs unknown_legs estimated_amount amount",
        )
    };
    assert_eq!(lines(0), ["1 0 0 0.0050625 0.0050625", "1 0 0 0 0.0050625", "2 0 1 0 0.010125"]);
    assert_eq!(lines(1), ["1 1 0 0 0.0045"]);
    assert!(office.ok("statement --month 2025-11 --tenant acme").ends_with("Total     0.02 USD\n"));
}

async fn exports_add_up_to_the_report_and_keep_names_as_text(kind: Kind) {
    let office = november(kind).await;
    for (command, column, expected) in [
        ("report --by principal,model --format csv", "charged", "0.02475"),
        ("statement --tenant acme --format csv", "estimated_amount", "0.0050625"),
        ("export journal", "provider_cost", "0.027"),
        ("export journal", "provider_payable", "-0.027"),
        ("export journal", "customer_receivable", "0.02475"),
        ("export journal", "revenue", "-0.02475"),
        ("export focus", "BilledCost", "0.02475"),
        ("export focus", "x_ProviderCost", "0.027"),
    ] {
        let text = office.ok(&format!("{command} --month 2025-11"));
        let rows: Vec<HashMap<String, String>> =
            csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
        let sum: Amount = rows.iter().filter_map(|row| row[column].parse::<Amount>().ok()).sum();
        assert_eq!(sum.to_string(), expected, "{command} {column}");
        let cells: Vec<_> = rows.iter().flat_map(HashMap::values).collect();
        assert!(cells.contains(&&format!("'{FORMULA}")), "{text}");
        assert!(!cells.iter().any(|cell| cell.starts_with('=')), "{text}");
    }
}
