//! The admin API and the console: the same routes as `inlet serve` has.

use std::env;
use std::sync::Arc;

use inlet_api::Token;
use lambda_http::tower::ServiceExt;
use lambda_http::{Error, Request, service_fn};

use crate::host::{FunctionHost, SECRET_LIFE};

/// Lambda's limit for an answer, less room for its headers.
const MAX_ANSWER_BYTES: usize = 6_000_000;

pub async fn serve(host: &FunctionHost) -> Result<(), Error> {
    let secret = env::var("INLET_API_TOKEN_SECRET").map_err(|_| "INLET_API_TOKEN_SECRET is not set")?;
    let admin = inlet_api::with_answers_of_at_most(MAX_ANSWER_BYTES, inlet_api::admin(host.engine.clone()));
    let routes = admin.merge(inlet_api::login(host.engine.clone())).merge(inlet_api::console());
    let answer = async |mut request: Request| {
        let token = host.secrets.by_id(&secret, SECRET_LIFE).await.map_err(|fault| fault.to_string())?;
        request.extensions_mut().insert(Token(Arc::new(token)));
        Ok::<_, Error>(routes.clone().oneshot(request).await?)
    };
    lambda_http::run(service_fn(|request| host.invocation(answer(request)))).await
}
