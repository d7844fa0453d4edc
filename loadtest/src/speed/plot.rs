//! Draws CPU per request as bars on a logarithmic scale, in SVG.

use std::fmt::Write;

const LEFT: f64 = 230.0;
const DECADE: f64 = 115.0;
/// The scale runs over four decades from here.
const LEAST_MS: f64 = 0.01;
const ROW: f64 = 22.0;

/// Each group has a title, and for each bar a name and milliseconds.
pub fn svg(groups: &[(String, Vec<(String, f64)>)]) -> Result<String, std::fmt::Error> {
    let x = |ms: f64| LEFT + DECADE * (ms / LEAST_MS).log10().max(0.0);
    let height = ROW * groups.iter().map(|(_, bars)| bars.len() as f64 + 1.5).sum::<f64>() + 70.0;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='780' height='{height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='22' font-size='15' font-weight='bold'>CPU per request, in milliseconds (logarithmic scale)</text>\n"
    );
    for ms in [0.01, 0.1, 1.0, 10.0, 100.0] {
        let (at, bottom) = (x(ms), height - 26.0);
        writeln!(svg, "<path d='M{at:.0} 40V{bottom}' stroke='#ddd'/>")?;
        writeln!(
            svg,
            "<text x='{at:.0}' y='{}' text-anchor='middle' fill='#555'>{ms}</text>",
            bottom + 16.0
        )?;
    }
    let mut y = 34.0;
    for (title, bars) in groups {
        y += ROW;
        writeln!(svg, "<text x='12' y='{y}' font-weight='bold'>{title}</text>")?;
        for (name, ms) in bars {
            y += ROW;
            let (colour, end) =
                (if name.starts_with("Carryover") { "#1f6feb" } else { "#8c959f" }, x(*ms));
            let places = if *ms < 10.0 { 3 } else { 1 };
            writeln!(svg, "<text x='{}' y='{y}' text-anchor='end'>{name}</text>", LEFT - 8.0)?;
            writeln!(
                svg,
                "<rect x='{LEFT}' y='{}' width='{:.1}' height='16' fill='{colour}'/>",
                y - 13.0,
                end - LEFT
            )?;
            writeln!(svg, "<text x='{:.1}' y='{y}'>{ms:.places$}</text>", end + 6.0)?;
        }
        y += ROW / 2.0;
    }
    Ok(svg + "</svg>\n")
}
