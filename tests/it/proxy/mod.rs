//! The gateway as a proxy: what passes through, and what it answers itself.

mod allowed;
mod bodies;
mod exchanges;
mod forwarding;
mod networks;
mod sockets;
