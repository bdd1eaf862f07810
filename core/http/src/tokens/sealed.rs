//! A kept grant is encrypted under the refresh token that the host was given. The state and its exports never hold that
//! token, so whoever reads them can't use its successors.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use inlet_value::{Fault, Result};

use super::Grant;

fn key(configured: &str) -> Option<RandomizedNonceKey> {
    RandomizedNonceKey::new(&AES_256_GCM, &blake3::derive_key("Inlet kept grant", configured.as_bytes())).ok()
}

pub fn seal(grant: &Grant, configured: &str) -> Result<String> {
    let mut bytes = serde_json::to_vec(grant).expect("a grant is plain data");
    let nonce = key(configured).and_then(|key| key.seal_in_place_append_tag(Aad::empty(), &mut bytes).ok());
    let nonce = nonce.ok_or_else(|| Fault::permanent("the refresh token can't be encrypted"))?;
    Ok(BASE64_STANDARD.encode([&nonce.as_ref()[..], &bytes].concat()))
}

pub fn open(kept: &str, configured: &str) -> Option<Grant> {
    // Format 1 kept plain JSON.
    let Ok(mut bytes) = BASE64_STANDARD.decode(kept) else { return serde_json::from_str(kept).ok() };
    let (nonce, body) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    serde_json::from_slice(
        key(configured)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), body).ok()?,
    )
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_configured_token_opens_a_grant_and_format_1_still_opens() {
        let grant = open(r#"{"accessToken":"a","renewAt":null,"refreshToken":"rotated"}"#, "first").unwrap();
        let sealed = seal(&grant, "first").unwrap();
        assert!(!String::from_utf8_lossy(&BASE64_STANDARD.decode(&sealed).unwrap()).contains("rotated"));
        assert_eq!(open(&sealed, "first").unwrap().refresh_token.as_deref(), Some("rotated"));
        assert!(open(&sealed, "other").is_none());
    }
}
