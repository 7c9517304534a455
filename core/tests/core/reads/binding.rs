//! Which keys each name of a formula takes.

use bitmill_core::query::formula::{Formula, Query};
use bitmill_core::query::inputs::{Group, Inputs};
use bitmill_core::reports::{self, Scope};
use bitmill_core::{Fault, Result};
use bitmill_model::Keyspace;

use super::request::{Request, assert_refused};

fn request(arguments: &str) -> Request {
    Request::new(arguments.split_whitespace(), &Keyspace::default())
}

fn bind<'a>(formula: &str, inputs: Inputs<'a>) -> Result<Query<'a>> {
    Query::bind(Formula::parse(formula.as_bytes())?, inputs)
}

/// Each name's keys, in brackets if they are a group.
fn described(query: Query) -> String {
    let describe = |group: &Group| {
        let names: Vec<_> =
            group.keys.iter().map(|key| key.name.escape_ascii().to_string()).collect();
        if group.plural { format!("[{}]", names.join(" ")) } else { names.join(" ") }
    };
    query.groups.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn names_take_arguments_in_order_of_first_appearance() {
    for (formula, arguments, groups) in [
        ("y & ~x | y", "k1 k2", "k1 k2"),
        ("any(days) & vip", "d[1..3] v", "[d1 d2 d3] v"),
        ("any(days)", "d[1..1]", "[d1]"),
        ("x & any(rest...) & z", "k1 d[1..2] k2 k3", "k1 [d1 d2 k2] k3"),
        ("any(rest...)", "k", "[k]"),
        ("a & b", "a b", "a b"),
        ("any(a...) & b", "k a b", "[k a] b"),
        ("buy & ~cancel", "buy:1 cancel:buy", "buy:1 cancel:buy"),
        ("buy & ~cancel", "cancelled rebuy", "cancelled rebuy"),
        ("today & ~week", "a[week] b[today]", "a[week] b[today]"),
        ("XOR", "k d[1..2] k", "[k d1 d2 k]"),
        ("ids(1, 2)", "", ""),
    ] {
        let bound = request(arguments).with_inputs(|inputs| bind(formula, inputs).map(described));
        assert_eq!(bound.as_deref(), Ok(groups), "{formula}");
    }
}

#[test]
fn stated_sizes_stand_in_for_ranges() {
    request("k1 k2 k3").with_inputs(|inputs| {
        let bind = |sizes| Query::bind_sized(Formula::parse(b"any(x) & y").unwrap(), inputs, sizes);
        assert_eq!(described(bind(&[2, 1]).unwrap()), "[k1 k2] k3");
        for sizes in [&[3][..], &[1, 1], &[2, 2], &[3, 0], &[1, 1, 1]] {
            assert_refused(bind(sizes), Fault::Binding, "must add up");
        }
    });
}

#[test]
fn keys_that_do_not_fit_the_names_are_refused() {
    for (formula, arguments, cause) in [
        ("x & y", "k", "2 name(s) [x, y] but 1"),
        ("x & y", "k k k", "name... takes the surplus"),
        ("x & any(y...)", "k", "but 1 key"),
        ("x", "k k", "start with a formula such as OR"),
        ("b & ~a", "a b", "order of first appearance"),
        ("us & ~uk", "in:UK in:US", "and 'uk' for 'in:US'"),
        ("any(sign_up...) & x & buy", "k buy_[1..2] k app.sign_up", "order of first appearance"),
        ("OR", "", "at least one key"),
        ("DIFF", "k", "at least two"),
    ] {
        let bound = request(arguments).with_inputs(|inputs| bind(formula, inputs).map(described));
        assert_refused(bound, Fault::Binding, cause);
    }
}

#[test]
fn a_group_is_refused_where_one_key_belongs() {
    for formula in ["day", "~day & ids(0, 9)", "any(day & day)", "u4(day) = 1"] {
        let planned = request("d[1..3]").plan(|planner, inputs| {
            reports::count(planner, Scope::default(), &bind(formula, inputs)?)
        });
        assert_refused(planned, Fault::Formula, "'day' is a group");
    }
}
