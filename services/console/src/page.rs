//! The console's files, which are a part of the binary. They hold no data, so they need no key.

use axum::{
    Router,
    http::header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
        X_CONTENT_TYPE_OPTIONS,
    },
    response::Redirect,
    routing::get,
};

/// Nothing from elsewhere, nothing inline, and no string ever becomes markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "index.html",
    "console.css",
    "icon.svg",
    "api.js",
    "branch.js",
    "branches.js",
    "budgets.js",
    "changes.js",
    "chart.js",
    "chat.js",
    "close.js",
    "correct.js",
    "corrections.js",
    "dialog.js",
    "dom.js",
    "edit.js",
    "evidence.js",
    "fields.js",
    "format.js",
    "handoff.js",
    "keep.js",
    "legs.js",
    "main.js",
    "names.js",
    "period.js",
    "preview.js",
    "prices.js",
    "queues.js",
    "reconcile.js",
    "redraw.js",
    "reviews.js",
    "search.js",
    "spend.js",
    "statements.js",
    "table.js",
    "timeline.js"
];

/// Every link is relative, so it works under a proxy's prefix too.
pub(crate) fn router() -> Router {
    let to_console = get(async || Redirect::temporary("console/"));
    let mut routes = Router::new().route("/", to_console.clone()).route("/console", to_console);
    for &(name, text) in FILES {
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let headers = [
            (CONTENT_TYPE, media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ];
        let path = format!("/console/{}", name.trim_end_matches("index.html"));
        routes = routes.route(&path, get(async move || (headers, text)));
    }
    routes
}
