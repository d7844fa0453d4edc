//! Reads a reply, only when its agent asks for more of it. `ureq_proto` does the parsing.

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, ready},
};

use axum::{
    body::{Body, HttpBody},
    response::Response,
};
use bytes::Bytes;
use futures_util::FutureExt;
use http::{
    Method, Request, Version,
    header::{CONTENT_LENGTH, TRANSFER_ENCODING},
};
use hyper::{
    body::{Frame, SizeHint},
    ext::ReasonPhrase,
};
use tokio::io::{AsyncRead, ReadBuf};
use tokio_util::task::AbortOnDropHandle;
use ureq_proto::{
    BodyMode,
    client::{
        Call, RecvBodyResult, RecvResponseResult, SendRequestResult,
        state::{RecvBody, RecvResponse},
    },
};

use super::{
    Failure, MAX_HEAD_BYTES,
    pool::{Connection, Origin, Pool, ReadSide, WriteSide},
};

/// A stream whose agent does not read holds one of these.
const PIECE_BYTES: usize = 8 * 1024;
pub(super) const CUT_OFF: &str = "connection closed before message completed";

/// How the request stood when its reply began.
pub(super) enum Upload {
    Done(WriteSide, Origin),
    /// Its connection cannot be used again.
    Spent,
    /// It goes on, unless the reply is dropped or closes the connection.
    Overtaken(AbortOnDropHandle<Result<Option<WriteSide>, Failure>>),
}

pub(super) struct ReplyStart {
    head: http::Response<()>,
    rest: RecvResponseResult,
    input: Input,
}

struct Input {
    reader: ReadSide,
    unparsed: Vec<u8>,
}

/// `None` once it has ended.
struct Incoming(Option<Unended>);

struct Unended {
    parser: Call<RecvBody>,
    input: Input,
    upload: Upload,
    pool: Pool,
}

pub(super) async fn read_head(reader: ReadSide, method: Method) -> Result<ReplyStart, Failure> {
    let (mut parser, mut input) = (parser(&method)?, Input { reader, unparsed: Vec::new() });
    loop {
        let (used, head) = parser.try_response(&input.unparsed, false)?;
        if let Some(mut head) = head {
            if head.version() == Version::HTTP_10 && head.headers().contains_key(TRANSFER_ENCODING)
            {
                return Err("an HTTP/1.0 reply cannot have a transfer encoding".into());
            }
            if let Some(reason) = own_reason(&input.unparsed, &head) {
                head.extensions_mut().insert(reason);
            }
            input.consume(used);
            return Ok(ReplyStart { head, rest: parser.proceed().ok_or(CUT_OFF)?, input });
        }
        input.consume(used);
        if used == 0 && !poll_fn(|context| input.poll_more(context)).await? {
            return Err(CUT_OFF.into());
        }
    }
}

/// A parser keeps its request for as long as the reply lasts, so it is given an empty one.
fn parser(method: &Method) -> Result<Box<Call<RecvResponse>>, Failure> {
    let mut request = Request::new(());
    *request.method_mut() = if method == Method::HEAD { Method::HEAD } else { Method::GET };
    let mut call = Call::new(request)?.proceed();
    call.write(&mut [0; 32])?;
    match call.proceed()? {
        Some(SendRequestResult::RecvResponse(parser)) => Ok(Box::new(parser)),
        _ => Err("an empty request was not complete".into()),
    }
}

/// Such as `Overloaded`, which agents show to their users.
fn own_reason(raw: &[u8], head: &http::Response<()>) -> Option<ReasonPhrase> {
    let line = raw.trim_ascii_start().split(|&byte| byte == b'\n').next()?;
    let reason = line.get("HTTP/1.1 200 ".len()..)?.trim_ascii_end();
    let is_usual = head.status().canonical_reason().map(str::as_bytes) == Some(reason);
    if is_usual { None } else { reason.try_into().ok() }
}

impl ReplyStart {
    pub fn into_reply(self, upload: Upload, pool: &Pool) -> Response {
        let Self { mut head, rest, input } = self;
        if head.headers().contains_key(TRANSFER_ENCODING) {
            head.headers_mut().remove(CONTENT_LENGTH);
        }
        let must_close = match rest {
            RecvResponseResult::RecvBody(mut parser) => {
                parser.stop_on_chunk_boundary(true);
                let body = Incoming(Some(Unended { parser, input, upload, pool: pool.clone() }));
                return head.map(|()| Body::new(body));
            }
            RecvResponseResult::Redirect(done) => done.must_close_connection(),
            RecvResponseResult::Cleanup(done) => done.must_close_connection(),
        };
        if !must_close {
            input.give_back(upload, pool);
        }
        head.map(|()| Body::empty())
    }
}

