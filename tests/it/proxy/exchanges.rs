//! The ways in which a provider may frame a reply and treat a connection, byte by byte.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::{Body, Bytes},
    http::{Request, Response},
};
use futures_util::{StreamExt, future::join_all, stream};
use rig::{Kind, PATIENCE};
use scripted::{send, story};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    join,
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

use crate::stage::{Gate, Stage};

const WHOLE: &str = "HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n0123456789";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

/// A gateway with one pool, and a provider that each test plays itself.
struct Line {
    listener: TcpListener,
    url: String,
    stage: Stage,
}

struct Provider(BufReader<TcpStream>);

impl Line {
    async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let toml = format!("gateway.threads = 1\nupstreams.raw = 'http://{address}'");
        let stage = Stage::new(Kind::Embedded, &toml, story::provide).await;
        Self { listener, url: format!("{}/u/raw/v1/files", stage.url()), stage }
    }

    async fn accept(&self) -> Provider {
        let (stream, _) = timeout(PATIENCE, self.listener.accept()).await.unwrap().unwrap();
        stream.set_nodelay(true).unwrap();
        Provider(BufReader::new(stream))
    }

    async fn request(&self, method: &str, body: Body) -> Response<Body> {
        let request = Request::builder().method(method).uri(&self.url).body(body).unwrap();
        let reply = timeout(PATIENCE, runtime::client::new().request(request)).await;
        reply.unwrap().unwrap().map(Body::new)
    }

    /// The status, the body as far as it came, and whether it came to its end.
    async fn get(&self) -> (u16, String, bool) {
        read(self.request("GET", Body::empty()).await).await
    }
}

async fn read(reply: Response<Body>) -> (u16, String, bool) {
    let status = reply.status().as_u16();
    let (mut chunks, mut text) = (reply.into_body().into_data_stream(), String::new());
    while let Some(chunk) = timeout(PATIENCE, chunks.next()).await.unwrap() {
        let Ok(chunk) = chunk else { return (status, text, false) };
        text += str::from_utf8(&chunk).unwrap();
    }
    (status, text, true)
}

impl Provider {
    async fn read_to(&mut self, end: &str) -> String {
        let mut read = String::new();
        while !read.ends_with(end) {
            assert_ne!(timeout(PATIENCE, self.0.read_line(&mut read)).await.unwrap().unwrap(), 0);
        }
        read
    }

