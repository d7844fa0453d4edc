//! Makes the OpenAPI document from the services' routes.

use aide::{
    generate::{GenContext, in_context},
    openapi::{MediaType, OpenApi, Operation, RequestBody},
    operation::{ParamLocation, add_parameters, parameters_from_schema, set_body},
};
use config::AdminRole;
use runtime::admin::{Part, Route};
use schemars::{SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, from_value, json};

const ERRORS: [(u16, &str); 9] = [
    (400, "A parameter or the body cannot be read, or breaks a rule that the message names."),
    (401, "The key is missing or unknown."),
    (403, "The key's role or tenant does not allow it."),
    (404, "There is no such thing that this key may see."),
    (409, "It does not fit the present state, or another change came first."),
    (413, "The body is past its limit."),
    (415, "The body is not `application/json`."),
    (422, "The body is JSON, but not what this route takes."),
    (503, "A database or the ledger cannot be reached."),
];

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    // What may be sent is looser than what is answered, so its schemas are apart, and inline.
    let requests = settings.clone().with(|it| it.inline_subschemas = true).into();
    let (mut answers, mut paths) = (settings.for_serialize().into(), json!({}));
    in_context(|context| {
        context.schema = requests;
        for route in console::routes() {
            paths[route.path][route.method] = json!(operation(&route, context, &mut answers));
        }
        for route in ledger::routes() {
            paths[route.path][route.method] = json!(operation(&route, context, &mut answers));
        }
    });
    let mut schemas = answers.take_definitions(true);
    let message = json!({ "type": "object", "required": ["message"], "properties": { "message": { "type": "string" } } });
    schemas.insert(
        "Error".into(),
        json!({ "type": "object", "required": ["error"], "properties": { "error": message } }),
    );
    let content =
        json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Error" } } });
    let errors = ERRORS.map(|(status, why)| {
        (status.to_string(), json!({ "description": why, "content": content }))
    });
    let document = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Carryover's admin API",
            "version": "1",
            "description": "`carryover up` serves all of it. In a fleet, a gateway's admin listener serves the tags `branches` and `status`, and the ledger's serves `ledger` and `status`. A gateway with `ledger.url` passes finance's routes on to the ledger. It needs no key while there are no tenants and no admin keys.",
        },
        "servers": [{ "url": "http://127.0.0.1:8788" }],
        "security": [{ "key": [] }, {}],
        "paths": paths,
        "components": {
            "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
            "responses": Map::from_iter(errors),
            "schemas": schemas,
        },
    });
    json!(serde_json::from_str::<OpenApi>(&document.to_string()).unwrap())
}

fn operation<S>(
    route: &Route<S>,
    context: &mut GenContext,
    answers: &mut SchemaGenerator,
) -> Operation {
    let roles = route.roles.iter().chain([&AdminRole::Admin]).map(|role| format!("`{role:?}`"));
    let mut operation = Operation {
        operation_id: Some(route.id.into()),
        tags: vec![route.tag.into()],
        summary: Some(route.summary.into()),
        description: Some(format!("Roles: {}.", Vec::from_iter(roles).join(", ").to_lowercase())),
        ..Operation::default()
    };
    let mut names = route.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    let mut responses = json!({ "200": { "description": "OK" } });
    for (part, schema_of) in &route.parts {
        let is_sent = matches!(part, Part::Path | Part::Query | Part::Body);
        let (mut schema, answer) =
            (schema_of(if is_sent { &mut context.schema } else { answers }), &mut responses["200"]);
        match part {
            Part::Path => {
                let name = names.next().unwrap();
                let schema = json_schema!({ "properties": { name: schema }, "required": [name] });
                let parameters = parameters_from_schema(context, schema, ParamLocation::Path);
                add_parameters(context, &mut operation, parameters);
            }
            Part::Query => {
                let fields = schema.get_mut("properties").and_then(Value::as_object_mut).unwrap();
                fields.values_mut().for_each(drop_null);
                let parameters = parameters_from_schema(context, schema, ParamLocation::Query);
                add_parameters(context, &mut operation, parameters);
            }
            Part::Body => {
                let json: MediaType = from_value(json!({ "schema": schema })).unwrap();
                let content = [("application/json".into(), json)].into();
                set_body(
                    context,
                    &mut operation,
                    RequestBody { content, required: true, ..Default::default() },
                );
            }
            Part::Json => answer["content"]["application/json"]["schema"] = schema.into(),
            Part::Csv => answer["content"]["text/csv"]["schema"] = schema.into(),
            Part::Plain => answer["content"]["text/plain"]["schema"] = schema.into(),
            Part::Events => {
                answer["content"]["text/event-stream"]["schema"] = json!({ "type": "string" });
                answer["x-event-data"] = schema.into();
            }
        }
    }
    for (status, _) in ERRORS {
        let may_come = match status {
            409 => {
                route.method != "get"
                    || route.path.contains("{branch}")
                    || route.path == "/v1/compaction"
            }
            413 | 415 | 422 => operation.request_body.is_some(),
            _ => true,
        };
        if may_come {
            responses[status.to_string()] =
                json!({ "$ref": format!("#/components/responses/{status}") });
        }
    }
    Operation { responses: from_value(responses).unwrap(), ..operation }
}

/// A query's parameter that is left out is absent, and never null.
fn drop_null(schema: &mut Value) {
    for (key, null) in
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))]
    {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
}
