//! From the configuration to a connection, with its credentials and TLS.

use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use config::{self, Invalid};
use percent_encoding::percent_decode_str;

/// A server that misses two is left for another. One that is frozen, or cut off, closes nothing.
const PING_EVERY: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE_STEP: Duration = Duration::from_millis(50);

/// The servers, without their credentials, which the client would put in its log.
pub(super) fn settings(
    config: &config::Nats,
) -> Result<(Vec<ServerAddr>, ConnectOptions), Invalid> {
    let fix = "write a URL such as \"nats://127.0.0.1:4222\" or \"tls://USER:PASSWORD@HOST:4222\", \
               with any special character in the password percent-encoded";
    let servers: Option<Vec<ServerAddr>> =
        config.urls().iter().map(|url| url.parse().ok()).collect();
    let servers = servers.filter(|all| !all.is_empty()).ok_or(Invalid::new("nats.url", fix))?;
    let mut options = ConnectOptions::new()
        .name("carryover")
        .ping_interval(PING_EVERY)
        .connection_timeout(CONNECT_TIMEOUT)
        .reconnect_delay_callback(|tries| {
            (RECONNECT_PAUSE_STEP * tries.saturating_sub(1).min(100) as u32)
                .min(MAX_RECONNECT_PAUSE)
        })
        // A server that the cluster names must be held to TLS too.
        .require_tls(!config.pems()?.is_empty() || servers.iter().any(ServerAddr::tls_required));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    options = match servers.iter().find_map(|server| Some((server.username()?, server.password())))
    {
        Some((user, Some(password))) => options.user_and_password(decoded(user), decoded(password)),
        Some((token, None)) => options.token(decoded(token)),
        None => options,
    };
    if let Some(file) = &config.credentials_file {
        let invalid = |fix: &dyn std::fmt::Display| {
            Invalid::new("nats.credentials_file", format!("{}: {fix}", file.display()))
        };
        let text = std::fs::read_to_string(file).map_err(|error| invalid(&error))?;
        options = match text.trim() {
            seed if seed.starts_with("SU") => options.nkey(seed.into()),
            _ => options
                .credentials(&text)
                .map_err(|_| invalid(&"name a .creds file, or one with a user's NKey seed"))?,
        };
    }
    if let Some(file) = config.ca_file.clone() {
        options = options.add_root_certificates(file);
    }
    if let Some((certificate, key)) = config.cert_file.clone().zip(config.key_file.clone()) {
        options = options.add_client_certificate(certificate, key);
    }
    let bare = |server: ServerAddr| {
        let mut url = server.into_inner();
        url.set_username("").and(url.set_password(None)).ok()?;
        ServerAddr::from_url(url).ok()
    };
    let servers = servers.into_iter().map(bare).collect::<Option<_>>();
    Ok((servers.ok_or(Invalid::new("nats.url", fix))?, options))
}
