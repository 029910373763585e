//! The result of `tv` as one HTML page that needs no other file.

use std::io;

use super::figures;
use super::text::chain_line;
use crate::tv::Tv;

const STYLE: &str = "body{font:15px/1.5 Helvetica,Arial,sans-serif;color:#222;background:#fff;max-width:760px;margin:2em auto;padding:0 1em}\
h1{font-size:1.4em}h2{font-size:1.1em}svg{max-width:100%;height:auto}.warning{border-left:3px solid #d55e00;padding-left:.7em}\
table{border-collapse:collapse;font-variant-numeric:tabular-nums}th,td{padding:.15em .8em;text-align:right;border-bottom:1px solid #ddd}";

pub fn tv(result: &Tv) -> io::Result<String> {
    let title = escaped(&chain_line(&result.model, result.start_choice));
    let (sentence, method) = (escaped(&result.sentence()), escaped(&result.method_line()));
    let warnings: String = result
        .warnings
        .iter()
        .map(|it| format!("<p class=\"warning\">Warning: {}</p>\n", escaped(&it.message)))
        .collect();
    let curve = figures::tv(result).svg()?;
    let histograms = if result.histograms.chains.is_empty() {
        String::new()
    } else {
        figures::histograms(result).svg()?
    };
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        format!(
            "<tr>{}</tr>\n",
            cells
                .iter()
                .map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell)))
                .collect::<String>()
        )
    };
    let table: String = result.summary().iter().enumerate().map(row).collect();
    let footnote = result.footnote();
    let (version, seed) = (env!("CARGO_PKG_VERSION"), result.seed);
    Ok(format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>{title}</h1>
<p><strong>{sentence}</strong></p>
{warnings}{curve}{histograms}<h2>The curve at some steps</h2>
<table>
{table}</table>
<p>{footnote}{method}. Made by mixtime {version} with seed {seed}.</p>
</body>
</html>
"#
    ))
}

/// Text for the inside of an element.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
