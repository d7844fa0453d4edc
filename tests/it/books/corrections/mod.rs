//! Putting a mistake right, by the commands.

mod mixed;
mod story;

use std::collections::HashMap;

use contracts::Admission;
use ledger::Settlement;
use rig::Kind;
use serde_json::{Value, from_value, json};

use super::office::{Office, admission, cut_off, key, leg, rows, tenants, with};

super::on_both_databases!(
    a_reprice_in_a_closed_month_is_booked_in_the_open_one,
    a_reprice_takes_open_and_unknown_legs_and_none_of_another_name,
    a_credit_is_booked_once_and_shown_to_its_tenant,
    a_moved_leg_takes_its_new_plan_its_budget_and_its_review,
    a_command_that_lacks_the_plans_moves_no_leg,
    the_leg_of_an_unknown_tenant_waits_and_gets_no_statement,
    reviews_end_together_and_by_the_start_of_an_id,
    a_correction_that_was_cut_off_holds_up_the_close_until_it_is_made_again,
);

fn totals(office: &Office, month: &str) -> Vec<String> {
    rows(&office.json(&format!("statement --month {month}"))["data"], "tenant subtotal")
}

fn waiting(office: &Office, names: &str) -> Vec<String> {
    let mut found = rows(&office.json("ledger reviews")["data"], names);
    found.sort();
    found
}

