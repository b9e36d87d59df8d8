//! A bar chart as SVG.

/// Horizontal bars from zero, the first one highlighted.
pub fn bars(title: &str, bars: &[(&str, f64)]) -> String {
    let longest = bars.iter().map(|(_, value)| *value).fold(0.0, f64::max);
    let rows = bars.iter().enumerate().map(|(n, (name, value))| {
        let (top, width) = (44 + n * 30, value / longest * 380.0);
        let (baseline, end, colour) =
            (top + 16, width + 176.0, if n == 0 { "#2563eb" } else { "#9ca3af" });
        format!(
            "<text x='162' y='{baseline}' text-anchor='end'>{name}</text>\
             <rect x='170' y='{top}' width='{width:.0}' height='22' fill='{colour}'/>\
             <text x='{end:.0}' y='{baseline}'>{value:.0}</text>\n"
        )
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='620' height='{}' font-family='sans-serif' \
         font-size='14'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='170' y='26' font-weight='bold'>{title}</text>\n{}</svg>\n",
        52 + bars.len() * 30,
        rows.collect::<String>()
    )
}
