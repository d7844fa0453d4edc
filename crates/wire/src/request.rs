//! A request before it is read, and the kinds that it may turn out to be.

use http::HeaderMap;

use crate::Endpoint;

pub struct Request<'a> {
    pub endpoint: Endpoint,
    pub headers: &'a HeaderMap,
    pub declared: &'a Declared,
    pub body: &'a [u8],
    /// The body holds the whole history, even if it names a previous response.
    pub is_whole: bool,
}

/// What a trusted proxy or a chat's backend says of a request.
#[derive(Debug, Clone, Default)]
pub struct Declared {
    pub session: Option<String>,
    pub parent: Option<String>,
    pub compaction: bool,
    pub subagent: bool,
    /// It names its session, in a tenant whose chats are compacted for it.
    pub chat: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Turn,
    /// A title, a suggestion or an aside, which leaves the conversation as it was.
    Side,
    Compaction,
    /// The first of two calls for one summary. The agent keeps only the second's reply.
    Draft,
    /// A compaction whose summary only the provider may write.
    Opaque,
    /// A turn in which the provider may decide on such a compaction.
    MayCompact,
}

/// Why a request was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    /// It is not JSON of the shape that its protocol describes.
    Unreadable,
    /// More of it is new than was allowed.
    TooLong,
}
