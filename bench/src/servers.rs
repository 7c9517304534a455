//! The servers that the suites start.

use std::path::Path;

use bitmill_harness::{Flavor, Server};

/// How the tables name the server that most rows run in.
pub const STOCK: &str = "Redis 8.8";

/// With reuse off every query is a first query, however often it is repeated.
pub const NO_REUSE: &str = "--bitmill.cache-bytes 0";

/// Redis 8.8 with bitmill, and reuse off.
pub fn start(options: &str) -> Server {
    Flavor::Redis8.start(&format!("{NO_REUSE} {options}"))
}

/// The option that loads a module.
pub fn loading(module: &Path) -> String {
    format!("--loadmodule \"{}\"", module.display())
}
