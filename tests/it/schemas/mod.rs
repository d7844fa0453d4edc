//! `schemas/` is generated from the types.

mod openapi;

use std::path::Path;

use schemars::schema_for;

#[test]
fn the_schemas_match_the_types() {
    for (name, schema) in [
        ("capsule", schema_for!(capsule::Capsule)),
        ("config", schema_for!(config::Config)),
        ("extractor-output", contracts::ExtractorOutput::strict_schema().try_into().unwrap()),
        ("job", schema_for!(contracts::Job)),
        ("leg-record", schema_for!(contracts::LegRecord)),
        ("summary-job", schema_for!(contracts::SummaryJob)),
        ("openapi", openapi::document().try_into().unwrap()),
    ] {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schemas/{name}.json"));
        let generated = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&file, &generated).unwrap();
        }
        let committed = std::fs::read_to_string(&file).unwrap_or_default();
        assert!(
            committed == generated,
            "schemas/{name}.json has drifted; run UPDATE_SCHEMAS=1 cargo test schemas"
        );
    }
}
