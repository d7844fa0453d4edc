//! Undoes a `Content-Encoding`, a chunk at a time. It asks for each byte before it takes it.

use std::{
    io::{self, Write},
    sync::Arc,
};

use http::{HeaderMap, header::CONTENT_ENCODING};
use parking_lot::Mutex;

/// A stream may refer back by at most this power of two, which is 32 MiB.
const MAX_WINDOW_LOG: u32 = 25;
const MIN_ZSTD_WINDOW_LOG: u32 = 10;
/// A zstd frame's header is no longer than this, up to the size of its window.
const MAX_HEADER_BYTES: usize = 18;
const BROTLI_BUFFER_BYTES: usize = 8192;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Undecodable {
    #[error("the content encoding is unknown, or the body is not in it")]
    Encoding,
    #[error("the body is past the limit once decoded")]
    TooLarge,
    #[error("there is no memory to spare for it")]
    NoRoom,
}

/// Memory that has to be asked for.
pub trait Space: Send + 'static {
    /// Whether it now has this size.
    #[must_use]
    fn resize(&mut self, bytes: usize) -> bool;
}

pub struct Decoder<S> {
    encoding: Encoding,
    /// Made once the stream's first bytes have said how much it needs.
    input: Option<Box<dyn Write + Send>>,
    header: Vec<u8>,
    output: Output<S>,
}

#[derive(Clone, Copy)]
enum Encoding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl<S: Space> Decoder<S> {
    /// `None` if the body has no encoding. One chunk may decode to at most `limit_bytes`.
    pub fn for_body(
        headers: &HeaderMap,
        limit_bytes: usize,
        space: S,
    ) -> Result<Option<Self>, Undecodable> {
        let Some(encoding) = headers.get(CONTENT_ENCODING) else { return Ok(None) };
        let encoding = match &encoding.as_bytes().to_ascii_lowercase()[..] {
            b"" | b"identity" => return Ok(None),
            b"gzip" | b"x-gzip" => Encoding::Gzip,
            b"deflate" => Encoding::Deflate,
            b"br" => Encoding::Brotli,
            b"zstd" => Encoding::Zstd,
            _ => return Err(Undecodable::Encoding),
        };
        let (bytes, space) = (Vec::new(), Some(space));
        let decoded =
            Decoded { bytes, limit_bytes, own_bytes: 0, space, refusal: None, is_committed: false };
        let output = Output(Arc::new(decoded.into()));
        Ok(Some(Self { encoding, input: None, header: Vec::new(), output }))
    }

    /// Everything that can be decoded so far and has not been returned before. It counts against
    /// the space until the next call.
    pub fn decode(&mut self, mut chunk: &[u8]) -> Result<Vec<u8>, Undecodable> {
        let input = match &mut self.input {
            Some(input) => input,
            None => {
                let start;
                (start, chunk) =
                    chunk.split_at(chunk.len().min(MAX_HEADER_BYTES - self.header.len()));
                self.header.extend(start);
                let Some(input) = self.open()? else { return Ok(Vec::new()) };
                self.input.insert(input)
            }
        };
        let header = std::mem::take(&mut self.header);
        let written = input.write_all(&header).and_then(|()| input.write_all(chunk));
        let written = written.and(input.flush());
        let mut decoded = self.output.0.lock();
        match (decoded.refusal, written) {
            (Some(refusal), _) => Err(refusal),
            (_, Err(_)) if decoded.bytes.is_empty() => Err(Undecodable::Encoding),
            // What came before a fault is good, and the fault may only be padding.
            _ => Ok(std::mem::take(&mut decoded.bytes)),
        }
    }

    /// From now on a lack of space is no reason to fail, since what is decoded is on its way to
    /// somebody. The window stays counted.
    pub fn commit(&mut self) {
        self.output.0.lock().is_committed = true;
    }

    /// A whole body, with the space that it takes.
    pub fn decode_all(mut self, body: &[u8]) -> Result<(Vec<u8>, S), Undecodable> {
        let bytes = self.decode(body)?;
        let space = self.output.0.lock().space.take();
        drop(self);
        let mut space = space.ok_or(Undecodable::NoRoom)?;
        space.resize(bytes.len()).then_some((bytes, space)).ok_or(Undecodable::NoRoom)
    }

    /// `None` until enough of the header has come.
    fn open(&self) -> Result<Option<Box<dyn Write + Send>>, Undecodable> {
        let Some(window_log) = self.encoding.window_log(&self.header) else { return Ok(None) };
        if window_log > MAX_WINDOW_LOG {
            return Err(Undecodable::TooLarge);
        }
        self.output.0.lock().make_room((1 << window_log) + self.encoding.table_bytes(), 0)?;
        let sink = Output(self.output.0.clone());
        Ok(Some(match self.encoding {
            Encoding::Gzip => Box::new(flate2::write::MultiGzDecoder::new(sink)),
            Encoding::Deflate => Box::new(flate2::write::ZlibDecoder::new(sink)),
            Encoding::Brotli => {
                Box::new(brotli_decompressor::DecompressorWriter::new(sink, BROTLI_BUFFER_BYTES))
            }
            Encoding::Zstd => {
                let decoder = zstd::stream::write::Decoder::new(sink);
                // A later frame gets no larger a window than the first.
                let limited = decoder.and_then(|mut it| it.window_log_max(window_log).map(|()| it));
                Box::new(limited.map_err(|_| Undecodable::Encoding)?)
            }
        }))
    }
}

