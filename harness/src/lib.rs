//! Starts real servers on loopback for tests and benchmarks, and talks to them over the wire.

mod client;
mod cluster;
mod reply;
mod server;

use std::time::{Duration, Instant};

pub use client::{Client, Line, split};
pub use cluster::Cluster;
pub use reply::Reply;
pub use server::{Flavor, Server, module_path, project_root, tools_folder};

/// Polls until `condition` holds, and fails after a minute.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