fn csv(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// A sender may repeat a leg as it first sent it, whatever was corrected since.
async fn is_still_a_duplicate(office: &Office, leg: &Value) {
    let again = office.ledger.post(&[from_value(leg.clone()).unwrap()]).await.unwrap();
    assert_eq!(again, [Settlement::Duplicate]);
}

async fn a_reprice_in_a_closed_month_is_booked_in_the_open_one(kind: Kind) {
    let (office, posted) = (Office::new(kind, "").await, leg(1, json!({})));
    office.post([posted.clone()]).await;
    office.ok("ledger close 2025-11");
    let november = office.ok("export journal --month 2025-11");
    office.refuses(
        "ledger reprice m --month 2025-11 --reason typo --yes",
        "the price list has no price for m",
    );
    let advice = office.ok("prices set m --input 1 --output 15 --from 2025-11-01");
    assert!(advice.contains("--own-prices"), "{advice}");
    let reprice = "ledger reprice m --month 2025-11 --reason typo --yes";
    assert!(
        office.ok(reprice).ends_with("There is nothing to change.\n"),
        "its sender gave its price"
    );
    let said = office.ok(&format!("{reprice} --own-prices"));
    assert!(
        said.contains("2025-11 is closed and stays as it is, so its part is booked in 2025-12."),
        "{said}"
    );

    assert_eq!(office.ok("export journal --month 2025-11"), november);
    assert_eq!(
        [totals(&office, "2025-11"), totals(&office, "2025-12")],
        [["acme 0.0045"], ["acme -0.002"]]
    );
    let entries = csv(&office.ok("export journal --month 2025-12"));
    assert_eq!(
        rows(&json!(entries), "entry reverses late_for cause customer_receivable"),
        ["2 1 2025-11 reprice -0.0045", "3  2025-11 reprice 0.0025"]
    );
    let trail = office.json("ledger reviews --all");
    assert_eq!(
        rows(&trail["data"], "id resolution_reason resolved_by"),
        [format!("{} typo clerk", entries[0]["review"])]
    );
    is_still_a_duplicate(&office, &posted).await;
    office.ok("ledger verify");
}

async fn a_reprice_takes_open_and_unknown_legs_and_none_of_another_name(kind: Kind) {
    let office = Office::new(kind, "").await;
    for model in ["m", "resold"] {
        office.ok(&format!("prices set {model} --input 10 --output 10 --from 2025-11-01"));
    }
    let listed = |number, changes| leg(number, with(json!({ "price": null }), changes));
    let (open, october) =
        (listed(4, json!({})), leg(5, json!({ "started_at": "2025-10-31T23:59:59Z" })));
    office
        .post([
            listed(1, json!({})),
            listed(2, cut_off()),
            listed(3, json!({ "listed_as": "resold" })),
            october,
        ])
        .await;
    let request = contracts::Admit { expires_in_ms: u32::MAX, ..admission(&open) };
    office.ledger.admit(&request).await.unwrap();

    let said = office.ok("prices set m --input 1 --output 1 --from 2025-11-01");
    assert!(
        said.contains("another price than the list's: 3, from 2025-11-10 to 2025-11-30"),
        "{said}"
    );
    let stale = json!({ "change": { "reprice": { "model": "m", "month": "2025-11", "last_version": 1 } }, "reason": "typo" });
    let refusal = office.ledger.correct(&from_value(stale).unwrap(), None).await.unwrap_err();
    assert!(refusal.to_string().contains("got another price after this was shown"), "{refusal}");
    assert!(
        office.ok("ledger reprice m --from 2025-10-01 --reason typo --yes").contains("Legs: 3.")
    );
    office.settle(&open).await;
    assert_eq!(
        rows(&json!(office.legs().await), "cost reserved"),
        ["0.0045 0.135", "0.0011 0.021", "null 0.021", "0.011 0.21", "0.0011 0.021"]
    );
    office.ok("ledger verify");
}

async fn a_credit_is_booked_once_and_shown_to_its_tenant(kind: Kind) {
    let office = Office::new(kind, "billing.markup_percent = '100'").await;
    office.post([leg(1, json!({}))]).await;
    let credit = "ledger credit acme $2.50 --month 2025-11 --reason =outage --actor Ana --yes";
    assert!(office.ok(credit).ends_with("The correction is made.\n"));
    assert!(office.ok(credit).contains("It was booked with this reason by Ana."));
    office.ok("ledger close 2025-11");
    office.ok("ledger debit acme 10 --month 2025-11 --reason support --yes");
    for (line, expected) in [
        ("acmee 1", "has never been charged"),
        ("acme -1", "a credit lowers what is owed"),
        ("acme 1,50", "with a point for decimals"),
        ("acme 1 --month 2999-01", "has not begun yet"),
    ] {
        office.refuses(&format!("ledger credit {line} --reason why --yes"), expected);
    }

    assert_eq!(
        [totals(&office, "2025-11"), totals(&office, "2025-12")],
        [["acme -2.491"], ["acme 10"]]
    );
    assert!(office.ok("statement --month 2025-11").contains("credit  2025-11-30  =outage    -2.5"));
    let statement = csv(&office.ok("statement --month 2025-11 --format csv"));
    assert_eq!(
        rows(&json!(statement), "line amount note"),
        ["usage 0.009 ", "credit -2.5 '=outage", "rounding 0.001 ", "total -2.49 "]
    );
    let focus = csv(&office.ok("export focus --from 2025-11-30"));
    assert_eq!(
        rows(
            &json!(focus),
            "ChargeCategory ChargeClass BilledCost ChargeDescription InvoiceId x_ProviderCost x_Entry"
        ),
        [
            "Credit  -2.5 '=outage acme/2025-11 0.0 2",
            "Adjustment Correction 10.0 support acme/2025-12 0.0 3"
        ]
    );
    let report = office.json("report --from 2025-11-01 --by month");
    assert_eq!(
        rows(&report["data"], "month legs cost adjustments charged"),
        ["2025-11 1 0.0045 -2.5 -2.491", "2025-12 0 0 10 10"]
    );
    office.ok("ledger verify");
}

async fn a_moved_leg_takes_its_new_plan_its_budget_and_its_review(kind: Kind) {
    let toml =
        tenants([("acme", ""), ("beta", "billing.markup_percent = '100'\nbudget.monthly = '0.2'")]);
    let (office, first) = (Office::new(kind, &toml).await, leg(1, json!({})));
    office.post([first.clone(), leg(2, cut_off()), leg(3, json!({ "principal": "bo" }))]).await;
    let command =
        "ledger move --tenant acme --principal ana --month 2025-11 --reason wrong_key --yes";
    office.refuses(&format!("{command} --to-tenant Beta"), "write it as in [[tenants]]");
    office.refuses(&format!("{command} --to-tenant gamma"), "is not in [[tenants]]");
    assert!(office.ok(&format!("{command} --to-tenant beta")).contains("Legs: 2."));
    assert!(office.ok(&format!("{command} --to-tenant beta")).ends_with("nothing to change.\n"));
    office
        .ok(&format!("ledger move --leg {} --to-principal cy --reason shared --yes", key(&first)));

    assert_eq!(totals(&office, "2025-11"), ["acme 0.0045", "beta 0.009"]);
    assert_eq!(
        rows(&json!(office.legs().await), "tenant principal"),
        ["beta cy", "beta ana", "acme bo"]
    );
    assert_eq!(waiting(&office, "reason tenant"), ["unknown_cost beta"]);
    let denied = office.admit(&leg(4, json!({ "tenant": "beta" }))).await;
    assert!(matches!(denied, Admission::Denied { .. }), "{denied:?}");
    is_still_a_duplicate(&office, &first).await;
    office.ok("ledger verify");
}

async fn a_command_that_lacks_the_plans_moves_no_leg(kind: Kind) {
    let office = Office::new(kind, "billing.markup_percent = '20'").await;
    office.post([leg(1, json!({})), leg(2, json!({ "tenant": "beta" }))]).await;
    let command = "ledger move --tenant acme --month 2025-11 --to-tenant beta --dry-run";
    assert!(
        office
            .ok(command)
            .contains("beta is charged by its plan: every_leg, with a markup of 20%.")
    );
    office.file("config.toml", "");
    office.refuses(command, "beta was last charged by another plan");
}

async fn the_leg_of_an_unknown_tenant_waits_and_gets_no_statement(kind: Kind) {
    let office = Office::new(kind, &tenants([("acme", "")])).await;
    let of = |number, tenant| leg(number, json!({ "tenant": tenant }));
    office.post([of(1, "acme"), of(2, "acmee"), of(3, "newcomer"), of(4, "nobody")]).await;
    office.admit(&of(5, "acmee")).await;
    office.settle(&of(5, "acmee")).await;
    assert_eq!(waiting(&office, "tenant"), ["acmee", "acmee", "newcomer", "nobody"]);
    assert_eq!(totals(&office, "2025-11"), ["acme 0.0045"]);
    office.refuses("statement --month 2025-11 --tenant acmee", "so it gets no statement");
    office.refuses("ledger credit acmee 1 --reason why --yes", "has never been charged");
    let total = &office.json("report --month 2025-11")["total"];
    assert_eq!((&total["cost"], &total["charged"]), (&json!("0.0225"), &json!("0.0045")));
    assert_eq!(office.run("ledger close 2025-11").code, 2);

    office.ok("ledger resolve --tenant newcomer --accept --reason signed --yes");
    office.ok("ledger resolve --tenant nobody --dismiss --reason test --yes");
    office.ok("ledger close 2025-11 --accept-waiting");
    office.ok("ledger move --tenant acmee --month 2025-11 --to-tenant acme --reason typo --yes");
    assert_eq!(waiting(&office, "tenant"), [""; 0]);
    assert_eq!(totals(&office, "2025-11"), ["acme 0.0045", "newcomer 0.0045"]);
    assert_eq!(totals(&office, "2025-12"), ["acme 0.009"]);
    office.ok("ledger verify");
}

async fn reviews_end_together_and_by_the_start_of_an_id(kind: Kind) {
    let office = Office::new(kind, "").await;
    office
        .post(
            (1..=600)
                .map(|number| leg(number, cut_off()))
                .chain([leg(601, json!({})), leg(602, json!({}))]),
        )
        .await;
    let mut conflicts = Vec::new();
    for (number, input) in [(601, 2000), (601, 3000), (602, 2000)] {
        let other = leg(number, json!({ "usage": { "input_tokens": input, "output_tokens": 0 } }));
        let Settlement::Refused { review, .. } = office.settle(&other).await else {
            panic!("not refused")
        };
        conflicts.push(review[..8].to_uppercase());
    }
    let ids = waiting(&office, "id");
    let shared = ids.windows(2).find(|pair| pair[0][..4] == pair[1][..4]).unwrap();
    for (which, expected) in [
        (&format!("{} --dismiss", &shared[0][..4])[..], "several reviews start with"),
        ("abc --dismiss", "at least its first 4 digits"),
        ("--all --accept", "cannot be accepted"),
        ("--kind conflict --accept", "about the same leg"),
    ] {
        office.refuses(&format!("ledger resolve {which} --reason why --yes"), expected);
    }
    assert_eq!(office.run("ledger resolve --all --dismiss --reason why").code, 2, "it needs --yes");
    assert_eq!(waiting(&office, "id"), ids);

    let accept = format!("ledger resolve {} {} --accept --reason log", conflicts[1], conflicts[2]);
    assert!(office.ok(&accept).contains("Legs: 2.\nReviews: 2."));
    assert!(office.ok(&accept).ends_with("nothing to change.\n"));
    assert!(
        office
            .ok("ledger resolve --kind unknown_cost --dismiss --reason lost --yes")
            .contains("Reviews: 600.")
    );
    assert_eq!(waiting(&office, "reason"), ["conflict"]);
    assert_eq!(totals(&office, "2025-11"), ["acme 0.015"]);
    office.ok("ledger verify");
}

async fn a_correction_that_was_cut_off_holds_up_the_close_until_it_is_made_again(kind: Kind) {
    let office = Office::new(kind, "").await;
    office.post((1..=600).map(|number| leg(number, json!({})))).await;
    office.ok("prices set m --input 1 --output 15 --from 2025-11-01");
    let (fail, mend) = match kind {
        Kind::Fleet => (
            "ALTER TABLE journal ADD CONSTRAINT is_full CHECK (entry <= 1600)",
            "ALTER TABLE journal DROP CONSTRAINT is_full",
        ),
        Kind::Embedded => (
            "CREATE TRIGGER is_full BEFORE INSERT ON journal WHEN NEW.entry > 1600 BEGIN SELECT RAISE(ABORT, 'full'); END",
            "DROP TRIGGER is_full",
        ),
    };
    let reprice = "ledger reprice m --month 2025-11 --own-prices --reason typo --yes";
    office.sql(fail).await.unwrap();
    assert_eq!(office.run(reprice).code, 1);
    office.sql(mend).await.unwrap();
    office.ok("ledger verify");
    assert_eq!(waiting(&office, "reason"), ["correction"]);
    assert_eq!(office.run("ledger close 2025-11").code, 2);

    assert!(office.ok(reprice).contains("Legs: 100."));
    assert!(office.ok("ledger close 2025-11").contains("The statements total 1.50 USD."));
}
