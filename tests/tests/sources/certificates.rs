//! Private authorities and client certificates, against OpenSSL's server.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use inlet_tests::cli::Outcome;

use crate::rig::Rig;

pub fn openssl(folder: &Path, arguments: &str) -> String {
    Outcome::of(Command::new("openssl").args(arguments.split(' ')).current_dir(folder)).expect_status(0).stdout
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::test]
async fn a_server_of_a_private_authority_knows_the_caller_by_its_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, issue) = (folder.path(), "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes");
    openssl(folder, &format!("{issue} -subj /CN=Authority -keyout ca.key -out ca.pem"));
    for name in ["server", "client"] {
        let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 -CA ca.pem -CAkey ca.key";
        openssl(folder, &format!("{issue} {leaf} -subj /CN={name} -keyout {name}.key -out {name}.pem"));
    }
    fs::write(folder.join("items"), r#"[{ "id": 1 }]"#).unwrap();
    let serve = "s_server -accept 127.0.0.1:0 -WWW -cert server.pem -key server.key -CAfile ca.pem -Verify 1 -verify_return_error";
    let mut command = Command::new("openssl");
    command.args(serve.split(' ')).current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Server(command.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();

    let (rig, text) = (Rig::start().await, |name: &str| fs::read_to_string(folder.join(name)).unwrap());
    rig.memory.host.set("CA", &text("ca.pem"));
    rig.memory.host.set("CLIENT", &(text("client.pem") + &text("client.key")));
    rig.memory.host.set("KEY", &text("client.key"));
    let read = async |keys: &str| {
        rig.read(&format!("baseUrl: 'https://{address}', {keys} actions: [{{ key: items, path: /items }}]")).await
    };
    read("ca: { env: CA }, clientCertificate: { secret: CLIENT },").await.assert_complete("1");
    // A session that a certificate has opened isn't lent to a connector without one.
    fs::write(folder.join("login"), r#"{ "session": "of-the-certificate" }"#).unwrap();
    let login = "auth: { type: session, tokenPath: session, login: { method: GET, path: /login } }, ca: { env: CA },";
    read(&format!("{login} clientCertificate: {{ secret: CLIENT }},")).await.assert_complete("1");
    read(login).await.assert_fails(&["logging in", "`clientCertificate`"]);
    read("").await.assert_fails(&["certificate", "`ca`"]);
    read("ca: { env: CA },").await.assert_fails(&["`clientCertificate`"]);
    let without_certificate = read("ca: { env: CA }, clientCertificate: { secret: KEY },").await;
    without_certificate.assert_fails(&["`clientCertificate`"]);
    without_certificate.assert_hides(text("client.key").lines().nth(1).unwrap());
}
