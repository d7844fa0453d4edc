//! A connection that keeps the buffers on both sides of it small.
//!
//! hyper doubles its read buffer whenever a read fills it, keeps it for as long as a stream stays
//! open, and queues hundreds of kilobytes for a peer that does not read. Its one setting for those
//! also limits the size of headers. So reads are kept short here, and a blocked write is told.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, Take};

const FLOWING: u8 = 0;
const BLOCKED: u8 = 1;
const AWAITED: u8 = 2;

pub struct Paced<T> {
    inner: Take<T>,
    buffer_bytes: u64,
    flow: Flow,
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

impl<T: AsyncRead> Paced<T> {
    /// `buffer_bytes` is a power of two, from hyper's first size of 8 KiB.
    pub fn new(inner: T, buffer_bytes: u64) -> Self {
        Self { inner: inner.take(0), buffer_bytes, flow: Flow::default() }
    }

    pub fn flow(&self) -> Flow {
        self.flow.clone()
    }

    pub(crate) fn inner(&self) -> &T {
        self.inner.get_ref()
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
        let short = self.buffer_bytes - 1;
        self.inner.set_limit(short);
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Paced<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(self.inner.get_mut()).poll_write(context, bytes);
        self.noted(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(self.inner.get_mut()).poll_write_vectored(context, slices);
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
        Pin::new(self.inner.get_mut()).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(self.inner.get_mut()).poll_shutdown(context)
    }
}
