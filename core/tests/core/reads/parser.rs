//! From text to a formula, and back.

use bitmill_core::Fault;
use bitmill_core::query::formula::{Formula, MAX_DEPTH, MAX_LEN};
use bitmill_model::{Motion, Schema};

use super::request::assert_refused;
use crate::for_seeds;

fn as_read(text: &str) -> String {
    Formula::parse(text.as_bytes()).unwrap_or_else(|why| panic!("{text}: {why}")).to_string()
}

#[test]
fn precedence_is_that_of_c_and_case_and_spaces_are_free() {
    for (text, read) in [
        ("a|b&c", "a | (b & c)"),
        ("a&b|c", "(a & b) | c"),
        ("a|b^c&~d", "a | (b ^ (c & ~d))"),
        ("~a&b", "~a & b"),
        ("~(a&b)", "~(a & b)"),
        ("((a))", "a"),
        ("a&u4(b)>=3|c", "(a & (u4(b) >= 3)) | c"),
        ("I16 ( a ) != -1", "i16(a) != -1"),
        (" ANY (\ta ,\nb... ) ", "any(a, b...)"),
        ("between(2,2,a)", "exactly(2, a)"),
        ("prev(1,g)^prev(7,g)", "prev(g) ^ prev(7, g)"),
        ("Ordered(3,a,b)&~STRICTLY(a,b)", "ordered(3, a, b) & ~strictly(a, b)"),
        ("ids(0,18446744073709551615)", "ids(0, 18446744073709551615)"),
        ("ordered&any&prev", "ordered & any & prev"),
        ("été|_x1", "été | _x1"),
        ("diff1", "DIFF1"),
        ("a&SUM(b,u8(c))-(d+e)>=-01.50|f", "(a & (sum(b, u8(c)) - (d + e) >= -1.5)) | f"),
        ("~(a)>.5", "~(a > 0.5)"),
        ("count(a&b,c>1,max(last(2,d)))=2", "count(a & b, c > 1, max(last(2, d))) = 2"),
        ("sum&count|latest", "(sum & count) | latest"),
    ] {
        assert_eq!(as_read(text), read);
    }
}

#[test]
fn a_formula_reads_back_as_it_is_written_out() {
    for_seeds(300, |rng| {
        let motion = rng.choice([Motion::Still, Motion::ByKey]).unwrap();
        let schema = Schema::random(rng);
        let query =
            if rng.bool() { schema.with_numbers(rng) } else { schema }.any_query(rng, motion);
        let formula = Formula::parse(query.expr.to_string().as_bytes()).unwrap();
        assert_eq!(formula.names.len(), query.arguments().len(), "{query}");
        assert_eq!(as_read(&formula.to_string()), formula.to_string());
    });
}

#[test]
fn a_mistake_is_named_with_its_position() {
    for (text, cause) in [
        ("", "position 1: expected a name, but the formula ends"),
        ("a &", "position 4: expected a name"),
        ("a && b", "position 4: expected a name, found '&'; the operators are single characters"),
        ("a b", "position 3: expected an operator"),
        ("a and b", "write & for and"),
        ("!a", "negation is ~"),
        ("a - b", "a & ~b"),
        ("visits-2024", "names are placeholders"),
        ("daily-visits", "names are placeholders"),
        ("any(a) + b > 1", "a union is a | b"),
        ("sum(a | b) > 1", "position 5: this is a set of ids"),
        ("any(sum(a))", "position 11: expected a comparison"),
        ("a > b", "position 5: expected a decimal number"),
        ("u8(sum(a)) > 1", "takes a name"),
        ("day:1", "names are placeholders"),
        ("(a", "position 3: expected ')'"),
        ("a)", "position 2: expected an operator"),
        ("any()", "position 5: expected a name"),
        ("a & most(b)", "position 5: unknown function 'most'"),
        ("u64(a) = 1", "unknown function 'u64'"),
        ("u4(a)", "expected a comparison"),
        ("u4(a|b) = 1", "expected ')'"),
        ("atleast(a)", "expected a whole number"),
        ("ids(0, 18446744073709551616)", "below 2^64"),
        ("ids(2, 1)", "reversed"),
        ("streak(0, a)", "at least 1"),
        ("prev(0, a)", "at least 1"),
        ("ordered(3)", "expected ','"),
        ("ordered(a, ~b)", "expected a name"),
        ("a... | b...", "position 8: only one name"),
        ("not", "only BM.BITOP takes it"),
        ("where", "never a formula"),
    ] {
        assert_refused(Formula::parse(text.as_bytes()), Fault::Formula, cause);
    }
    assert_refused(Formula::parse(b"a \xff"), Fault::Formula, "position 3");
}

#[test]
fn depth_and_length_have_exact_limits() {
    for (open, close) in [("(", ")"), ("~", ""), ("any(", ")")] {
        let nested = |depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
        as_read(&nested(MAX_DEPTH));
        assert_refused(Formula::parse(nested(MAX_DEPTH + 1).as_bytes()), Fault::Formula, "nesting");
    }
    assert_eq!(as_read(&"a".repeat(MAX_LEN)).len(), MAX_LEN);
    assert_refused(Formula::parse(&[b'a'; MAX_LEN + 1]), Fault::Formula, "4096 bytes");
}
