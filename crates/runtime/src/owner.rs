//! Keeps the host's other users away from a listener that needs no key. Linux says whose a loopback
//! connection is. Elsewhere the owner shows a token that only they can read.

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    sync::LazyLock,
};

use config::{KeyHash, Secret};

pub const STRANGER: &str = "without keys, Carryover answers only to the user who started it; \
    as that user, send the text of the file `token` in data_dir as the key";

/// Opens both listeners to whoever has it.
#[derive(Clone, Copy)]
pub struct Token(KeyHash);

impl Token {
    const IN_PATH: &str = "/k/";

    pub fn new(text: &Secret) -> Self {
        Self(KeyHash::of(text.reveal().as_bytes()))
    }

    /// `sent` is a header's value, with or without "Bearer".
    pub fn is(&self, sent: &[u8]) -> bool {
        self.0.matches(&KeyHash::of(sent.strip_prefix(b"Bearer ").unwrap_or(sent).trim_ascii()))
    }

    /// What opens a base URL for an agent that can be given no header. It is not the token itself,
    /// since an agent may show its URL, and so it does not open the admin listener.
    pub fn path(&self) -> String {
        format!("{}{}", Self::IN_PATH, self.0)
    }

    /// The rest of `target`, if it opens with [`Self::path`].
    pub fn after_path<'a>(&self, target: &'a str) -> Option<&'a str> {
        let (sent, rest) = target.strip_prefix(Self::IN_PATH)?.split_at_checked(KeyHash::DIGITS)?;
        KeyHash::of(sent.as_bytes())
            .matches(&KeyHash::of(self.0.to_string().as_bytes()))
            .then_some(rest)
    }
}

/// Whether the system says whose a connection is. If not, the owner too needs the token.
pub fn is_recognised() -> bool {
    static IS: LazyLock<bool> = LazyLock::new(|| {
        let try_one = || {
            let listener = TcpListener::bind(("127.0.0.1", 0))?;
            let own = TcpStream::connect(listener.local_addr()?)?;
            std::io::Result::Ok(is_at(own.local_addr()?, own.peer_addr()?))
        };
        try_one().unwrap_or(false)
    });
    *IS
}

/// Whether this process's user holds the socket at `peer` that is connected to `local`.
pub(crate) fn is_at(peer: SocketAddr, local: SocketAddr) -> bool {
    user_at(peer, local) == Some(rustix::process::geteuid().as_raw())
}

#[cfg(not(target_os = "linux"))]
fn user_at(_: SocketAddr, _: SocketAddr) -> Option<u32> {
    None
}

/// Asks the kernel for that one socket, as `sock_diag(7)` describes. Reading `/proc/net/tcp` would
/// take longer with each open stream.
#[cfg(target_os = "linux")]
fn user_at(peer: SocketAddr, local: SocketAddr) -> Option<u32> {
    use std::net::IpAddr;

    use rustix::net::{
        AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send,
        socket_with,
    };

    const REQUEST_BYTES: u32 = 72;
    const BY_FAMILY: [u8; 2] = 20_u16.to_ne_bytes();
    const IS_REQUEST: [u8; 2] = 1_u16.to_ne_bytes();
    const TCP: u8 = 6;
    /// Where the answer has its type, the two ports, the user and the inode.
    const AT: [usize; 4] = [4, 20, 80, 84];

    let ip = |address: SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) => [&ip.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(ip) => ip.octets().into(),
    };
    let is_v4 = peer.ip().to_canonical().is_ipv4();
    let family = if is_v4 { AddressFamily::INET } else { AddressFamily::INET6 };
    let ports = [peer.port(), local.port()].map(u16::to_be_bytes).concat();
    let (any_state, any_interface, any_cookie) = ([0xff; 4], [0; 4], [0xff; 8]);
    let header = [&REQUEST_BYTES.to_ne_bytes()[..], &BY_FAMILY, &IS_REQUEST, &[0; 8]].concat();
    let kind = [&[family.as_raw() as u8, TCP, 0, 0][..], &any_state].concat();
    let socket = [&ports[..], &ip(peer), &ip(local), &any_interface, &any_cookie].concat();

    let (netlink, diagnostics) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let kernel = socket_with(netlink, SocketType::DGRAM, SocketFlags::CLOEXEC, diagnostics).ok()?;
    send(&kernel, &[header, kind, socket].concat(), SendFlags::empty()).ok()?;
    let mut answer = [0; 256];
    recv(&kernel, &mut answer, RecvFlags::DONTWAIT).ok()?;
    let [answered, found_ports, user, inode] = AT.map(|at| &answer[at..at + 4]);
    // With no such socket, the kernel may answer with a listener. One that its user has closed
    // has no inode, and reads as root's.
    let is_it = answered.starts_with(&BY_FAMILY) && found_ports == ports && inode != [0; 4];
    user.try_into().ok().filter(|_| is_it).map(u32::from_ne_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(target_os = "linux")]
    #[test]
    fn only_a_socket_that_is_still_held_has_a_user() {
        let listener = TcpListener::bind(("127.0.0.1", 0)).unwrap();
        let own = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (peer, local) = (own.local_addr().unwrap(), own.peer_addr().unwrap());
        assert!(is_at(peer, local));
        assert_eq!(user_at(local, ([127, 0, 0, 1], 9).into()), None, "that is the listener");
        drop(own);
        assert_eq!(user_at(peer, local), None);
    }

    #[test]
    fn the_path_stands_for_the_token_and_is_not_it() {
        let [token, other] = ["one", "two"].map(|text| Token::new(&Secret::new(text.into())));
        let sent = ["one", "Bearer one", "two", &token.path()[3..], ""];
        assert_eq!(sent.map(|sent| token.is(sent.as_bytes())), [true, true, false, false, false]);
        let target = format!("{}/v1/messages", token.path());
        assert_eq!([token, other].map(|it| it.after_path(&target)), [Some("/v1/messages"), None]);
    }
}
