//! An agent's connection, with hyper's buffers for it kept small.
//!
//! hyper doubles its read buffer whenever a read fills it, keeps it for as long as a stream stays
//! open, and queues hundreds of kilobytes for a peer that does not read. Its one setting for those
//! also limits the size of headers. So reads are kept short here, and a reply learns when to wait.

use std::{
    cell::Cell,
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio_util::io::poll_read_buf;

/// One less than hyper's first buffer, which therefore never grows.
const PIECE_BYTES: usize = 8 * 1024 - 1;
/// What one system call takes of a large request. It is held only until hyper has had it.
const BULK_BYTES: usize = 15 * PIECE_BYTES;
/// Once this much of a reply waits to be written, no more is taken from the provider.
const MAX_QUEUED_BYTES: usize = 4 * 1024;

thread_local! {
    /// Freed, its used pages would go to open streams, which leave most of their buffers untouched.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Paced<T> {
    inner: T,
    flow: Flow,
    ahead: Vec<u8>,
    /// How much of that has been handed on.
    handed_bytes: usize,
    /// The last read suggests that much more is waiting.
    is_in_bulk: bool,
}

/// How much hyper has been given since it last had nothing left to write.
#[derive(Clone, Default)]
pub(crate) struct Flow(Arc<AtomicUsize>);

impl Flow {
    pub fn queue(&self, bytes: usize) {
        self.0.fetch_add(bytes, Relaxed);
    }

    /// Until all that hyper has is written.
    pub fn block(&self) {
        self.queue(MAX_QUEUED_BYTES);
    }

    /// If so, the connection's task is woken once it is not.
    pub fn is_blocked(&self) -> bool {
        self.0.load(Relaxed) >= MAX_QUEUED_BYTES
    }
}

impl<T> Paced<T> {
    pub fn new(inner: T, flow: Flow) -> Self {
        Self { inner, flow, ahead: Vec::new(), handed_bytes: 0, is_in_bulk: false }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Paced<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { inner, ahead, handed_bytes, is_in_bulk, .. } = &mut *self;
        let (room, before) = (buffer.remaining().min(PIECE_BYTES), buffer.filled().len());
        if ahead.is_empty() && !std::mem::take(is_in_bulk) {
            ready!(Pin::new(&mut inner.take(room as u64)).poll_read(context, buffer))?;
            *is_in_bulk = buffer.filled().len() - before == room;
            return Poll::Ready(Ok(()));
        }
        let mut read = Poll::Ready(Ok(0));
        if ahead.is_empty() {
            *ahead = SPARE.take();
            ahead.reserve(BULK_BYTES);
            read = poll_read_buf(Pin::new(inner), context, ahead);
            *is_in_bulk = ahead.len() >= BULK_BYTES;
        }
        let rest = &ahead[*handed_bytes..];
        buffer.put_slice(&rest[..rest.len().min(room)]);
        *handed_bytes += rest.len().min(room);
        if *handed_bytes == ahead.len() {
            ahead.clear();
            SPARE.set(std::mem::take(ahead));
            *handed_bytes = 0;
        }
        read.map_ok(drop)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Paced<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    /// hyper flushes only once its own queue is empty.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.flow.0.swap(0, Relaxed) >= MAX_QUEUED_BYTES {
            context.waker().wake_by_ref();
        }
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn bytes_pass_whole_and_in_short_pieces_however_they_come() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let sent: Vec<_> = (0..rng.usize(..BULK_BYTES * 3)).map(|_| rng.u8(..)).collect();
            let (mut far, near) = duplex(rng.usize(100..BULK_BYTES * 2));
            let (mut paced, mut read) = (Paced::new(near, Flow::default()), Vec::<u8>::new());
            let write = async {
                far.write_all(&sent).await.unwrap();
                drop(far);
            };
            let read_all = async {
                loop {
                    let mut piece = vec![0; rng.usize(1..PIECE_BYTES * 3)];
                    let length = paced.read(&mut piece).await.unwrap();
                    assert!(length <= PIECE_BYTES);
                    read.extend(&piece[..length]);
                    if length == 0 {
                        break;
                    }
                }
            };
            tokio::join!(write, read_all);
            assert!(read == sent);
            assert!(paced.ahead.capacity() == 0);
        }
    }
}