impl Input {
    /// Whether there was more.
    fn poll_more(&mut self, context: &mut Context<'_>) -> Poll<io::Result<bool>> {
        if self.unparsed.len() > MAX_HEAD_BYTES {
            return Poll::Ready(Err(io::Error::other("the reply's headers are too long")));
        }
        let mut piece = [MaybeUninit::uninit(); PIECE_BYTES];
        let mut piece = ReadBuf::uninit(&mut piece);
        ready!(Pin::new(&mut self.reader).poll_read(context, &mut piece))?;
        self.unparsed.extend(piece.filled());
        Poll::Ready(Ok(!piece.filled().is_empty()))
    }

    /// Of the chunk that starts at `start`. The parser takes only very short ones.
    fn drop_extensions(&mut self, start: usize) {
        let rest = &self.unparsed[start..];
        if let Some(end) = rest.iter().position(|&byte| byte == b'\r')
            && let Some(at) = rest[..end].iter().position(|&byte| byte == b';')
        {
            self.unparsed.drain(start + at..start + end);
        }
    }

    fn consume(&mut self, bytes: usize) {
        if bytes > 0 {
            self.unparsed = self.unparsed[bytes..].to_vec();
        }
    }

    fn give_back(self, upload: Upload, pool: &Pool) {
        match upload {
            Upload::Done(writer, origin) if self.unparsed.is_empty() => {
                pool.put(origin, Connection { reader: self.reader, writer });
            }
            Upload::Overtaken(task) => drop(task.detach()),
            Upload::Done(..) | Upload::Spent => {}
        }
    }
}

impl Unended {
    fn ends_with_connection(&self) -> bool {
        self.parser.body_mode() == BodyMode::CloseDelimited
    }

    fn is_whole(&self) -> bool {
        self.parser.can_proceed() && !self.ends_with_connection()
    }

    fn finish(self) {
        let must_close = self.parser.proceed().is_none_or(|done| match done {
            RecvBodyResult::Redirect(done) => done.must_close_connection(),
            RecvBodyResult::Cleanup(done) => done.must_close_connection(),
        });
        if !must_close {
            self.input.give_back(self.upload, &self.pool);
        }
    }

    /// As much as has come. A fault is told only once what came before it has been taken.
    fn parse(&mut self) -> Result<Vec<u8>, Failure> {
        let (mut data, mut used, mut made) = (vec![0; self.input.unparsed.len()], 0, 0);
        loop {
            if self.parser.is_on_chunk_boundary() {
                self.input.drop_extensions(used);
            }
            match self.parser.read(&self.input.unparsed[used..], &mut data[made..]) {
                Err(error) if made == 0 => return Err(error.into()),
                Ok((0, _)) | Err(_) => break,
                Ok(more) => (used, made) = (used + more.0, made + more.1),
            }
        }
        self.input.consume(used);
        data.truncate(made);
        Ok(data)
    }

    /// Empty at the end.
    fn poll_data(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<u8>, Failure>> {
        if let Upload::Overtaken(task) = &mut self.upload
            && let Poll::Ready(ended) = task.poll_unpin(context)
        {
            self.upload = Upload::Spent;
            ended??;
        }
        loop {
            let data = self.parse()?;
            if !data.is_empty() || self.is_whole() {
                return Poll::Ready(Ok(data));
            }
            if !ready!(self.input.poll_more(context))? {
                let is_end = self.ends_with_connection();
                return Poll::Ready(if is_end { Ok(data) } else { Err(CUT_OFF.into()) });
            }
        }
    }
}

impl HttpBody for Incoming {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let Some(unended) = &mut self.0 else { return Poll::Ready(None) };
        let data = ready!(unended.poll_data(context)).inspect_err(|_| self.0 = None)?;
        if let Some(ended) = self.0.take_if(|unended| data.is_empty() || unended.is_whole()) {
            ended.finish();
        }
        Poll::Ready((!data.is_empty()).then(|| Ok(Frame::data(data.into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.0.as_ref().map(|unended| unended.parser.body_mode()) {
            Some(BodyMode::LengthDelimited(bytes)) => SizeHint::with_exact(bytes),
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(0),
        }
    }
}
