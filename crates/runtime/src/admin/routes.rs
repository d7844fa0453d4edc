//! One row for each route of the `/v1` API. The router and the OpenAPI document are both made from it.

use axum::routing::MethodRouter;
use config::AdminRole;
use schemars::{Schema, SchemaGenerator};

pub struct Route<S> {
    pub method: &'static str,
    pub path: &'static str,
    pub handler: MethodRouter<S>,
    /// Whose keys may call it, besides an admin's.
    pub roles: &'static [AdminRole],
    pub tag: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub parts: Vec<(Part, SchemaOf)>,
}

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// What a route takes or gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The next parameter in the path.
    Path,
    Query,
    Body,
    Json,
    Csv,
    Plain,
    /// The data of server-sent events.
    Events,
}

#[macro_export]
macro_rules! routes {
    ($($tag:literal $roles:ident {$(
        $method:ident $path:literal, $id:ident, $summary:literal, $($part:ident($type:ty)),* => $handler:expr;
    )*})*) => {
        vec![$($($crate::admin::Route {
            method: stringify!($method),
            path: $path,
            handler: axum::routing::$method($handler),
            roles: $roles,
            tag: $tag,
            id: stringify!($id),
            summary: $summary,
            parts: vec![$(($crate::admin::Part::$part, schemars::SchemaGenerator::subschema_for::<$type>)),*],
        }),*),*]
    };
}
