//! A company's proxy, which asks for a password. Whatever host it is asked for, it connects to that
//! port on loopback, so a name that does not resolve can be reached only through it.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use axum::http::Uri;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

/// The user is `ann` and the password `p@ss word`.
const LOGIN: &str = "ann:p%40ss%20word";
const AUTHORIZATION: &str = "Basic YW5uOnBAc3Mgd29yZA==";

pub struct CompanyProxy {
    /// With the password.
    pub url: String,
    asked: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl CompanyProxy {
    pub async fn start() -> anyhow::Result<Self> {
        let (listener, asked) = (TcpListener::bind("127.0.0.1:0").await?, Arc::default());
        let (url, log) = (format!("http://{LOGIN}@{}", listener.local_addr()?), Arc::clone(&asked));
        let task = tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(connection), Arc::clone(&log)));
            }
        });
        Ok(Self { url, asked, _task: AbortOnDropHandle::new(task) })
    }

    /// The method and the target of each connection's first request.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn serve(
    mut outside: BufReader<TcpStream>,
    log: Arc<Mutex<Vec<String>>>,
) -> anyhow::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && outside.read_line(&mut head).await? > 0 {}
    let (asked, _) = head.split_once(" HTTP/").context("no request")?;
    let (method, target) = asked.split_once(' ').context("no target")?;
    if !head.contains(AUTHORIZATION) {
        let refusal =
            "HTTP/1.1 407 Who is it?\r\nproxy-authenticate: Basic\r\ncontent-length: 0\r\n\r\n";
        return Ok(outside.write_all(refusal.as_bytes()).await?);
    }
    log.lock().unwrap_or_else(PoisonError::into_inner).push(asked.into());
    let url: Uri = target.parse()?;
    let mut inside = TcpStream::connect(("127.0.0.1", url.port_u16().unwrap_or(80))).await?;
    if method == "CONNECT" {
        outside.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?;
    } else {
        let head = head.replacen(target, url.path_and_query().context("no path")?.as_str(), 1);
        let lines = head.split_inclusive('\n').filter(|line| !line.contains(AUTHORIZATION));
        // It reads only a connection's first request, so there must be no second.
        let head = lines.collect::<String>().replacen("\r\n", "\r\nconnection: close\r\n", 1);
        inside.write_all(head.as_bytes()).await?;
    }
    Ok(tokio::io::copy_bidirectional(&mut outside, &mut inside).await.map(drop)?)
}
