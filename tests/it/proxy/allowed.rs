//! What a tenant may ask for with the operator's credential.

use axum::http::Request;
use rig::{Kind, Socket};
use scripted::send;
use serde_json::json;

use crate::{scene::Scene, tenants::tenant};

const SHARED: &str = "upstreams.shared = { url = '{provider}', api_key_env = 'ROUTE_KEY' }\n\
    upstreams.files = { url = '{provider}', api_key_env = 'ROUTE_KEY', paths = ['GET /v1/files*', '/v1/audio/*'] }\n";

/// The status, and whether the provider was given the operator's credential.
async fn ask(scene: &Scene, key: &str, request: &str, model: &str) -> (u16, bool) {
    let (method, path) = request.split_once(' ').unwrap();
    let head = Request::builder().method(method).uri(format!("{}{path}", scene.url()));
    let body = if model.is_empty() { String::new() } else { json!({ "model": model }).to_string() };
    scene.provider.forget();
    let reply = send((head.header("x-carryover-key", key), body)).await.unwrap();
    (reply.status.as_u16(), format!("{:?}", scene.provider.seen()).contains("route-key"))
}

#[tokio::test]
async fn the_operators_credential_goes_only_to_inference_and_to_the_paths_that_are_listed() {
    let scene = Scene::new(Kind::Embedded, &format!("{SHARED}{}", tenant("acme", "", &[]))).await;
    for (request, expected) in [
        ("POST /u/shared/v1/chat/completions", (200, true)),
        ("POST /u/shared/v1/messages/count_tokens?beta=true", (200, true)),
        ("GET /u/shared/v1/models", (200, true)),
        ("GET /u/shared/v1/files", (403, false)),
        ("DELETE /u/shared/v1/files/file-1", (403, false)),
        ("GET /u/shared/v1/models/../files", (403, false)),
        ("GET /u/shared/v1/responses/resp_1", (403, false)),
        ("HEAD /u/shared/", (200, false)),
        ("GET /u/files/v1/files/file-1", (200, true)),
        ("DELETE /u/files/v1/files/file-1", (403, false)),
        ("GET /u/files/v1/files/../batches", (403, false)),
        // With the tenant's own credential.
        ("GET /u/openai/v1/files", (200, false)),
    ] {
        assert_eq!(ask(&scene, "acme", request, "").await, expected, "{request}");
    }
    let alone = Scene::new(Kind::Embedded, SHARED).await;
    assert_eq!(ask(&alone, "", "GET /u/shared/v1/files", "").await, (200, true));
}

#[tokio::test]
async fn a_tenant_with_a_list_of_models_gets_no_other() {
    let tenants = [tenant("listed", "models = ['small-*']", &[]), tenant("free", "", &[])];
    let scene = Scene::new(Kind::Embedded, &format!("{SHARED}{}", tenants.concat())).await;
    for (key, path, model, expected) in [
        ("listed", "/v1/messages", "small-1", (200, true)),
        ("listed", "/v1/messages", "large", (403, false)),
        ("listed", "/v1/embeddings", "large", (403, false)),
        ("listed", "/v1/messages", "", (403, false)),
        ("listed", "/v1beta/models/small-1:generateContent", "small-1", (200, true)),
        ("listed", "/v1beta/models/large:generateContent", "small-1", (403, false)),
        ("free", "/v1/messages", "large", (200, true)),
    ] {
        let found = ask(&scene, key, &format!("POST /u/shared{path}"), model).await;
        assert_eq!(found, expected, "{key} {path} {model}");
    }
    for (model, status) in [("small-1", 200), ("large", 403), ("", 200)] {
        assert_eq!(ask(&scene, "listed", "POST /u/files/v1/audio/speech", model).await.0, status);
    }
    let head = Request::post(format!("{}/u/files/v1/audio/speech", scene.url()));
    let unreadable = json!({ "model": "large", "fallbacks": [{}] }).to_string();
    assert_eq!(
        send((head.header("x-carryover-key", "listed"), unreadable)).await.unwrap().status,
        403
    );
    let head = Request::get(format!("{}/u/shared/v1/responses", scene.url()));
    let socket = Socket::connect(head.header("x-carryover-key", "listed")).await.unwrap();
    assert_eq!(socket.err().unwrap().status, 426);
}
