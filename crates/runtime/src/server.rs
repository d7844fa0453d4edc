//! Listeners, and the tasks of a process from start to shutdown.

use std::{net::SocketAddr, time::Duration};

use axum::{Router, serve::ListenerExt};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::config::Invalid;

/// How long open streams and running jobs get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(25);

/// Tasks that end once `stopping` is cancelled and their work in hand is done.
#[derive(Clone, Default)]
pub struct Tasks {
    pub stopping: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(task);
    }

    pub fn serve(&self, listener: TcpListener, router: Router) {
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let stopping = self.stopping.clone().cancelled_owned();
        self.spawn(async {
            if let Err(error) = axum::serve(listener, router).with_graceful_shutdown(stopping).await
            {
                tracing::error!(%error, "a listener failed");
            }
        });
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
        if tokio::time::timeout(DRAIN, self.tracker.wait()).await.is_err() {
            tracing::warn!("stopped with work still in hand");
        }
    }
}

/// Binds the address that the configuration's `key` gave, and returns the one that was bound.
pub async fn listen(key: &str, address: SocketAddr) -> Result<(TcpListener, SocketAddr), Invalid> {
    let bound = TcpListener::bind(address)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|error| {
        let variable = key.to_uppercase().replace('.', "__");
        Invalid::new(key, format!("cannot listen on {address}: {error}; choose another address, in the file or with CARRYOVER_{variable}"))
    })?;
    Ok((listener, address))
}

/// Resolves at the next SIGINT or SIGTERM after this call.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
