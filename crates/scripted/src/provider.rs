//! A provider on loopback that answers from a script.

use axum::{Router, extract::Request, response::Response};
use runtime::server::{Tasks, listen};

use crate::Seen;

pub struct Provider {
    pub url: String,
    tasks: Tasks,
}

impl Provider {
    pub async fn start<F: Future<Output = Response> + Send + 'static>(
        script: impl Fn(Seen) -> F + Clone + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let answer = async move |request: Request| script(Seen::of(request).await).await;
        Self::serve(Router::new().fallback(answer)).await
    }

    pub async fn serve(router: Router) -> anyhow::Result<Self> {
        let (listener, address) = listen("provider", ([127, 0, 0, 1], 0).into()).await?;
        let tasks = Tasks::default();
        tasks.serve(listener, router);
        Ok(Self { url: format!("http://{address}"), tasks })
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.tasks.stopping.cancel();
    }
}