impl Encoding {
    /// How far back the stream may refer, as a power of two. A decoder keeps that much.
    fn window_log(self, header: &[u8]) -> Option<u32> {
        let first = u32::from(*header.first()?);
        Some(match self {
            Self::Gzip | Self::Deflate => 15,
            // RFC 7932, section 9.1. The last is an extension for windows of up to 1 GiB.
            Self::Brotli => match (first & 1, first >> 1 & 7, first >> 4 & 7) {
                (1, 0, 1) => 30,
                (1, more, _) => 17 + more,
                _ => 16,
            },
            Self::Zstd => zstd_window(header)?
                .max(1)
                .checked_next_power_of_two()
                .map_or(u64::BITS, u64::ilog2)
                .max(MIN_ZSTD_WINDOW_LOG),
        })
    }

    /// What a decoder needs beside its window, at the most.
    fn table_bytes(self) -> usize {
        match self {
            Self::Gzip | Self::Deflate => 128 * 1024,
            Self::Zstd => 512 * 1024,
            Self::Brotli => 4 * 1024 * 1024,
        }
    }
}

/// RFC 8878, section 3.1.1.1. A frame of one segment has its content's size for a window.
fn zstd_window(header: &[u8]) -> Option<u64> {
    let (flags, rest) = header.get(4..)?.split_first()?;
    if flags & 0x20 == 0 {
        let base = 1_u64 << (MIN_ZSTD_WINDOW_LOG + u32::from(rest.first()? >> 3));
        return Some(base + base / 8 * u64::from(rest[0] & 7));
    }
    let (dictionary_bytes, size_bytes) = ([0, 1, 2, 4][usize::from(flags & 3)], 1 << (flags >> 6));
    let size = rest.get(dictionary_bytes..dictionary_bytes + size_bytes)?;
    let size = size.iter().rfold(0, |size, byte| size << 8 | u64::from(*byte));
    Some(size.saturating_add(if size_bytes == 2 { 256 } else { 0 }))
}

struct Decoded<S> {
    bytes: Vec<u8>,
    limit_bytes: usize,
    /// The decoder's window and tables.
    own_bytes: usize,
    space: Option<S>,
    refusal: Option<Undecodable>,
    is_committed: bool,
}

impl<S: Space> Decoded<S> {
    fn make_room(&mut self, own_bytes: usize, more_bytes: usize) -> Result<(), Undecodable> {
        let bytes = self.bytes.len() + more_bytes;
        self.own_bytes = own_bytes;
        self.refusal = self.refusal.or_else(|| match &mut self.space {
            _ if bytes > self.limit_bytes => Some(Undecodable::TooLarge),
            Some(space) => (!space.resize(own_bytes + bytes) && !self.is_committed)
                .then_some(Undecodable::NoRoom),
            None => Some(Undecodable::NoRoom),
        });
        self.refusal.map_or(Ok(()), Err)
    }
}

/// Shared, because each library's decoder owns the writer that it is given.
struct Output<S>(Arc<Mutex<Decoded<S>>>);

impl<S: Space> Write for Output<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut decoded = self.0.lock();
        let own_bytes = decoded.own_bytes;
        decoded.make_room(own_bytes, bytes.len()).map_err(io::Error::other)?;
        decoded.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1024 * 1024;

    /// It has this many bytes, and notes the most that it gave.
    struct Fixed(usize, Arc<Mutex<usize>>);

    impl Space for Fixed {
        fn resize(&mut self, bytes: usize) -> bool {
            let mut most = self.1.lock();
            *most = if bytes <= self.0 { bytes.max(*most) } else { *most };
            bytes <= self.0
        }
    }

    fn decoder(encoding: &str, space: usize) -> (Decoder<Fixed>, Arc<Mutex<usize>>) {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, encoding.parse().unwrap())]);
        let most = Arc::<Mutex<usize>>::default();
        (Decoder::for_body(&headers, 8 * MIB, Fixed(space, most.clone())).unwrap().unwrap(), most)
    }

    #[test]
    fn a_window_is_asked_for_before_it_is_made() {
        let text = vec![b'a'; 3 * MIB];
        let [streamed, sized] = [
            zstd::encode_all(&text[..], 3).unwrap(),
            zstd::bulk::compress(&text[..300], 3).unwrap(),
        ];
        for (encoding, body, space, expected) in [
            ("zstd", &streamed[..], 6 * MIB, Ok(3 * MIB)),
            ("zstd", &streamed, 5 * MIB, Err(Undecodable::NoRoom)),
            ("zstd", &sized, MIB, Ok(300)),
            (
                "zstd",
                &zstd::encode_all(&text.repeat(3)[..], 3).unwrap(),
                99 * MIB,
                Err(Undecodable::TooLarge),
            ),
            // Each is empty. The first has a window of 16 MiB, and the second one of 64 KiB.
            ("br", &[0x3f], 16 * MIB, Err(Undecodable::NoRoom)),
            ("br", &[0x06], 16 * MIB, Ok(0)),
            ("br", &[0x11, 0x1e], 2048 * MIB, Err(Undecodable::TooLarge)),
        ] {
            let decoded = decoder(encoding, space).0.decode_all(body);
            assert_eq!(decoded.map(|(bytes, _)| bytes.len()), expected, "{encoding} in {space}");
        }
    }

    #[test]
    fn a_stream_may_come_a_byte_at_a_time_and_keeps_only_its_window() {
        let text = "0123456789".repeat(MIB / 2);
        let (mut decoder, most) = decoder("zstd", usize::MAX);
        let body = zstd::encode_all(text.as_bytes(), 3).unwrap();
        let decoded = body.chunks(1).flat_map(|byte| decoder.decode(byte).unwrap());
        assert!(decoded.eq(text.bytes()));
        assert!((2 * MIB..3 * MIB).contains(&most.lock()));
    }
}
