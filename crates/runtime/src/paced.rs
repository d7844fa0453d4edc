//! A connection that keeps the buffers on both sides of it small.
//!
//! hyper doubles its read buffer whenever a read fills it, keeps it for as long as a stream stays
//! open, and queues hundreds of kilobytes for a peer that does not read. Its one setting for those
//! also limits the size of headers. So reads are kept short here, and a blocked write is told.

use std::{
    cell::Cell,
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio_util::io::poll_read_buf;

/// One less than hyper's first buffer, which therefore never grows.
const PIECE_BYTES: usize = 8 * 1024 - 1;
/// What one system call takes of a large request. It is held only until hyper has had it.
const BULK_BYTES: usize = 15 * PIECE_BYTES;
/// A stream whose agent does not read holds two of these.
const PROVIDERS_PIECE_BYTES: usize = 4000;

thread_local! {
    /// Freed, its used pages would go to open streams, which leave most of their buffers untouched.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

const FLOWING: u8 = 0;
const BLOCKED: u8 = 1;
const AWAITED: u8 = 2;

pub struct Paced<T> {
    inner: T,
    flow: Flow,
    /// It reads ahead and gathers its writes. A provider must be read no faster than its agent reads.
    is_agents: bool,
    ahead: Vec<u8>,
    /// How much of that has been handed on.
    handed_bytes: usize,
    /// The last read suggests that much more is waiting.
    is_in_bulk: bool,
    /// How much was offered when a write was last put off.
    put_off_bytes: usize,
}

/// Whether the peer has taken all that was written.
#[derive(Clone, Default)]
pub struct Flow(Arc<AtomicU8>);

impl Flow {
    /// If it has not, the task that writes is woken once it has.
    pub fn is_blocked(&self) -> bool {
        self.0.load(Relaxed) != FLOWING && self.0.swap(AWAITED, Relaxed) != FLOWING
    }
}

impl<T> Paced<T> {
    pub fn to_provider(inner: T) -> Self {
        let (flow, ahead, handed_bytes) = Default::default();
        Self {
            inner,
            flow,
            is_agents: false,
            ahead,
            handed_bytes,
            is_in_bulk: false,
            put_off_bytes: 0,
        }
    }

    pub fn to_agent(inner: T) -> Self {
        Self { is_agents: true, ..Self::to_provider(inner) }
    }

    pub fn flow(&self) -> Flow {
        self.flow.clone()
    }

    pub(crate) fn inner(&self) -> &T {
        &self.inner
    }

    /// hyper hands a body on one piece at a time, and each write is a system call and a packet. So a
    /// short write is put off, while the thread's other tasks run, for as long as that makes it grow.
    fn puts_off(&mut self, bytes: usize) -> bool {
        let is_short = bytes < PIECE_BYTES && self.flow.0.load(Relaxed) == FLOWING;
        let puts_off = self.is_agents && is_short && bytes > self.put_off_bytes;
        self.put_off_bytes = if puts_off { bytes } else { 0 };
        puts_off
    }

    fn noted<R>(&self, written: Poll<R>) -> Poll<R> {
        if written.is_pending() {
            self.flow.0.fetch_max(BLOCKED, Relaxed);
        }
        written
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Paced<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { inner, is_agents, ahead, handed_bytes, is_in_bulk, .. } = &mut *self;
        let most = if *is_agents { PIECE_BYTES } else { PROVIDERS_PIECE_BYTES };
        let (room, before) = (buffer.remaining().min(most), buffer.filled().len());
        if ahead.is_empty() && !std::mem::take(is_in_bulk) {
            ready!(Pin::new(&mut inner.take(room as u64)).poll_read(context, buffer))?;
            *is_in_bulk = *is_agents && buffer.filled().len() - before == room;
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
        let written = Pin::new(&mut self.inner).poll_write(context, bytes);
        self.noted(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.puts_off(slices.iter().map(|slice| slice.len()).sum()) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let written = Pin::new(&mut self.inner).poll_write_vectored(context, slices);
        self.noted(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner().is_write_vectored()
    }

    /// hyper flushes only once its own queue is empty.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.flow.0.load(Relaxed) != FLOWING && self.flow.0.swap(FLOWING, Relaxed) == AWAITED {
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
            let (mut paced, mut read) = (Paced::to_agent(near), Vec::<u8>::new());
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
            assert!(read == sent && paced.ahead.capacity() == 0);
        }
    }
}
