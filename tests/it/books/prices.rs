//! The price list, and the versions that legs keep.

use contracts::Admission;
use rig::Kind;
use serde_json::json;

use super::office::{Office, leg, rows};

super::on_both_databases!(
    a_leg_keeps_the_version_that_priced_it,
    a_bad_price_file_adds_nothing,
    the_ledgers_own_sheet_gives_another_ledger_the_same_list,
    a_price_that_is_set_holds_against_an_import_that_begins_later
);

const FILE: &str = r#"{
    "m": { "input_cost_per_token": 1e-06, "output_cost_per_token": 1.1e-05, "input_cost_per_token_above_200k_tokens": 2e-06 },
    "painter": { "output_cost_per_image": 0.04 }
}"#;

async fn a_leg_keeps_the_version_that_priced_it(kind: Kind) {
    let office = Office::new(kind, "").await;
    let listed = |number, day: &str| {
        leg(number, json!({ "price": null, "started_at": format!("2025-11-{day}T00:00:00Z") }))
    };
    assert_eq!(office.admit(&listed(1, "30")).await, Admission::Unpriced);
    office.file("prices.json", FILE);
    let import = "prices import prices.json --from 2025-11-01";
    assert!(
        office.ok(import).starts_with("New prices from 2025-11-01: 1. Unchanged: 0.\nLeft out")
    );
    assert!(office.ok(import).starts_with("New prices from 2025-11-01: 0. Unchanged: 1."));
    office.admit(&listed(1, "30")).await;
    office.ok(
        "prices set m --input 2 --output 20 --tier above_tokens=900,output=30 --from 2025-11-15",
    );
    office.settle(&listed(1, "30")).await;
    office.post([listed(2, "14"), listed(3, "15")]).await;
    assert_eq!(
        rows(&json!(office.legs().await), "price_version cost"),
        ["1 0.0021", "2 0.005", "1 0.0021"]
    );
    let list = "model,effective_from,source,version,above_tokens,input,cache_read,cache_write,cache_write_1h,output\r\n\
                m,2025-11-15,set,2,,2,2,2,2,20\r\nm,2025-11-15,set,2,900,2,2,2,2,30\r\n";
    assert_eq!(office.ok("prices list --in-effect --format csv"), list);
    assert!(
        office
            .ok("prices import prices.json")
            .contains("Kept, since a person set their price: 1, such as m.")
    );
    assert_eq!(office.ok("prices list --in-effect --format csv"), list);
    office.ok("prices import prices.json --model m");
    assert_eq!(office.json("prices list --in-effect")["data"][0]["source"], "litellm");
    office.ok("ledger verify");
}

async fn a_bad_price_file_adds_nothing(kind: Kind) {
    let office = Office::new(kind, "").await;
    office.file(
        "prices.json",
        FILE.replace("\"output_cost_per_image\": ", "\"input_cost_per_token\": -"),
    );
    office.refuses(
        "prices import prices.json",
        "prices.json: \"painter\": input_cost_per_token: expected",
    );
    office.refuses("prices import absent.json", "absent.json: No such file");
    office.refuses("prices set m --input 1 --output 0,5", "--output");
    assert_eq!(office.json("prices list")["data"], json!([]));
}

async fn a_price_that_is_set_holds_against_an_import_that_begins_later(kind: Kind) {
    let office = Office::new(kind, "").await;
    office.file("prices.json", FILE);
    office.ok("prices import prices.json --from 2025-11-10");
    office.ok("prices set m --input 0.5 --output 5 --from 2025-11-01");
    office.post([leg(1, json!({ "price": null, "started_at": "2025-11-20T00:00:00Z" }))]).await;
    assert_eq!(rows(&json!(office.legs().await), "price_version cost"), ["2 0.001"]);
    let said = office.ok("prices set m --input 9 --output 9 --from 2025-10-01");
    assert!(said.contains("It ends on 2025-11-01, where version 2"), "{said}");
}

async fn the_ledgers_own_sheet_gives_another_ledger_the_same_list(kind: Kind) {
    let (office, other) = (Office::new(kind, "").await, Office::new(kind, "").await);
    office.file("prices.json", FILE);
    office.ok("prices import prices.json --from 2025-10-01");
    office.ok("prices set =n --input 10 --output 5 --from 2025-11-01");
    office.ok("prices set =n --input 1 --output 5 --cache-read 0.1 --from 2025-11-01");
    office.ok(
        "prices set =n --input 2 --output 6 --tier above_tokens=900,output=30 --from 2025-11-15",
    );
    office.post([leg(1, json!({}))]).await;
    let sheet = office.ok("prices list --format csv");
    for (ledger, expected) in
        [(&office, "New prices: 0. Unchanged: 3."), (&other, "New prices: 3. Unchanged: 0.")]
    {
        ledger.file("sheet.csv", &sheet);
        let said = ledger.ok("prices import sheet.csv");
        assert!(said.starts_with(expected), "{said}");
    }
    let copied = "model,effective_from,source,version,above_tokens,input,cache_read,cache_write,cache_write_1h,output
        '=n,2025-11-01,set,1,,1,0.1,1,1,5
        '=n,2025-11-15,set,2,,2,2,2,2,6
        '=n,2025-11-15,set,2,900,2,2,2,2,30
        m,2025-10-01,litellm,3,,1,1,1,1,11
        m,2025-10-01,litellm,3,200000,2,2,2,2,11";
    let listed = other.ok("prices list --format csv");
    assert_eq!(Vec::from_iter(listed.lines()), Vec::from_iter(copied.lines().map(str::trim)));
}
