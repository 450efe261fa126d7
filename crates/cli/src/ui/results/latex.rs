//! A table as LaTeX, in which users' text must stay text.

use itertools::Itertools;
use stoker_results::{Figure, Mark};

use super::sheet::{Cell, Sheet};
use crate::ui::text::clean;

/// With booktabs this line does nothing, and without it the table still compiles.
const RULES: &str = r"\ifdefined\toprule\else\def\toprule{\hline}\let\midrule\toprule\let\bottomrule\toprule\def\cmidrule(#1){\cline}\fi";
/// pdfLaTeX knows these letters only in a formula.
const SYMBOLS: &str = "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa \
    λlambda μmu νnu ξxi πpi ρrho σsigma τtau υupsilon φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta \
    ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega ≤leq ≥geq ≈approx ∞infty";

pub fn draw(sheet: &Sheet) -> String {
    let has_figures = |at: usize| sheet.rows.iter().any(|row| matches!(row[at], Cell::Figure(_)));
    let alignment = (0..sheet.header.len()).map(|at| if has_figures(at) { 'c' } else { 'l' });
    let body = sheet.rows.iter().map(|row| line(row.iter().map(cell)));
    let notes = sheet.legend("bold", "underlining").into_iter().chain(sheet.notes.clone());
    format!(
        "% {}\n{RULES}\n\\begin{{tabular}}{{{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n{}",
        comment(&sheet.title),
        String::from_iter(alignment),
        header(sheet),
        String::from_iter(body),
        String::from_iter(notes.map(|note| format!("% {}\n", comment(&note)))),
    )
}

fn header(sheet: &Sheet) -> String {
    if sheet.levels.is_empty() {
        return line(sheet.header.iter().map(|title| escape(title)));
    }
    let (mut headings, mut rules, mut first) = (Vec::new(), String::new(), 1);
    for (count, upper) in sheet.levels.iter().map(|[upper, _]| upper).dedup_with_count() {
        headings.push(format!(r"\multicolumn{{{count}}}{{c}}{{{}}}", escape(upper)));
        rules.extend(
            (!upper.is_empty()).then(|| format!(r"\cmidrule(lr){{{first}-{}}}", first + count - 1)),
        );
        first += count;
    }
    let lower = line(sheet.levels.iter().map(|[_, lower]| escape(lower)));
    format!("{}{rules}\n{lower}", line(headings.into_iter()))
}

fn line(mut cells: impl Iterator<Item = String>) -> String {
    format!("{} \\\\\n", cells.join(" & "))
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) => escape(text),
        Cell::Figure(own) => figure(own),
    }
}

/// TeX reads `^^M` as the end of a line.
fn comment(text: &str) -> String {
    clean(text).replace('^', "^ ")
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        // At the start of a row these would belong to the line break before it.
        '[' | '*' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        _ => match SYMBOLS.split(' ').find_map(|own| own.strip_prefix(c)) {
            Some(name) => format!("$\\{name}$"),
            None => c.into(),
        },
    };
    clean(text).chars().map(escape).collect::<String>().replace("--", "-{}-").replace("--", "-{}-")
}

fn figure(Figure { mean, deviation, interval, n, mark, is_clear }: &Figure) -> String {
    let number = |text: &str| match text.split_once('e') {
        Some((digits, exponent)) => format!(r"{digits} \cdot 10^{{{exponent}}}"),
        None => text.replace("NaN", r"\mathrm{NaN}").replace("inf", r"\infty"),
    };
    let deviation = deviation.as_ref().map(|deviation| format!(r" \pm {}", number(deviation)));
    let interval =
        interval.as_ref().map(|[low, high]| format!(r"\ [{}, {}]", number(low), number(high)));
    let mean = match mark {
        Some(Mark::Best) => format!(r"\mathbf{{{}}}", number(mean)),
        Some(Mark::Unclear) => format!(r"\underline{{{}}}", number(mean)),
        Some(Mark::Untested) | None => number(mean),
    };
    let n = n.map(|n| format!(" ($n={n}$)")).unwrap_or_default();
    let star = if *is_clear { "{}^{*}" } else { "" };
    format!("${mean}{}{star}${n}", deviation.or(interval).unwrap_or_default())
}
