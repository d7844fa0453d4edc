//! Undoes a `Content-Encoding`, a chunk at a time and within a limit.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use http::{HeaderMap, header::CONTENT_ENCODING};

/// Caps the memory that a zstd frame can ask for, at 32 MiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 25;
const BROTLI_BUFFER_BYTES: usize = 8192;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecodable {
    #[error("the content encoding is unknown, or the body is not in it")]
    Encoding,
    #[error("the body is past the limit once decoded")]
    TooLarge,
}

pub struct Decoder {
    input: Box<dyn Write + Send>,
    output: Output,
}

impl Decoder {
    /// `None` if the body has no encoding. One chunk may decode to at most `limit_bytes`.
    pub fn for_body(headers: &HeaderMap, limit_bytes: usize) -> Result<Option<Self>, Undecodable> {
        let Some(encoding) = headers.get(CONTENT_ENCODING) else { return Ok(None) };
        let output = Output(Arc::new(Mutex::new(Decoded { limit_bytes, ..Decoded::default() })));
        let sink = output.clone();
        let input: Box<dyn Write + Send> = match &encoding.as_bytes().to_ascii_lowercase()[..] {
            b"" | b"identity" => return Ok(None),
            b"gzip" | b"x-gzip" => Box::new(flate2::write::MultiGzDecoder::new(sink)),
            b"deflate" => Box::new(flate2::write::ZlibDecoder::new(sink)),
            b"br" => {
                Box::new(brotli_decompressor::DecompressorWriter::new(sink, BROTLI_BUFFER_BYTES))
            }
            b"zstd" => Box::new(zstd_decoder(sink).map_err(|_| Undecodable::Encoding)?),
            _ => return Err(Undecodable::Encoding),
        };
        Ok(Some(Self { input, output }))
    }

    /// Everything that can be decoded so far and has not been returned before.
    pub fn decode(&mut self, chunk: &[u8]) -> Result<Vec<u8>, Undecodable> {
        let written = self.input.write_all(chunk).and(self.input.flush());
        let mut decoded = self.output.lock();
        match written {
            _ if decoded.overflowed => Err(Undecodable::TooLarge),
            Err(_) if decoded.bytes.is_empty() => Err(Undecodable::Encoding),
            // What came before a fault is good, and the fault may only be padding.
            _ => Ok(std::mem::take(&mut decoded.bytes)),
        }
    }
}

fn zstd_decoder(sink: Output) -> io::Result<impl Write> {
    let mut decoder = zstd::stream::write::Decoder::new(sink)?;
    decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
    Ok(decoder)
}

#[derive(Default)]
struct Decoded {
    bytes: Vec<u8>,
    limit_bytes: usize,
    overflowed: bool,
}

/// Shared, because each library's decoder owns the writer that it is given.
#[derive(Clone)]
struct Output(Arc<Mutex<Decoded>>);

impl Output {
    fn lock(&self) -> MutexGuard<'_, Decoded> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut decoded = self.lock();
        decoded.overflowed |= decoded.bytes.len() + bytes.len() > decoded.limit_bytes;
        if decoded.overflowed {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        decoded.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
