//! The ways in: the demo, the packages and the installer, each through to a count.

use std::path::Path;
use std::process::Command;

use bitmill_harness::{Flavor, project_root};

use crate::output_of;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs a shell command in `folder`, with the project's folder as `$1`.
fn shell(folder: &Path, command: &str) -> String {
    let mut shell = Command::new("bash");
    output_of(shell.args(["-ec", command, "bash"]).arg(project_root()).current_dir(folder))
}

/// Starts a server from the example configuration that was installed under `prefix`.
fn check_installation(prefix: &Path) {
    let library = prefix.join("lib/bitmill/libbitmill.so");
    assert_eq!(library.read_link().unwrap(), Path::new(&format!("libbitmill-{VERSION}.so")));
    let example = prefix.join("share/doc/bitmill/redis.conf.example");
    let text = std::fs::read_to_string(&example).unwrap();
    std::fs::write(&example, text.replace("/usr/lib", &format!("{}/lib", prefix.display())))
        .unwrap();

    let server = Flavor::System.start_bare(&format!("--include \"{}\"", example.display()));
    let mut client = server.client();
    client.setup("SETBIT active:2024-06-01 7 1; SETBIT active:2024-06-30 9 1");
    client.check("BM.COUNT OR active:[2024-06-01..2024-06-30]", 2);
    assert_eq!(client.info("bitmill_version"), VERSION);
}

#[test]
fn packaging_the_tarball_and_the_deb_work() {
    let folder = tempfile::tempdir().unwrap();
    let unpack = r#""$1/scripts/package" --output .
        mkdir tar && tar -xf bitmill-*.tar.gz -C tar --strip-components 1
        dpkg-deb --extract bitmill_*.deb deb"#;
    shell(folder.path(), unpack);
    check_installation(&folder.path().join("tar"));
    check_installation(&folder.path().join("deb/usr"));

    let read = |path: &str| std::fs::read_to_string(folder.path().join(path)).unwrap();
    let copyright = read("deb/usr/share/doc/bitmill/copyright");
    for notice in ["Permission is hereby granted", "==== redis-module", "Redistributions in binary"]
    {
        assert!(copyright.contains(notice), "no {notice:?} in the copyright file");
    }
    assert!(read("tar/share/doc/bitmill/REQUIREMENTS").contains("glibc 2."));
}

#[test]
fn packaging_a_fresh_clone_installs() {
    let folder = tempfile::tempdir().unwrap();
    // The other tests have the optimised module. This one shows that the committed files suffice.
    let install = r#"git clone --quiet "file://$1" clone
        export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off
        export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
        env -u CARGO_TARGET_DIR clone/scripts/install --prefix local
        rm -rf clone"#;
    shell(folder.path(), install);
    check_installation(&folder.path().join("local"));
}

#[test]
fn packaging_the_demo_draws_its_replies() {
    let port = Flavor::System.start_bare("").port;
    let shown = shell(project_root(), &format!("scripts/run --exit --port {port}"));
    let count = "> BM.COUNT OR active:[2024-06-01..2024-06-30]\n3";
    for part in [count, "]\ncountry:us  1", "██ 100%", "streak 4, longest 7"] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
}
