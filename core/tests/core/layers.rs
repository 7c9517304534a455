//! Imports run one way, and a name means one thing, in the core and in the module.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

/// Each may use only those before it.
const CORE: &str = "span error limits cost decimal kernels format bitmap bloom query engine reports tasks schedule";
const MODULE: &str = "server workers settings memory request snapshot jobs commands module";

/// A module's path below its crate, which is empty for `lib.rs`.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn read_sources(path: &Path, module: &Module, sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(path).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let is_parent = name == "mod" || name == "lib";
        let inner = if is_parent { module.clone() } else { [&module[..], &[name]].concat() };
        if path.is_dir() {
            read_sources(&path, &inner, sources);
        } else {
            sources.insert(inner, fs::read_to_string(path).unwrap());
        }
    }
}

/// Names and single marks, with `::` as one, and without comments.
fn tokens(source: &str) -> Vec<String> {
    let code = source.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>();
    let spaced = |mark: char| match mark {
        '_' | '→' => mark.to_string(),
        _ if mark.is_alphanumeric() => mark.to_string(),
        _ => format!(" {mark} "),
    };
    let text: String = code.join(" ").replace("::", " → ").chars().map(spaced).collect();
    text.split_whitespace().map(|token| token.replace('→', "::")).collect()
}

/// Collects the paths that the tokens start with, as `a::{b, c::d}` holds two. Gives the rest.
fn paths<'a>(tokens: &'a [String], mut path: Module, found: &mut Vec<Module>) -> &'a [String] {
    if tokens[0] == "{" {
        let mut rest = &tokens[1..];
        while rest[0] != "}" {
            rest = if rest[0] == "," { &rest[1..] } else { paths(rest, path.clone(), found) };
        }
        return &rest[1..];
    }
    match &*tokens[0] {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.into()),
    }
    if tokens[1] == "::" {
        return paths(&tokens[2..], path, found);
    }
    found.push(path);
    &tokens[if tokens[1] == "as" { 3 } else { 1 }..]
}

/// The paths into its own crate that a file spells out.
fn paths_in(module: &Module, sources: &BTreeMap<Module, String>) -> Vec<Module> {
    let (tokens, mut found) = (tokens(&sources[module]), Vec::new());
    for start in 1..tokens.len().saturating_sub(2) {
        let is_child = sources.contains_key(&[&module[..], &tokens[start..=start]].concat());
        let is_ours = is_child || ["crate", "super", "self"].contains(&&*tokens[start]);
        if is_ours && tokens[start + 1] == "::" && !["::", "$"].contains(&&*tokens[start - 1]) {
            paths(&tokens[start..], module.clone(), &mut found);
        }
    }
    found
}

/// The other files that each file uses. What `lib.rs` re-exports counts as taken from its home.
fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let re_exports = paths_in(&Vec::new(), sources);
    let file_of = |path: Module| {
        let home = re_exports.iter().find(|home| home.len() > 1 && home.last() == path.first());
        let mut path = home.cloned().unwrap_or(path);
        while !sources.contains_key(&path) {
            path.pop();
        }
        path
    };
    let used_by = |module: &Module| {
        let files = paths_in(module, sources).into_iter().map(file_of);
        files.filter(|file| file != module && !file.is_empty()).collect()
    };
    sources.keys().map(|module| (module.clone(), used_by(module))).collect()
}

/// The shortest circle of imports that leads back to each file, once each.
fn circles(imports: &Imports) -> Vec<String> {
    let circle_from = |start: &Module| {
        let (mut trails, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
        while let Some(trail) = trails.pop_front() {
            let used = &imports[trail[trail.len() - 1]];
            if used.contains(start) {
                let mut names: Vec<_> = trail.iter().map(|file| file.join("::")).collect();
                let first = (0..names.len()).min_by_key(|&at| &names[at])?;
                names.rotate_left(first);
                return Some(names.join(" -> "));
            }
            let unseen = used.iter().filter(|file| seen.insert(*file));
            trails.extend(unseen.map(|file| [&trail[..], &[file]].concat()));
        }
        None
    };
    imports.keys().filter_map(circle_from).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The imports from a later layer. The root of a crate is in no layer.
fn upward(imports: &Imports, layers: &str) -> Vec<String> {
    let rank = |module: &Module| {
        let rank = layers.split(' ').position(|layer| layer == module[0]);
        rank.unwrap_or_else(|| panic!("{} has no place among the layers", module[0]))
    };
    let all = imports.iter().flat_map(|(file, used)| used.iter().map(move |used| (file, used)));
    all.filter(|(file, used)| !file.is_empty() && rank(used) > rank(file))
        .map(|(file, used)| format!("{} uses {}", file.join("::"), used.join("::")))
        .collect()
}

fn sources_in(folder: &str) -> BTreeMap<Module, String> {
    let mut sources = BTreeMap::new();
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &Vec::new(), &mut sources);
    sources
}

fn assert_one_way(folder: &str, layers: &str) {
    let imports = imports(&sources_in(folder));
    let faults = [upward(&imports, layers), circles(&imports)].concat();
    assert!(faults.is_empty(), "these imports do not run one way:\n{}", faults.join("\n"));
}

#[test]
fn the_core_imports_one_way() {
    assert_one_way("src", CORE);
}

#[test]
fn the_module_imports_one_way() {
    assert_one_way("../src", MODULE);
}

#[test]
fn a_circle_and_an_upward_import_are_found() {
    let files = [
        ("", "pub mod low; pub mod high;"),
        ("low", "pub use a::Thing;"),
        ("low a", "use super::{b::{self, One as Two}, c};"),
        ("low b", "fn f() { crate::low::Thing::new() } // crate::high::Other"),
        ("low c", "use crate::{high::Other};"),
        ("high", "pub struct Other;"),
    ];
    let module = |path: &str| path.split_whitespace().map(String::from).collect();
    let imports = imports(&files.map(|(path, source)| (module(path), source.into())).into());
    assert_eq!(upward(&imports, "low high"), ["low::c uses high"]);
    assert_eq!(circles(&imports), ["low -> low::a -> low::b"]);
}

#[test]
fn a_type_name_has_one_meaning_in_its_crate() {
    for folder in ["src", "../src"] {
        let mut homes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (module, source) in sources_in(folder) {
            // An indented `type` belongs to a trait, and is named by it.
            for line in source.lines().filter(|line| !line.starts_with(' ')) {
                let is_definition = |pair: &&[String]| {
                    ["struct", "enum", "trait", "type"].contains(&&*pair[0])
                        && pair[1].starts_with(char::is_uppercase)
                };
                if let Some(pair) = tokens(line).windows(2).find(is_definition) {
                    homes.entry(pair[1].clone()).or_default().push(module.join("::"));
                }
            }
        }
        homes.retain(|_, files| files.len() > 1);
        assert!(homes.is_empty(), "these names are defined more than once: {homes:?}");
    }
}
