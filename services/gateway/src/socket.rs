//! Relays a WebSocket. One that continuity watches is relayed a message at a time, and any other
//! as bytes.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use runtime::server::Tasks;
use tokio::sync::Mutex;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        protocol::{CloseFrame, Role, WebSocketConfig, frame::coding::CloseCode},
    },
};
use wire::{Chain, Frame};

use crate::{
    body::MAX_INSPECTED_BYTES,
    continuity::{Answered, Release, Watch, Watched},
    refusal::Refusal,
    room::Share,
};

/// A message must be held whole to be relayed.
const MAX_MESSAGE_BYTES: usize = 4 * MAX_INSPECTED_BYTES;
const READ_BUFFER_BYTES: usize = 16 * 1024;
/// How long one side has to answer the other's closing.
const CLOSING: std::time::Duration = std::time::Duration::from_secs(5);

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub(crate) async fn relay(
    agent: OnUpgrade,
    provider: OnUpgrade,
    watched: Option<Watched>,
    tasks: Tasks,
) {
    let Ok((agent, provider)) = tokio::try_join!(agent, provider) else { return };
    let (mut agent, mut provider) = (TokioIo::new(agent), TokioIo::new(provider));
    let Some(watched) = watched else {
        // There is no telling when it is idle, so at shutdown it gets all the time that there is.
        let _ = tokio::io::copy_bidirectional(&mut agent, &mut provider).await;
        return;
    };
    let most = Some(MAX_MESSAGE_BYTES);
    let limits = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
    let limits = Some(limits.read_buffer_size(READ_BUFFER_BYTES));
    let (to_agent, mut from_agent) =
        Socket::from_raw_socket(agent, Role::Server, limits).await.split();
    let (mut to_provider, mut from_provider) =
        Socket::from_raw_socket(provider, Role::Client, limits).await.split();
    let (chain, share) = (Chain::new(MAX_INSPECTED_BYTES), watched.continuity.room.share());
    let open = Mutex::new(Open { chain, share, replies: VecDeque::new() });
    let connection = Connection { watched: Arc::new(watched), open, to_agent: to_agent.into() };
    let ended = tokio::select! {
        ended = connection.requests(&mut from_agent, &mut to_provider) => ended,
        ended = connection.replies(&mut from_provider, &tasks) => ended,
    };
    let closing = async {
        let mut to_agent = connection.to_agent.lock().await;
        if let Err(Error::Capacity(_)) = ended {
            let reason = "the message is past Carryover's limit of 128 MiB".into();
            to_agent
                .send(Message::Close(Some(CloseFrame { code: CloseCode::Size, reason })))
                .await?;
        }
        // A side that closed is owed an answer, and one whose peer vanished must see just that.
        tokio::join!(to_agent.flush(), to_provider.flush()).0
    };
    let _ = tokio::time::timeout(CLOSING, closing).await;
}

struct Connection {
    watched: Arc<Watched>,
    open: Mutex<Open>,
    to_agent: Mutex<SplitSink<Socket, Message>>,
}

struct Open {
    chain: Chain,
    share: Share,
    /// For each response that has not ended, oldest first: what watches it.
    replies: VecDeque<Watch>,
}

impl Open {
    /// A history that finds no room is forgotten.
    fn fit(&mut self) {
        if !self.share.resize(self.chain.bytes()) {
            self.chain.forget();
            let _ = self.share.resize(0);
        }
    }
}

impl Connection {
    async fn requests(
        &self,
        from: &mut SplitStream<Socket>,
        to: &mut SplitSink<Socket, Message>,
    ) -> Result<(), Error> {
        while let Some(message) = from.next().await {
            let message = match message? {
                Message::Text(text) => match self.request(text.into()).await {
                    Ok(message) => text_message(message)?,
                    Err(answered) => {
                        self.answer(answered).await?;
                        continue;
                    }
                },
                // Each ping has been answered on its own side.
                Message::Pong(_) => continue,
                close @ Message::Close(_) => return to.send(close).await,
                other => other,
            };
            if to.send(message).await.is_err() {
                // The provider has gone, and its last words have yet to reach the agent.
                return std::future::pending().await;
            }
        }
        Ok(())
    }

    async fn request(&self, message: Bytes) -> Result<Bytes, Answered> {
        let Some(mut whole) = self.open.lock().await.chain.whole(&message) else {
            return Ok(message);
        };
        let (pinned, watch) = self.watched.clone().message(&message, &mut whole).await?;
        let mut open = self.open.lock().await;
        if open.chain.open(whole) {
            open.replies.push_back(watch);
        }
        open.fit();
        Ok(pinned.unwrap_or(message))
    }

    async fn answer(&self, answered: Answered) -> Result<(), Error> {
        let protocol = self.watched.endpoint.protocol;
        let messages = match answered {
            Answered::Compacting(branch) => {
                vec![Refusal::Compacting(branch).as_message(protocol.provider())]
            }
            Answered::Reply(own) => own.messages(protocol),
        };
        for message in messages {
            self.send(Message::text(message)).await?;
        }
        Ok(())
    }

    async fn send(&self, message: Message) -> Result<(), Error> {
        self.to_agent.lock().await.send(message).await
    }

    async fn replies(&self, from: &mut SplitStream<Socket>, tasks: &Tasks) -> Result<(), Error> {
        loop {
            let stops = async {
                tasks.stopping.cancelled().await;
                if !self.open.lock().await.replies.is_empty() {
                    std::future::pending::<()>().await;
                }
            };
            let next = tokio::select! {
                next = from.next() => next,
                () = stops => Some(Ok(Message::Close(Some(CloseFrame { code: CloseCode::Away, reason: "".into() })))),
            };
            let (frames, last) = match next {
                Some(Ok(Message::Text(text))) => (self.reply(text.into()).await, None),
                Some(Ok(Message::Pong(_))) => continue,
                Some(Ok(other)) if !other.is_close() => {
                    self.send(other).await?;
                    continue;
                }
                last => (self.held().await, Some(last)),
            };
            for frame in frames {
                self.send(text_message(frame)?).await?;
            }
            match last {
                Some(Some(close)) => return self.send(close?).await,
                Some(None) => return Ok(()),
                None => {}
            }
        }
    }

    async fn reply(&self, message: Bytes) -> Vec<Bytes> {
        let mut open = self.open.lock().await;
        let is_last = open.chain.answer(&message);
        let Some(Watch { release, meter, turn }) = open.replies.front_mut() else {
            open.fit();
            return vec![message];
        };
        meter.take_if(|meter| meter.see(&message));
        turn.iter_mut().for_each(|turn| turn.see_message(&message));
        if let Some(turn) = turn.take_if(|_| is_last) {
            turn.finish().await;
        }
        let mut frames = Vec::new();
        match release {
            Some(release) => {
                frames.extend(release.pass(Frame::message(message)).await);
                frames.extend(if is_last { release.held() } else { release.pings() });
            }
            None => frames.push(message),
        }
        if is_last {
            open.replies.pop_front();
            open.fit();
        }
        frames
    }

    async fn held(&self) -> Vec<Bytes> {
        let mut open = self.open.lock().await;
        open.replies
            .iter_mut()
            .filter_map(|watch| watch.release.as_deref_mut())
            .flat_map(Release::held)
            .collect()
    }
}

fn text_message(bytes: Bytes) -> Result<Message, Error> {
    Ok(Message::Text(bytes.try_into()?))
}
