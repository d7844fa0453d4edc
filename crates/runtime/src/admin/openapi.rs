//! Builds the OpenAPI document from the types that the routes read and write.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::config::AdminRole;

const ERRORS: [(&str, &str); 9] = [
    ("400", "A parameter or the body cannot be read, or breaks a rule that the message names."),
    ("401", "The key is missing or unknown."),
    ("403", "The key's role or tenant does not allow it."),
    ("404", "There is no such thing that this key may see."),
    ("409", "It does not fit the present state, or another change came first."),
    ("413", "The body is past its limit."),
    ("415", "The body is not `application/json`."),
    ("422", "The body is JSON, but not what this route takes."),
    ("503", "A database or the ledger cannot be reached."),
];

pub struct Document {
    paths: Value,
    answers: SchemaGenerator,
    /// What may be sent is looser than what is answered, so its schemas are apart, and inline.
    requests: SchemaGenerator,
}

/// One route and method, while it is being described.
pub struct Operation<'a> {
    json: &'a mut Value,
    answers: &'a mut SchemaGenerator,
    requests: &'a mut SchemaGenerator,
}

impl Default for Document {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.definitions_path = "/components/schemas".into();
        });
        let requests = settings.clone().with(|settings| settings.inline_subschemas = true);
        Self {
            paths: json!({}),
            answers: settings.for_serialize().into(),
            requests: requests.into(),
        }
    }
}

impl Document {
    /// `route` is a method and a path, such as `GET /v1/legs`.
    pub fn operation(
        &mut self,
        route: &str,
        (tag, id): (&str, &str),
        roles: &[AdminRole],
        summary: &str,
    ) -> Operation<'_> {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let roles: Vec<_> =
            roles.iter().chain([&AdminRole::Admin]).map(|role| format!("`{role:?}`")).collect();
        let json = &mut self.paths[path][method.to_lowercase()];
        *json = json!({
            "operationId": id, "tags": [tag], "summary": summary, "parameters": [],
            "description": format!("Roles: {}.", roles.join(", ").to_lowercase()),
        });
        let mut operation =
            Operation { json, answers: &mut self.answers, requests: &mut self.requests };
        operation.refuses(&["400", "401", "403", "404", "503"]);
        if method != "GET" {
            operation.refuses(&["409"]);
        }
        operation
    }

    pub fn finish(mut self) -> Value {
        let mut schemas = self.answers.take_definitions(true);
        let message = json!({ "type": "object", "required": ["message"], "properties": { "message": { "type": "string" } } });
        schemas.insert(
            "Error".into(),
            json!({ "type": "object", "required": ["error"], "properties": { "error": message } }),
        );
        let content =
            json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Error" } } });
        let error = |(status, why): (&str, &str)| {
            (status.to_owned(), json!({ "description": why, "content": content }))
        };
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Carryover's admin API",
                "version": "1",
                "description": "`carryover up` serves all of it. In a fleet, a gateway's admin listener serves the tags `branches` and `status`, and the ledger's serves `ledger` and `status`. It needs no key while there are no tenants and no admin keys.",
            },
            "servers": [{ "url": "http://127.0.0.1:8788" }],
            "security": [{ "key": [] }, {}],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
                "responses": serde_json::Map::from_iter(ERRORS.map(error)),
                "schemas": schemas,
            },
        })
    }
}

impl Operation<'_> {
    pub fn path<T: JsonSchema>(&mut self, name: &str) -> &mut Self {
        let schema = self.requests.subschema_for::<T>();
        self.parameter(json!({ "name": name, "in": "path", "required": true, "schema": schema }))
    }

    /// A parameter for each field of `T`. One that is left out is absent, and never null.
    pub fn query<T: JsonSchema>(&mut self) -> &mut Self {
        let whole = T::json_schema(self.requests).to_value();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let required =
                whole["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            self.parameter(json!({ "name": name, "in": "query", "required": required, "schema": without_null(schema) }));
        }
        self
    }

    pub fn body<T: JsonSchema>(&mut self) -> &mut Self {
        let content =
            json!({ "application/json": { "schema": self.requests.subschema_for::<T>() } });
        self.json["requestBody"] = json!({ "required": true, "content": content });
        self.refuses(&["413", "415", "422"])
    }

    pub fn answers<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.answers.subschema_for::<T>().to_value();
        self.answer("application/json", schema)
    }

    pub fn answers_text(&mut self, media_type: &str) -> &mut Self {
        self.answer(media_type, json!({ "type": "string" }))
    }

    /// Server-sent events, each with a `T` as its data.
    pub fn streams<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.answers.subschema_for::<T>();
        self.json["responses"]["200"]["x-event-data"] = schema.to_value();
        self.answers_text("text/event-stream")
    }

    fn answer(&mut self, media_type: &str, schema: Value) -> &mut Self {
        let answer = &mut self.json["responses"]["200"];
        (answer["description"], answer["content"][media_type]["schema"]) = (json!("OK"), schema);
        self
    }

    fn parameter(&mut self, parameter: Value) -> &mut Self {
        self.json["parameters"].as_array_mut().expect("it starts as a list").push(parameter);
        self
    }

    pub fn refuses(&mut self, statuses: &[&str]) -> &mut Self {
        for status in statuses {
            self.json["responses"][status] =
                json!({ "$ref": format!("#/components/responses/{status}") });
        }
        self
    }
}

fn without_null(schema: &Value) -> Value {
    let mut schema = schema.clone();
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
    schema
}