    async fn say(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    async fn is_hung_up_on(&mut self) {
        assert_eq!(timeout(PATIENCE, self.0.read(&mut [0])).await.unwrap().unwrap(), 0);
    }

    async fn answer(&mut self, reply: &str) {
        self.read_to("\r\n\r\n").await;
        self.say(reply).await;
    }
}

#[tokio::test]
async fn every_framing_arrives_whole_however_it_is_split_and_keeps_its_connection() {
    let (line, rng) = (Line::new().await, &mut fastrand::Rng::with_seed(1));
    let (_, mut provider) = join!(line.get(), async {
        let mut provider = line.accept().await;
        provider.answer(WHOLE).await;
        provider
    });
    let chunks = "3;request=0123456789abcdef\r\n012\r\n7\r\n3456789\r\n0\r\n";
    let interim = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n";
    let framings = [
        (WHOLE.to_owned(), 200, "0123456789"),
        (format!("{interim}{WHOLE}"), 200, "0123456789"),
        (format!("{CHUNKED}{chunks}\r\n"), 200, "0123456789"),
        (format!("{CHUNKED}{chunks}x-sum: 1\r\n\r\n"), 200, "0123456789"),
        (CHUNKED.replace("OK", "OK\r\ncontent-length: 1") + chunks + "\r\n", 200, "0123456789"),
        (format!("{CHUNKED}0\r\n\r\n"), 200, ""),
        (WHOLE.replace("200 OK", "307 Temporary Redirect\r\nlocation: /a"), 307, "0123456789"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n".into(), 200, ""),
        ("HTTP/1.1 204 No Content\r\n\r\n".into(), 204, ""),
        ("HTTP/1.1 304 Not Modified\r\ncontent-length: 10\r\n\r\n".into(), 304, ""),
    ];
    for most in [1000, 9, 3] {
        for (reply, status, body) in &framings {
            let (got, ()) = join!(line.get(), async {
                provider.read_to("\r\n\r\n").await;
                let mut rest = &reply[..];
                while !rest.is_empty() {
                    let piece;
                    (piece, rest) = rest.split_at(rng.usize(1..most).min(rest.len()));
                    provider.say(piece).await;
                    sleep(Duration::from_micros(100)).await;
                }
            });
            assert_eq!(got, (*status, (*body).to_owned(), true), "{reply}");
        }
    }
}

#[tokio::test]
async fn a_connection_that_the_provider_is_done_with_is_not_used_again() {
    let line = Line::new().await;
    for (reply, closes) in [
        (WHOLE.replace("OK", "OK\r\nconnection: close"), false),
        (WHOLE.replace("1.1", "1.0"), false),
        (format!("{WHOLE}HTTP/1.1 408 Request Timeout\r\n\r\n"), false),
        (WHOLE.replace("content-length: 10\r\n", ""), true),
        (WHOLE.to_owned(), true),
        (WHOLE.replace("OK", "OK\r\nconnection: close"), true),
    ] {
        let (got, mut provider) = join!(line.get(), async {
            let mut provider = line.accept().await;
            provider.answer(&reply).await;
            if closes {
                provider.0.shutdown().await.unwrap();
            }
            provider
        });
        assert_eq!(got, (200, "0123456789".into(), true), "{reply}");
        if reply != WHOLE {
            provider.is_hung_up_on().await;
        }
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_arrives_as_far_as_it_came_and_is_never_taken_for_whole() {
    let line = Line::new().await;
    let endless = format!("HTTP/1.1 200 OK\r\nx-long: {}", "x".repeat(500_000));
    for (reply, status, text) in [
        (WHOLE[..WHOLE.len() - 7].to_owned(), 200, "012"),
        (format!("{CHUNKED}3\r\n012\r\n"), 200, "012"),
        (format!("{CHUNKED}9\r\n012"), 200, "012"),
        (format!("{CHUNKED}3\r\n012\r\nno size\r\n"), 200, "012"),
        (CHUNKED.replace("1.1", "1.0"), 502, "HTTP/1.0"),
        (String::new(), 502, "closed before"),
        ("HTTP/1.1 200 OK\r\ncontent-le".into(), 502, "closed before"),
        ("SSH-2.0\r\n\r\n".into(), 502, "`raw`"),
        (endless, 502, "too long"),
    ] {
        let (got, ()) = join!(line.get(), async {
            let mut provider = line.accept().await;
            provider.read_to("\r\n\r\n").await;
            let _ = provider.0.write_all(reply.as_bytes()).await;
        });
        assert!(got.0 == status, "{got:?}");
        assert!(got.1.contains(text), "{got:?}");
        assert!(got.2 == (status == 502), "{got:?}");
    }
    assert_eq!(line.stage.gateway().process.log().matches("reply broke off").count(), 4);
}

#[tokio::test]
async fn a_providers_own_reason_is_passed_on() {
    let line = Line::new().await;
    let (reply, ()) = join!(line.request("GET", Body::empty()), async {
        line.accept().await.answer(&WHOLE.replace("200 OK", "529 Overloaded")).await;
    });
    let reason = reply.extensions().get::<hyper::ext::ReasonPhrase>().unwrap();
    assert_eq!((reply.status().as_u16(), reason.as_bytes()), (529, &b"Overloaded"[..]));
}

#[tokio::test]
async fn an_upload_that_its_reply_overtakes_goes_on_to_its_end_or_its_failure() {
    const END: &str = "2\r\nok\r\n0\r\n\r\n";
    for (early, late, breaks) in [("", END, false), (END, "", false), ("", "", true)] {
        let (line, gate) = (Line::new().await, Gate::closed());
        let held = gate.clone();
        let body = Body::from_stream(stream::once(async move {
            held.pass().await;
            if breaks { Err("the agent has gone") } else { Ok("body") }
        }));
        let agent = async {
            let reply = line.request("PUT", body).await;
            gate.open();
            read(reply).await
        };
        let (got, ()) = join!(agent, async {
            let (mut provider, host) = (line.accept().await, line.listener.local_addr().unwrap());
            assert_eq!(
                provider.read_to("\r\n\r\n").await,
                format!(
                    "PUT /v1/files HTTP/1.1\r\nhost: {host}\r\ntransfer-encoding: chunked\r\n\r\n"
                )
            );
            provider.say(&format!("{CHUNKED}{early}")).await;
            if breaks {
                return provider.is_hung_up_on().await;
            }
            assert_eq!(provider.read_to("0\r\n\r\n").await, "4\r\nbody\r\n0\r\n\r\n");
            provider.say(late).await;
        });
        assert_eq!(got, (200, if breaks { "" } else { "ok" }.into(), !breaks));
    }
}

#[tokio::test]
async fn hundreds_of_connections_that_close_at_once_fail_no_request() {
    let line = Line::new().await;
    for count in [200, 1] {
        let (got, ()) = join!(join_all((0..count).map(|_| line.get())), async {
            let mut providers = Vec::new();
            for _ in 0..count {
                providers.push(line.accept().await);
            }
            join_all(providers.iter_mut().map(|provider| provider.answer(WHOLE))).await;
        });
        assert!(got.iter().all(|got| *got == (200, "0123456789".into(), true)));
    }
}

#[tokio::test]
async fn a_refusal_that_comes_before_the_whole_request_is_passed_on() {
    let line = Line::new().await;
    let body = stream::iter([Ok::<_, Infallible>(Bytes::from("x"))]).chain(stream::pending());
    let head = Request::put(&line.url).header("content-length", 1000);
    let (reply, ()) = join!(send((head, Body::from_stream(body))), async {
        line.accept().await.answer(&WHOLE.replace("200 OK", "413 Payload Too Large")).await;
    });
    let reply = reply.unwrap();
    assert_eq!((reply.status.as_u16(), &reply.body[..]), (413, &b"0123456789"[..]));
}
