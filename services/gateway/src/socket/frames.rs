//! Reads and writes a WebSocket's frames. A text message is held whole while there is room for it.
//! Anything else passes a piece at a time, as fragments of its message.

use std::io::{self, Cursor};

use bytes::{Buf, Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    time::{Instant, timeout_at},
};
use tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

use crate::{
    body::{MAX_INSPECTED_BYTES, MAX_UPLOAD},
    metrics::UNINSPECTED,
    room::{Quota, Share, Space},
};

const PIECE_BYTES: usize = 16 * 1024;
const MAX_CONTROL_BYTES: u64 = 125;
const TEXT: OpCode = OpCode::Data(Data::Text);
const MORE: OpCode = OpCode::Data(Data::Continue);

pub(super) struct Frame {
    pub opcode: OpCode,
    pub is_final: bool,
    pub payload: Bytes,
}

impl Frame {
    pub fn text(payload: Bytes) -> Self {
        Self { opcode: TEXT, is_final: true, payload }
    }

    pub fn is_whole_text(&self) -> bool {
        self.opcode == TEXT && self.is_final
    }

    /// It opens a text message that nobody will read.
    pub fn opens_unread_text(&self) -> bool {
        self.opcode == TEXT && !self.is_final
    }
}

pub(super) struct FrameReader<R> {
    from: R,
    quota: Quota,
    buffer: BytesMut,
    /// The data frame that is arriving, and how much of it has yet to.
    arriving: Option<(FrameHeader, u64)>,
    /// That of the next fragment.
    opcode: OpCode,
    held: Option<Held>,
}

/// The start of a text message.
struct Held {
    text: Vec<u8>,
    share: Share,
    deadline: Instant,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub fn new(from: R, quota: Quota) -> Self {
        Self { from, quota, buffer: BytesMut::new(), arriving: None, opcode: MORE, held: None }
    }

    /// It may be cancelled, and loses nothing then. The peer's hanging up is an error.
    pub async fn next(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(frame);
            }
            self.buffer.reserve(PIECE_BYTES / 2);
            let read = self.from.read_buf(&mut self.buffer);
            let read = match &self.held {
                Some(held) => timeout_at(held.deadline, read).await,
                None => Ok(read.await),
            };
            match read {
                Ok(Ok(0)) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(read) => drop(read?),
                Err(_) => {
                    UNINSPECTED.count("too_slow");
                    return Ok(self.give_up(&[], false));
                }
            }
        }
    }

    fn buffered(&mut self) -> io::Result<Option<Frame>> {
        loop {
            let Some((header, left)) = &mut self.arriving else {
                let mut cursor = Cursor::new(&self.buffer[..]);
                let parsed = FrameHeader::parse(&mut cursor).map_err(io::Error::other)?;
                let Some((header, length)) = parsed else { return Ok(None) };
                let header_bytes = cursor.position() as usize;
                if let OpCode::Control(_) = header.opcode {
                    return self.control(header, header_bytes, length);
                }
                self.buffer.advance(header_bytes);
                self.open(header, length);
                continue;
            };
            let length = (*left).min(self.buffer.len() as u64);
            if length == 0 && *left > 0 {
                return Ok(None);
            }
            let mut piece = self.buffer.split_to(length as usize);
            apply_mask(&mut piece, &mut header.mask);
            *left -= length;
            let ended = self.arriving.take_if(|(_, left)| *left == 0);
            if let Some(frame) = self.take(piece, ended.is_some_and(|(header, _)| header.is_final))
            {
                return Ok(Some(frame));
            }
        }
    }

    fn control(
        &mut self,
        FrameHeader { opcode, mut mask, .. }: FrameHeader,
        header_bytes: usize,
        length: u64,
    ) -> io::Result<Option<Frame>> {
        if length > MAX_CONTROL_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let end = header_bytes + length as usize;
        Ok((self.buffer.len() >= end).then(|| {
            let mut payload = self.buffer.split_to(end).split_off(header_bytes);
            apply_mask(&mut payload, &mut mask);
            Frame { opcode, is_final: true, payload: payload.freeze() }
        }))
    }

    fn open(&mut self, header: FrameHeader, length: u64) {
        if header.opcode != MORE {
            let (share, deadline) = (self.quota.share(), Instant::now() + MAX_UPLOAD);
            self.opcode = header.opcode;
            self.held = (header.opcode == TEXT).then(|| Held { text: Vec::new(), share, deadline });
        }
        self.arriving = Some((header, length));
    }

    /// What there is to pass on, now that `piece` of a message has come.
    fn take(&mut self, piece: BytesMut, is_final: bool) -> Option<Frame> {
        let Some(Held { text, share, .. }) = &mut self.held else {
            return Some(self.fragment(piece.freeze(), is_final));
        };
        let length = text.len() + piece.len();
        if length > MAX_INSPECTED_BYTES {
            UNINSPECTED.count("too_large");
        } else if !is_final && share.resize(length) {
            text.extend(piece);
            return None;
        } else if is_final {
            // One piece more costs nothing, so a short message is read however full the room is.
            let _ = share.resize(length);
        }
        Some(self.give_up(&piece, is_final))
    }

    /// What is held, with `rest` after it.
    fn give_up(&mut self, rest: &[u8], is_final: bool) -> Frame {
        let payload =
            self.held.take().map_or_else(Bytes::new, |Held { mut text, share, .. }| {
                text.reserve_exact(rest.len());
                text.extend(rest);
                share.around(text)
            });
        self.fragment(payload, is_final)
    }

    fn fragment(&mut self, payload: Bytes, is_final: bool) -> Frame {
        Frame { opcode: std::mem::replace(&mut self.opcode, MORE), is_final, payload }
    }
}

