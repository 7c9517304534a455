//! The headline ratios, as bars on a logarithmic scale and as a table.

use crate::table::{Headline, ratio, three_digits};

const ROW_HEIGHT: usize = 26;
const AXIS: f64 = 480.0;
const DECADE_WIDTH: f64 = 150.0;

pub fn tabulate(headlines: &[Headline]) -> String {
    let row = |Headline { case, peer, figures }: &Headline| {
        format!("| {case} | {} | {peer} | {} |\n", figures[0], ratio(*figures))
    };
    let head = "| Job | Time | Compared with | Ratio |\n|---|--:|---|--:|\n".to_string();
    headlines.iter().map(row).fold(head, |table, row| table + &row)
}

pub fn draw(headlines: &[Headline]) -> String {
    let bottom = 40 + headlines.len() * ROW_HEIGHT;
    let mut shapes = vec![
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_string(),
        r#"<text x="12" y="22" font-weight="bold">How many times as fast as the peer</text>"#
            .into(),
    ];
    for tick in [1, 3, 10, 30, 100] {
        let (x, y) = (AXIS + f64::from(tick).log10() * DECADE_WIDTH, bottom + 16);
        shapes.push(format!(r#"<path d="M{x:.0} 34V{bottom}" stroke="gainsboro"/>"#));
        shapes.push(format!(r#"<text x="{x:.0}" y="{y}" text-anchor="middle">{tick}×</text>"#));
    }
    for (row, Headline { case, peer, figures }) in headlines.iter().enumerate() {
        let (label, gain) = (format!("{case} ({peer})"), figures[1].value() / figures[0].value());
        let (y, end) = (52 + row * ROW_HEIGHT, AXIS + gain.log10() * DECADE_WIDTH);
        let (baseline, after, gain) = (y + 5, end.max(AXIS) + 6.0, three_digits(gain));
        shapes.extend([
            format!(r#"<text x="12" y="{baseline}">{label}</text>"#),
            format!(r#"<path d="M{AXIS} {y}H{end:.0}" stroke="steelblue" stroke-width="16"/>"#),
            format!(r#"<text x="{after:.0}" y="{baseline}">{gain}×</text>"#),
        ]);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"900\" height=\"{}\" \
         font-family=\"sans-serif\" font-size=\"13\">\n{}\n</svg>\n",
        bottom + 28,
        shapes.join("\n")
    )
}
