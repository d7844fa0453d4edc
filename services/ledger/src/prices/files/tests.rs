//! Each kind of price file, as text in and prices out.

use serde_json::json;

use super::*;
use crate::Upload;

fn read(text: &str, only: &[Label]) -> Result<PriceFile, String> {
    let file = Upload { name: "f".into(), text: text.into() };
    let import =
        Import { file, models: only.into(), from: None, date_order: None, decimal_mark: None };
    super::read(&import).map_err(|error| error.to_string().replacen("f: ", "", 1))
}

/// The last price of each model.
fn prices(file: &PriceFile) -> BTreeMap<Label, Price> {
    file.prices.iter().map(|it| (it.model.clone(), it.price.clone())).collect()
}

#[test]
fn rates_are_read_from_their_digits_into_their_tiers() {
    let file = read(
        r#"{
        "sample_spec": { "input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "max_input_tokens": 1 },
        "painter": { "output_cost_per_image": 0.04, "max_input_tokens": 77.0 },
        "ranker": { "input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "input_cost_per_query": 0.002 },
        "free": { "input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "input_cost_per_query": 0.0 },
        "alias": "long",
        "long": {
            "input_cost_per_token": 3e-06, "output_cost_per_token": 1.5e-05, "input_cost_per_token_batches": 1e-06,
            "max_input_tokens": 200000, "max_tokens": 64000,
            "cache_read_input_token_cost": 3e-07, "cache_creation_input_token_cost": 3.75e-06,
            "cache_creation_input_token_cost_above_1hr": 6e-06, "input_cost_per_token_above_200k_tokens": 6e-06,
            "cache_creation_input_token_cost_above_1hr_above_200k_tokens": 1.2e-05,
            "input_cost_per_token_above_272k_tokens_priority": 1
        },
        "precise": { "input_cost_per_token": 0.000456789012345678, "output_cost_per_token": 9.499999999999999E-7 },
        "ranged": { "tiered_pricing": [
            { "input_cost_per_token": 5e-08, "output_cost_per_token": 4e-07, "range": [0, 256000.0] },
            { "input_cost_per_token": 2.5e-07, "output_cost_per_token": 2e-06, "range": [256000.0, 1e6] }
        ] }
        }"#,
        &[],
    )
    .unwrap();
    let expected = json!({
        "free": { "input": "0", "output": "0" },
        "long": {
            "input": "3", "cache_read": "0.3", "cache_write": "3.75", "cache_write_1h": "6", "output": "15",
            "tiers": [{ "above_tokens": 200000, "input": "6", "cache_write_1h": "12" }],
        },
        "precise": { "input": "456.789012345678", "output": "0.95" },
        "ranged": { "input": "0.05", "output": "0.4", "tiers": [{ "above_tokens": 256000, "input": "0.25", "output": "2" }] },
    });
    assert_eq!(prices(&file), serde_json::from_value(expected).unwrap());
    assert_eq!(json!(file.windows), json!({ "long": 200000, "painter": 77 }));
    assert_eq!((file.unpriced.len(), file.rounded), (3, vec!["precise".parse().unwrap()]));
}

#[test]
fn a_doubtful_model_is_left_out_and_named() {
    let text = r#"{
        "good": { "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "supports_prompt_caching": true,
                  "prompt_cache_min_tokens": 1024, "input_cost_per_token_above_200k_tokens_priority": 2e-6,
                  "cache_read_input_audio_token_cost": 1e-7, "cache_read_input_token_cost_flex": 1e-7 },
        "dear": { "input_cost_per_token": 0.135, "output_cost_per_token": 0.54 }
    }"#;
    let file = read(text, &[]).unwrap();
    assert_eq!((file.prices.len(), &file.doubtful[0].0[..], file.doubtful.len()), (1, "dear", 1));
    assert!(read(text, &["dear".parse().unwrap()]).is_err());
}

#[test]
fn a_bad_file_is_refused_with_the_model_and_the_key() {
    for (text, expected) in [
        (r#"{"m": {"input_cost_per_token": -1e-6}}"#, "\"m\": input_cost_per_token: expected"),
        (r#"{"m": {"output_cost_per_token": "free"}}"#, "\"m\": output_cost_per_token: expected"),
        (
            r#"{"m": {"input_cost_per_token": 0.15, "output_cost_per_token": 6e-7}}"#,
            "\"m\": input_cost_per_token makes 150000 USD per million tokens",
        ),
        (r#"{"m": {"output_cost_per_token": 15}}"#, "\"m\": output_cost_per_token makes"),
        (
            r#"{"m": {"cache_read_input_tokens_cost": 1e-7}}"#,
            "\"m\": cache_read_input_tokens_cost is not",
        ),
        (r#"{"m": {"cache_read": 1e-7}}"#, "\"m\": cache_read is not"),
        (
            r#"{"m": {"cache_creation_input_token_cost_above_1_hour": 1e-7}}"#,
            "\"m\": cache_creation_input_token_cost_above_1_hour is not",
        ),
        (
            r#"{"m": {"input_cost_per_token_above_200000_tokens": 1e-7}}"#,
            "\"m\": input_cost_per_token_above_200000_tokens is not",
        ),
        (
            r#"{"m": {"cahce_read_input_token_cost": 1e-7}}"#,
            "\"m\": cahce_read_input_token_cost is not",
        ),
        (
            r#"{"m": {"cached_input_cost_per_token": 1e-7}}"#,
            "\"m\": cached_input_cost_per_token is not",
        ),
        (
            r#"{"m": {"input_cost_per_token": 1e-7, "output_cost_per_token": 6e-7, "output_cost_per_reasoning_token": 3e-6}}"#,
            "\"m\": output_cost_per_reasoning_token is a charge that",
        ),
        ("[]", "it is neither LiteLLM's"),
        ("{}", "it has no model with"),
    ] {
        let error = read(text, &[]).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn openrouters_list_is_read_with_its_tiers_and_without_what_cannot_be_booked() {
    let file = read(
        r#"{ "data": [
            { "id": "a/long", "context_length": 400000, "pricing": {
                "prompt": "0.000003", "completion": "0.000015", "web_search": "0.01", "request": "0",
                "input_cache_read": "0.0000003", "input_cache_write": "0.00000375", "input_cache_write_1h": "0.000006",
                "internal_reasoning": "0.000015",
                "overrides": [{ "min_prompt_tokens": 200000, "prompt": "0.000006" }] } },
            { "id": "a/stored", "context_length": null, "pricing": {
                "prompt": "0.000002", "completion": "0.000008", "input_cache_write": "0.0000005" } },
            { "id": "a/gift:free", "pricing": { "prompt": "0", "completion": "0" } },
            { "id": "a/router", "pricing": { "prompt": "-1", "completion": "-1" } },
            { "id": "a/painter", "pricing": { "prompt": "0", "completion": "0", "image_output": "0.04" } },
            { "id": "a/fee", "pricing": { "prompt": "0.000001", "completion": "0.000001", "request": "0.005" } },
            { "id": "a/thinker", "pricing": { "prompt": "0.000001", "completion": "0.000001", "internal_reasoning": "0.000003" } },
            { "id": "a/night", "pricing": { "prompt": "0.000001", "completion": "0.000001",
                "overrides": [{ "utc_start": 1600, "utc_end": 30, "prompt": "0.0000005" }] } },
            { "id": "a/sale", "pricing": { "prompt": "0.000001", "completion": "0.000001", "discount": 0.25 } }
        ] }"#,
        &[],
    )
    .unwrap();
    let expected = json!({
        "a/long": {
            "input": "3", "cache_read": "0.3", "cache_write": "3.75", "cache_write_1h": "6", "output": "15",
            "tiers": [{ "above_tokens": 200000, "input": "6" }],
        },
        "a/stored": { "input": "2", "cache_write": "2.5", "output": "8" },
        "a/gift:free": { "input": "0", "output": "0" },
    });
    assert_eq!(prices(&file), serde_json::from_value(expected).unwrap());
    assert_eq!((file.unpriced.len(), json!(file.windows)), (2, json!({ "a/long": 400000 })));
    let doubted: Vec<_> = file.doubtful.iter().map(|(model, _)| &model[..]).collect();
    assert_eq!(doubted, ["a/fee", "a/thinker", "a/night", "a/sale"]);
}

#[test]
fn a_price_sheet_gives_the_same_prices_however_it_was_typed() {
    let expected = json!({ "small": { "input": "0.15", "cache_read": "0.075", "output": "0.6" } });
    for sheet in [
        "model,input,cache_read,output,structured_output\nsmall,0.15,0.075,0.6,True\n",
        "Our 1,000 prices, by K. Smith\n\nModel;Input ($/1M);Cached input ($/1M);Output ($/1M);Notes\nsmall;0,15;0,075;0,60;cheap\n;;;;\n",
        "MODEL NAME\tPrompt\tCache hits\tCompletion\tBatch input\r\nsmall\t$0.15 / MTok\t$0.075\t$.60\t0.07\r\n",
        "id,name,input_cost_per_token,cache_read_cost_per_token,output_cost_per_token\nsmall,Small,1.5e-07,7.5E-08,6e-7",
        "USD per 1K tokens\nmodel,input,cached,output,max_output_tokens\nsmall,0.00015,0.000075,0.0006,4096",
        "model,input,cached,output\n,USD/1K,USD/1K,USD/1K\nsmall,0.00015,0.000075,0.0006\nTotal,0.00015,,0.0006",
        "model,unit,input,cached,output\nsmall,\"per 1,000,000 tokens\",0.15,0.075,0.6\nembedder,1M,0.02,,n/a",
        "model,input,cached,output\nOpenAI,,,\n'small,0.15,0.075,0.6\nsmall,0.150,0.075,0.60\n",
    ] {
        let read = read(sheet, &[]).unwrap_or_else(|why| panic!("{sheet}: {why}"));
        assert_eq!(prices(&read), serde_json::from_value(expected.clone()).unwrap(), "{sheet}");
    }
}

#[test]
fn a_price_sheet_that_could_be_misread_is_refused_with_the_cause() {
    for (sheet, expected) in [
        ("model,input,output\nm,0.000003,0.000015", "its prices are too small to be per million"),
        ("model,input,output\nm,3,15\nm,4,15", "line 3: m has another price"),
        ("model,input,output\nm,3 €,15", "line 2: input: \"3 €\" is not in USD"),
        ("model,input (EUR),output (EUR)\nm,3,15", "its header says that input_eur is not in USD"),
        ("model,input,output,currency\nm,3,15,GBP", "line 2: currency: \"GBP\" is not USD"),
        ("model,input,prompt,output\nm,3,3,15", "its header has both input and prompt"),
        ("model,input,output\nm,-3,15", "line 2: input: \"-3\" is not a price"),
        (
            "model,input per token,output per token\nm,3,15",
            "line 2: input_per_token: \"3\" makes 3000000 USD",
        ),
        ("model;input;output\nm;1,250;2,500", "line 2: input: \"1,250\" could have a decimal mark"),
        ("model,input,output\nm,0,15,0,60", "line 2 has more cells than the header"),
        (
            "model,input,output,from\nm,3,15,01/02/2026",
            "line 2: from: \"01/02/2026\" could be day first",
        ),
        ("model,input,output,above_tokens\nm,6,22,200000", "m has a tier and no price below it"),
        ("model,input per 1K,output\nm,0.003,0.015", "line 2: output: \"0.015\" has no unit"),
        ("Prices in EUR\nmodel,input,output\nm,3,15", "its title says that it is not in USD"),
        ("model,unit,input,output\nm,minute,3,15", "line 2: unit: \"minute\" is not one token"),
        ("model,input,output,cache_minutes\nm,3,15,5", "its column cache_minutes may be a price"),
        ("start_time,model,input_tokens,output_tokens\n1,m,3,15", "it is a report of usage"),
        ("model,price\nm,3", "it has no header with"),
        ("PK\u{3}\u{4}sheet", "it is a workbook or another binary file; save it as CSV"),
    ] {
        let error = read(sheet, &[]).unwrap_err();
        assert!(error.starts_with(expected), "{sheet}: {error}");
    }
}
