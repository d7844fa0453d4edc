//! Streams the lines of a file, which may be compressed.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
};

use axum::http::{HeaderMap, HeaderValue, header::CONTENT_ENCODING};
use wire::{Decoder, Space};

pub const MAX_LINE_MIB: usize = 64;
const BUFFER_BYTES: usize = 256 * 1024;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// Zstandard can make 32 MiB of this much, which is within the limit of a line.
const COMPRESSED_CHUNK_BYTES: usize = 1024;

pub struct Lines {
    input: Box<dyn BufRead>,
    max_bytes: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Text(String),
    TooLong,
}

impl Lines {
    pub fn open(file: &Path) -> io::Result<Self> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, File::open(file)?);
        let input: Box<dyn BufRead> = match input.fill_buf()?.starts_with(&ZSTD_MAGIC) {
            true => Box::new(BufReader::new(Decompressed::of(input)?)),
            false => Box::new(input),
        };
        Ok(Self { input, max_bytes: MAX_LINE_MIB << 20 })
    }

    /// `None` at the file's end.
    pub fn next_line(&mut self) -> io::Result<Option<Line>> {
        let mut bytes = Vec::new();
        let length = (&mut self.input).take(self.max_bytes as u64).read_until(b'\n', &mut bytes)?;
        if length == self.max_bytes && !bytes.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
            return Ok(Some(Line::TooLong));
        }
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok((length > 0).then_some(Line::Text(text)))
    }
}

struct Decompressed {
    input: BufReader<File>,
    decoder: Decoder<Unshared>,
    decoded: Cursor<Vec<u8>>,
}

/// One file is read at a time, so the decoder's own limits are enough.
struct Unshared;

impl Space for Unshared {
    fn resize(&mut self, _: usize) -> bool {
        true
    }
}

impl Decompressed {
    fn of(input: BufReader<File>) -> io::Result<Self> {
        let zstd = HeaderMap::from_iter([(CONTENT_ENCODING, HeaderValue::from_static("zstd"))]);
        let decoder = Decoder::for_body(&zstd, MAX_LINE_MIB << 20, Unshared).ok().flatten();
        Ok(Self { input, decoder: decoder.ok_or_else(undecodable)?, decoded: Cursor::default() })
    }
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut chunk = [0; COMPRESSED_CHUNK_BYTES];
        while self.decoded.fill_buf()?.is_empty() {
            let length @ 1.. = self.input.read(&mut chunk)? else { break };
            let decoded = self.decoder.decode(&chunk[..length]).map_err(|_| undecodable())?;
            self.decoded = Cursor::new(decoded);
        }
        self.decoded.read(buffer)
    }
}

fn undecodable() -> io::Error {
    io::Error::other("it cannot be decompressed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_past_the_limit_is_skipped_and_the_next_is_read() {
        let mut lines = Lines { input: Box::new(&b"one\n0123456789\n\xffend"[..]), max_bytes: 8 };
        let read: Vec<_> = std::iter::from_fn(|| lines.next_line().unwrap()).collect();
        let text = |text: &str| Line::Text(text.into());
        assert_eq!(read, [text("one\n"), Line::TooLong, text("\u{fffd}end")]);
    }
}
