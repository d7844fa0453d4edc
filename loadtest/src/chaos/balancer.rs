//! Spreads connections over the ledgers that take them, as a Kubernetes Service does.

use runtime::server::{Tasks, listen};
use tokio::net::TcpStream;

/// Returns its URL. It runs until `tasks` stop.
pub async fn start(urls: &[String], tasks: &Tasks) -> anyhow::Result<String> {
    let (listener, address) = listen("balancer", ([127, 0, 0, 1], 0).into()).await?;
    let mut behind: Vec<_> = urls.iter().map(|url| url.replace("http://", "")).collect();
    let accept = async move {
        while let Ok((mut client, _)) = listener.accept().await {
            behind.rotate_left(1);
            let behind = behind.clone();
            tokio::spawn(async move {
                for address in behind {
                    if let Ok(mut server) = TcpStream::connect(address).await {
                        let _ = client.set_nodelay(true).and(server.set_nodelay(true));
                        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
                        break;
                    }
                }
            });
        }
    };
    let stopping = tasks.stopping.clone();
    tasks.spawn(async move {
        stopping.run_until_cancelled(accept).await;
    });
    Ok(format!("http://{address}"))
}
