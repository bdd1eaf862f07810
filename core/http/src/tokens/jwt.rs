//! Signs an assertion, and exchanges it for an access token as in RFC 7523, or uses it as one.

use chrono::TimeDelta;
use inlet_plan::Jwt;
use inlet_value::json::Json;
use inlet_value::{Fault, Object, Result, Value};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use url::Url;

use super::oauth::{read_grant, token_request};
use super::{Grant, Issuer, digest, new_grant};
use crate::credentials::SettingLookup;

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

/// A service refuses an assertion from the future, and its clock may be a little behind.
const BACKDATING: TimeDelta = TimeDelta::seconds(10);

pub(super) struct Signer {
    pub identity: String,
    header: Header,
    key: EncodingKey,
    claims: Object,
    lifetime: TimeDelta,
    url: Option<Url>,
    param: String,
    params: Object,
}

impl Signer {
    pub async fn new(lookup: &SettingLookup, settings: &Jwt) -> Result<Self> {
        let family = &settings.algorithm[..2];
        let text = match family {
            "HS" => lookup.credential("auth.privateKey", &settings.private_key).await?,
            _ => lookup.pem("auth.privateKey", &settings.private_key).await?,
        };
        let key = match family {
            "HS" => EncodingKey::from_secret(text.as_bytes()),
            "ES" => EncodingKey::from_ec_pem(text.as_bytes()),
            "Ed" => EncodingKey::from_ed_pem(text.as_bytes()),
            _ => EncodingKey::from_rsa_pem(text.as_bytes()),
        };
        let key = key.map_err(|_| unusable_key(settings.algorithm))?;
        let mut header =
            Header::new(settings.algorithm.parse::<Algorithm>().map_err(|_| unusable_key(settings.algorithm))?);
        if let Some(key_id) = &settings.key_id {
            header.kid = Some(lookup.setting(key_id).await?);
        }
        let url = match &settings.token_url {
            Some(url) => Some(lookup.url("auth.tokenUrl", url).await?),
            None => None,
        };
        let (claims, params) = (lookup.fields(&settings.claims).await?, lookup.fields(&settings.params).await?);
        let fields = [&claims, &params].map(|fields| Value::Object(fields.clone()).to_string());
        let identity = digest(&(&header, text, url.as_ref().map(Url::as_str), fields));
        let lifetime = TimeDelta::from_std(settings.lifetime).unwrap_or_default();
        Ok(Self { identity, header, key, claims, lifetime, url, param: settings.param.clone(), params })
    }

    pub async fn ask(&self, issuer: &Issuer) -> Result<Grant> {
        let issued = issuer.now() - BACKDATING;
        let mut claims = self.claims.clone();
        claims.insert("iat", issued.timestamp().into());
        claims.insert("exp", (issued + self.lifetime).timestamp().into());
        let assertion = jsonwebtoken::encode(&self.header, &Json(&Value::Object(claims)), &self.key)
            .map_err(|_| unusable_key(&format!("{:?}", self.header.alg)))?;
        let Some(url) = &self.url else { return Ok(new_grant(assertion, Some(self.lifetime), issued)) };
        issuer.lookup.redactor.learn("the assertion", &assertion);
        let request = token_request(url, vec![("grant_type", GRANT_TYPE), (&self.param, &assertion)], &self.params)?;
        let remedy = "Check `tokenUrl`, `privateKey` and `claims`, and this machine's clock.";
        let grant = issuer.transmit(request).await.and_then(|answer| read_grant(issuer, &answer, &[], remedy));
        grant.map_err(|fault| fault.within(format_args!("getting an access token from {url}")))
    }
}

fn unusable_key(algorithm: &str) -> Fault {
    Fault::permanent(format!("`auth.privateKey` is no private key for {algorithm}")).remedy(
        "Set it to the text of a PEM file without a passphrase, and check `algorithm`. An EC key must be PKCS #8.",
    )
}