pub(super) struct FrameWriter<W> {
    pub to: W,
    /// A client must mask what it sends, and a server must not.
    pub masks: bool,
}

impl<W: AsyncWrite + Unpin> FrameWriter<W> {
    pub async fn send(&mut self, Frame { opcode, is_final, payload }: Frame) -> io::Result<()> {
        let (mut mask, mut out) = (self.masks.then(runtime::random), Vec::new());
        let header = FrameHeader { opcode, is_final, mask, ..FrameHeader::default() };
        header.format(payload.len() as u64, &mut out).map_err(io::Error::other)?;
        for piece in payload.chunks(4 * PIECE_BYTES) {
            let start = out.len();
            out.extend(piece);
            apply_mask(&mut out[start..], &mut mask);
            self.to.write_all(&out).await?;
            out.clear();
        }
        self.to.write_all(&out).await?;
        self.to.flush().await
    }
}

/// Leaves the mask as the bytes after these need it.
fn apply_mask(bytes: &mut [u8], mask: &mut Option<[u8; 4]>) {
    let Some(mask) = mask else { return };
    let (words, rest) = bytes.as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(*mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(*mask).for_each(|(byte, mask)| *byte ^= mask);
    mask.rotate_left(rest.len());
}

#[cfg(test)]
mod tests {
    use capsule::Owner;
    use tokio::io::duplex;
    use tungstenite::protocol::frame::coding::Control;

    use super::*;
    use crate::room::{Rivals, Room};

    #[tokio::test]
    async fn a_message_arrives_whole_if_there_is_room_and_otherwise_in_fragments() {
        const ROOM: usize = 40_000;
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let sent: Vec<_> = (0..rng.usize(..ROOM * 3)).map(|_| rng.u8(..)).collect();
            let (far, near) = duplex(rng.usize(1..PIECE_BYTES) + sent.len() / 500);
            let quota = Room::new(ROOM).quota(&Owner::local(), Rivals::None);
            let (mut writer, mut reader) =
                (FrameWriter { to: far, masks: rng.bool() }, FrameReader::new(near, quota));
            let (first, second) = sent.split_at(rng.usize(..=sent.len()));
            let ping = OpCode::Control(Control::Ping);
            let write = async {
                for (opcode, is_final, bytes) in
                    [(TEXT, false, first), (ping, true, b"there?"), (MORE, true, second)]
                {
                    let payload = Bytes::copy_from_slice(bytes);
                    writer.send(Frame { opcode, is_final, payload }).await.unwrap();
                }
            };
            let (mut opcodes, mut read, mut pinged) = (Vec::new(), Vec::new(), Bytes::new());
            let read_all = async {
                loop {
                    let frame = reader.next().await.unwrap();
                    if frame.opcode == ping {
                        pinged = frame.payload;
                        continue;
                    }
                    opcodes.push(frame.opcode);
                    read.extend(frame.payload);
                    if frame.is_final {
                        break;
                    }
                }
            };
            tokio::join!(write, read_all);
            assert!(read == sent);
            assert_eq!((&pinged[..], opcodes.remove(0)), (&b"there?"[..], TEXT));
            assert!(opcodes.iter().all(|opcode| *opcode == MORE));
            assert!(sent.len() > ROOM || opcodes.is_empty());
            assert!(sent.len() < ROOM + 2 * PIECE_BYTES || !opcodes.is_empty());
        }
    }
}
