//! Keeps web pages away from a listener that needs no key. A page can reach loopback from any
//! origin, and can read the answer if it points a name of its own there.

use std::net::IpAddr;

use http::{
    HeaderMap, HeaderValue, Uri,
    header::{HOST, ORIGIN},
};

pub const FOREIGN: &str = "without tenants, Carryover answers only to a loopback Host and Origin; \
    use 127.0.0.1 or localhost, or add a [[tenants]] with a key";

pub fn is_foreign(headers: &HeaderMap) -> bool {
    !headers.get_all(HOST).iter().chain(headers.get_all(ORIGIN)).all(names_loopback)
}

fn names_loopback(value: &HeaderValue) -> bool {
    let Ok(uri) = Uri::try_from(value.as_bytes()) else { return false };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_not_foreign() {
        for (value, expected) in [
            ("127.0.0.1:8787", true),
            ("LOCALHOST", true),
            ("[::1]:1", true),
            ("http://localhost:3000", true),
            ("null", false),
            ("localhost.example.com", false),
            ("http://127.0.0.1.example.com", false),
            ("http://localhost@example.com", false),
            ("", false),
        ] {
            assert_eq!(names_loopback(&HeaderValue::from_static(value)), expected, "{value}");
        }
    }
}
