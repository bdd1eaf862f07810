//! json-server as an HTTP target, started on first use and stopped when the tests end.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::cli::repository;
use crate::servers::tool;

/// A base URL under which every collection exists and is empty.
pub fn fresh_url() -> String {
    static SHARED: LazyLock<(Child, String)> = LazyLock::new(|| {
        let mut node = Command::new("node");
        node.arg(repository().join("tests/tools/collections-server.cjs"));
        node.env("NODE_PATH", tool("json-server").join("node_modules"));
        let mut server = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("node starts");
        let port = BufReader::new(server.stdout.take().expect("its output is piped")).lines().next();
        (server, port.and_then(Result::ok).expect("json-server starts"))
    });
    format!("http://127.0.0.1:{}/app{:08x}", SHARED.1, fastrand::u32(..))
}
