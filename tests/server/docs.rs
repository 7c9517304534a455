//! The manual says what the module does.

use std::collections::BTreeSet;
use std::fs::{read_dir, read_to_string};
use std::path::PathBuf;

use bitmill_harness::{Flavor, Reply, project_root};

use crate::every_command::registered_names;
use crate::on_each_server;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = read_dir(project_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    let read = |path| (PathBuf::clone(&path), read_to_string(path).unwrap());
    paths.chain([project_root().join("README.md")]).map(read).collect()
}

/// Each `> command` in a `redis` block, and the lines after it.
fn examples(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("redis"));
    blocks.flat_map(|block| block.split("\n> ").skip(1)).map(|text| text.split_once('\n').unwrap())
}

#[test]
fn every_example_gives_its_reply() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    on_each_server("", |server, _| {
        let (mut client, mut count, mut wrong) = (server.resp3_client(), 0, Vec::new());
        for (path, page) in pages() {
            client.ok("FLUSHALL");
            for (command, shown) in examples(&page) {
                let reply = client.run(command).to_string();
                if squeezed(&reply) != squeezed(shown) {
                    wrong.push(format!("{}: {command} gave {reply}", path.display()));
                }
                count += 1;
            }
        }
        assert!(wrong.is_empty() && count > 80, "{count} examples\n{}", wrong.join("\n"));
    });
}

/// Writes arguments from `COMMAND DOCS` as the reference does.
fn syntax(arguments: &Reply, separator: &str) -> String {
    let written = |argument: &Reply| {
        let shown = argument.to_string();
        let own_fields = shown.split("arguments").next().unwrap();
        let text = match &*argument.field("type").text() {
            "pure-token" => argument.field("token").text(),
            "block" => syntax(argument.field("arguments"), " "),
            "oneof" if shown.contains("block") => syntax(argument.field("arguments"), " | "),
            "oneof" => syntax(argument.field("arguments"), "|"),
            _ => argument.field("name").text(),
        };
        let dots = if own_fields.contains("multiple") { "..." } else { "" };
        if own_fields.contains("optional") { format!("[{text}]{dots}") } else { text + dots }
    };
    arguments.items().iter().map(written).collect::<Vec<_>>().join(separator)
}

#[test]
fn the_reference_gives_the_syntax_of_every_command_and_no_other() {
    let reference = read_to_string(project_root().join("docs/commands.md")).unwrap();
    let described = reference.lines().filter(|line| line.starts_with("`BM."));
    let described = described.filter_map(|line| line[1..].trim_end_matches('\\').strip_suffix('`'));
    let described: BTreeSet<_> = described.map(String::from).collect();

    let server = Flavor::System.start("--bitmill.bf-aliases no");
    let mut client = server.client();
    let names = registered_names(&mut client);
    let line = |name: &String| {
        let docs = client.ok(format!("COMMAND DOCS {name}"));
        format!("{name} {}", syntax(docs.items()[1].field("arguments"), " "))
    };
    let registered: BTreeSet<_> =
        names.iter().filter(|name| name.matches('.').count() == 1).map(line).collect();
    let differing: Vec<_> = described.symmetric_difference(&registered).collect();
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().replace([',', '\'', '/'], "");
        kept.to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let bytes = std::fs::read(target).unwrap_or_else(|_| panic!("{link} in {path:?}"));
            let text = String::from_utf8_lossy(&bytes);
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            assert!(section.is_empty() || headings.any(|line| anchor(line) == section), "{link}");
        }
    }
}
