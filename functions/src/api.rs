//! The admin API and the console: the same routes as `inlet serve` has.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use inlet_api::Token;
use inlet_value::Result;
use lambda_http::tower::ServiceExt;
use lambda_http::{Error, Request, service_fn};
use tokio::sync::Mutex;

use crate::host::FunctionHost;

/// How long the token is cached, and so how long a replaced one still works. Reading the secret for each call would let
/// unauthenticated callers run up the bill.
const TOKEN_LIFE: Duration = Duration::from_secs(60);

pub async fn serve(host: &FunctionHost) -> Result<(), Error> {
    let secret = env::var("INLET_API_TOKEN_SECRET").map_err(|_| "INLET_API_TOKEN_SECRET is not set")?;
    let routes =
        inlet_api::admin(host.engine.clone()).merge(inlet_api::login(host.engine.clone())).merge(inlet_api::console());
    let known = Mutex::new(None);
    let answer = async |mut request: Request| {
        request.extensions_mut().insert(token(host, &secret, &known).await.map_err(|fault| fault.to_string())?);
        Ok::<_, Error>(routes.clone().oneshot(request).await?)
    };
    lambda_http::run(service_fn(|request| host.invocation(answer(request)))).await
}

async fn token(host: &FunctionHost, secret: &str, known: &Mutex<Option<(Token, Instant)>>) -> Result<Token> {
    let mut known = known.lock().await;
    if let Some((token, _)) = known.as_ref().filter(|(_, read_at)| read_at.elapsed() < TOKEN_LIFE) {
        return Ok(token.clone());
    }
    let token = Token(Arc::new(host.secrets.by_id(secret).await?));
    *known = Some((token.clone(), Instant::now()));
    Ok(token)
}
