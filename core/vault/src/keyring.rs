//! AES-256-GCM under the host's keys. A slot's name is authenticated, so its content opens in no other slot.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use inlet_ports::SECRET_KEY;
use inlet_value::{Fault, Result, format};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

const SHORTEST_KEY: usize = 16;
pub const WHAT: &str = "a stored credential";

/// The first key encrypts, and any of them decrypts. Each has a public name.
pub struct Keyring(Vec<(String, RandomizedNonceKey)>);

#[derive(Serialize, Deserialize)]
struct Sealed {
    key: String,
    /// The nonce and the ciphertext, in base64.
    sealed: String,
}

impl Keyring {
    /// Commas or line breaks separate the keys.
    pub fn parse(text: &SecretString) -> Result<Self> {
        let key = |text: &str| {
            let name = hex::encode(&blake3::derive_key("Inlet secret key: name", text.as_bytes())[..4]);
            let key =
                RandomizedNonceKey::new(&AES_256_GCM, &blake3::derive_key("Inlet secret key: cipher", text.as_bytes()));
            Some((name, key.ok().filter(|_| text.len() >= SHORTEST_KEY)?))
        };
        let texts = text.expose_secret().split([',', '\n']).map(str::trim).filter(|text| !text.is_empty());
        texts.map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty()).map(Self).ok_or_else(|| {
            Fault::permanent(format!("each key in {SECRET_KEY} must have at least {SHORTEST_KEY} characters"))
                .remedy("Use random text, such as the output of `openssl rand -hex 32`.")
        })
    }

    pub fn seal(&self, slot: &str, mut plain: Vec<u8>) -> Result<Bytes> {
        let (name, key) = &self.0[0];
        let nonce = key.seal_in_place_append_tag(Aad::from(slot), &mut plain);
        let nonce = nonce.map_err(|_| Fault::permanent("a credential can't be encrypted"))?;
        let sealed = BASE64_STANDARD.encode([&nonce.as_ref()[..], &plain].concat());
        Ok(format::to_json(&Sealed { key: name.clone(), sealed }).into())
    }

    pub fn open(&self, slot: &str, body: &[u8]) -> Result<Vec<u8>> {
        let Sealed { key: wanted, sealed } = format::from_json(WHAT, body)?;
        let (_, key) = self.0.iter().find(|(name, _)| *name == wanted).ok_or_else(|| {
            Fault::permanent(format!("the credentials are encrypted under a key that {SECRET_KEY} doesn't hold"))
                .remedy("Add that key to it, behind a comma. If the key is lost, connect again.")
        })?;
        let open = || {
            let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
            let (nonce, body) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(slot), body).ok()?.to_vec())
        };
        open().ok_or_else(|| format::damaged(WHAT))
    }

    pub fn is_current(&self, body: &[u8]) -> bool {
        format::from_json::<Sealed>(WHAT, body).is_ok_and(|sealed| sealed.key == self.0[0].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_opens_only_under_its_own_name_and_one_of_the_keys() {
        let keyring = |text: &str| Keyring::parse(&text.into());
        let (old, new) = ("an-old-key-0123456789", "a-new-key-0123456789");
        let sealed = keyring(old).unwrap().seal("shop/a", b"token".into()).unwrap();
        let both = keyring(&format!("{new}, {old}\n")).unwrap();
        assert_eq!((both.open("shop/a", &sealed).unwrap(), both.is_current(&sealed)), (b"token".into(), false));
        assert!(both.open("shop/b", &sealed).unwrap_err().to_string().contains("damaged"));
        assert!(keyring(new).unwrap().open("shop/a", &sealed).unwrap_err().to_string().contains(SECRET_KEY));
        assert!(["", ",", "short", &format!("{new},short")].into_iter().all(|text| keyring(text).is_err()));
    }
}
