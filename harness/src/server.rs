//! A server process of our own, which ends when it is dropped.

use std::env;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::{Client, Reply, eventually, split};

const CONFIG_FILE: &str = "server.conf";
const VALGRIND_LOG: &str = "valgrind.log";

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the harness is inside the project")
}

/// The library under test: `$BITMILL_MODULE`, or else the debug build.
pub fn module_path() -> String {
    env::var("BITMILL_MODULE")
        .unwrap_or_else(|_| format!("{}/target/debug/libbitmill.so", project_root().display()))
}

/// Where `scripts/setup` installs servers and clients.
pub fn tools_folder() -> PathBuf {
    let default = || env::home_dir().expect("a home directory").join(".cache/bitmill");
    env::var_os("BITMILL_TOOLS").map_or_else(default, PathBuf::from)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The `redis-server` on the path: Redis 7.0 on Debian 12.
    System,
    Redis8,
    Valkey,
}

impl Flavor {
    /// `scripts/setup` installs the other two, and says so when it cannot. `$BITMILL_ONE_SERVER`
    /// leaves only Redis 8.8.
    pub fn installed() -> Vec<Self> {
        if env::var_os("BITMILL_ONE_SERVER").is_some() {
            return vec![Self::Redis8];
        }
        let others =
            [Self::Redis8, Self::Valkey].into_iter().filter(|flavor| flavor.program().exists());
        [Self::System].into_iter().chain(others).collect()
    }

    pub fn program(self) -> PathBuf {
        let tools = tools_folder();
        match self {
            Self::System => "redis-server".into(),
            Self::Redis8 => tools.join("redis-8.8/bin/redis-server"),
            Self::Valkey => tools.join("valkey-9.1/bin/valkey-server"),
        }
    }

    /// The program, under Valgrind if `$BITMILL_VALGRIND` is set.
    fn command(self) -> Command {
        if env::var_os("BITMILL_VALGRIND").is_none() {
            return Command::new(self.program());
        }
        let mut command = Command::new("valgrind");
        // Without a fair scheduler, a thread that spins would keep the others from running.
        command.args(["--quiet", "--fair-sched=yes", &format!("--log-file={VALGRIND_LOG}")]);
        command.arg(self.program());
        command
    }

    /// A server with the module loaded. `options` are as on its command line.
    pub fn start(self, options: &str) -> Server {
        self.start_bare(&format!("--loadmodule \"{}\" {options}", module_path()))
    }

    pub fn start_bare(self, options: &str) -> Server {
        self.start_in(tempfile::tempdir().expect("a temporary directory"), options)
    }

    /// A server that reads a configuration file at each start, which `CONFIG REWRITE` needs.
    pub fn start_with_file(self, config: &str) -> Server {
        let directory = tempfile::tempdir().expect("a temporary directory");
        std::fs::write(directory.path().join(CONFIG_FILE), config).expect("room for a small file");
        self.start_in(directory, "")
    }

    fn start_in(self, directory: TempDir, options: &str) -> Server {
        let mut server = Server { flavor: self, port: free_port(), directory, process: None };
        server.restart(options);
        server
    }
}

/// A port below those that the system hands out, whose cluster bus port is free as well.
fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let next = || {
        (12_000 + (std::process::id() % 90 * 100 + NEXT.fetch_add(1, Ordering::Relaxed)) % 9_000)
            as u16
    };
    std::iter::repeat_with(next)
        .take(9_000)
        .find(|&port| is_free(port) && is_free(port + 10_000))
        .expect("a free port")
}

pub struct Server {
    pub flavor: Flavor,
    pub port: u16,
    directory: TempDir,
    process: Option<Child>,
}

impl Server {
    /// Kills the process outright, and starts another on the same files and port.
    pub fn restart(&mut self, options: &str) {
        assert!(self.try_restart(options), "the server did not start");
    }

    /// Tells whether the server came up.
    pub fn try_restart(&mut self, options: &str) -> bool {
        self.kill();
        let common = "--bind 127.0.0.1 --logfile log --enable-debug-command yes \
            --enable-module-command yes --repl-diskless-sync-delay 0";
        let words = split(&format!("--port {} --save \"\" {common} {options}", self.port)).0;
        let process = self
            .flavor
            .command()
            .args(self.directory.path().join(CONFIG_FILE).exists().then_some(CONFIG_FILE))
            .args(words.iter().map(|word| String::from_utf8_lossy(word).into_owned()))
            .current_dir(self.directory.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap_or_else(|why| {
                panic!("cannot run {}: {why}; see scripts/setup", self.flavor.program().display())
            });
        let (process, mut has_exited) = (self.process.insert(process), false);
        eventually("the server starts", || {
            has_exited = process.try_wait().expect("our own child").is_some();
            let ping =
                Client::connect(self.port, 2).and_then(|mut client| client.try_run(&split("PING")));
            has_exited || matches!(ping, Ok(Reply::Status(_)))
        });
        !has_exited
    }

    /// Waits for a server that was told to stop, and tells whether it ended well.
    pub fn has_ended_cleanly(&mut self) -> bool {
        let (process, mut status) = (self.process.as_mut().expect("it was started"), None);
        eventually("the server ends", || {
            status = process.try_wait().expect("our own child");
            status.is_some()
        });
        status.is_some_and(|status| status.success())
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port, 2).expect("the server is up")
    }

    pub fn resp3_client(&self) -> Client {
        Client::connect(self.port, 3).expect("the server is up")
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    pub fn log(&self) -> String {
        self.read("log")
    }

    /// A file of the server's folder; empty if there is none.
    fn read(&self, name: &str) -> String {
        let bytes = std::fs::read(self.directory.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }

    /// A replica that has caught up, and dies if it cannot follow a write.
    pub fn replica(&self, options: &str) -> Self {
        let follow =
            format!("--replicaof 127.0.0.1 {} --propagation-error-behavior panic", self.port);
        let replica = self.flavor.start(&format!("{follow} {options}"));
        replica.catch_up_with(self);
        replica
    }

    pub fn catch_up_with(&self, primary: &Self) {
        let (mut ours, mut theirs) = (self.client(), primary.client());
        eventually("the replica catches up", || {
            ours.info("master_link_status") == "up"
                && ours.info("master_repl_offset") == theirs.info("master_repl_offset")
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        let log = self.log();
        if std::thread::panicking() {
            let from = log.find("BUG REPORT START").unwrap_or(log.len().saturating_sub(600));
            eprintln!(
                "log of the {:?} server:\n{:.3000}",
                self.flavor,
                &log[log.floor_char_boundary(from)..]
            );
        } else {
            assert!(!log.contains("internal error"), "the module panicked:\n{log}");
            // Only a report of an error has a stack, whose first line says where it is "at".
            let report = self.read(VALGRIND_LOG);
            assert!(!report.contains(" at 0x"), "Valgrind found errors:\n{report:.6000}");
        }
    }
}
