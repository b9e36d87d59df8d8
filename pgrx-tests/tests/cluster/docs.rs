//! The manual's code runs, and its links lead somewhere.
//!
//! A page's `sql` blocks run in order on a fresh server, unless a comment before one says
//! `<!-- not run: why -->`. A block after `<!-- from PATH -->` must be part of that tested file, and
//! one after `<!-- given PATH -->` has that file run first. A line of a block that is only a comment
//! shows the last row of the statement above it, and `…` there stands for what differs between runs.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::{read, repository};

const RESULT: &str = "RESULT_ABOVE";

fn pages() -> Vec<String> {
    let docs = fs::read_dir(repository("docs")).unwrap().flatten();
    let docs = docs.map(|entry| format!("docs/{}", entry.file_name().display()));
    docs.filter(|path| path.ends_with(".md"))
        .chain(["README.md".into(), "CONTRIBUTING.md".into()])
        .collect()
}

/// Each fenced block: the line before it, its language, and its text.
fn blocks(page: &str) -> Vec<(String, String, String)> {
    let text = read(page);
    let parts: Vec<_> = text.split("```").collect();
    let block = |pair: &[&str; 2]| {
        let (language, code) = pair[1].split_once('\n').unwrap();
        (pair[0].trim_end().lines().last().unwrap_or("").into(), language.into(), code.into())
    };
    parts.as_chunks().0.iter().map(block).collect()
}

/// The path in a comment such as `<!-- from PATH -->`.
fn marked<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.strip_prefix(&format!("<!-- {word} "))?.strip_suffix(" -->")
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == text };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).filter_map(|n| text.get(n..)).any(|it| matches(rest, it))
    })
}

#[test]
fn the_sql_of_every_page_runs() {
    let (mut ran, mut checked) = (0, 0);
    for page in pages() {
        let (mut script, mut shown) = (String::new(), Vec::new());
        for (before, language, code) in blocks(&page) {
            if let Some(path) = marked(&before, "from") {
                assert!(read(path).contains(&code), "{page} misquotes {path}:\n{code}");
            } else if language == "sql" && !before.starts_with("<!-- not run: ") {
                script += &marked(&before, "given").map(read).unwrap_or_default();
                // A reload is only a signal, and a script is quicker than a reader.
                let code = code.replace("pg_reload_conf();", "pg_reload_conf();\n\\! sleep 1\n");
                for line in code.lines() {
                    let result = line.trim_start().strip_prefix("-- ");
                    shown.extend(result.map(String::from));
                    script += &format!(
                        "{}\n",
                        result.map_or(line.into(), |_| format!("\\echo {RESULT}"))
                    );
                }
                ran += 1;
            } else {
                assert!(
                    !["python", "js"].contains(&language.as_str()),
                    "{page} has untested {language}"
                );
            }
        }
        let printed = if page == "README.md" {
            let mut cluster = Cluster::blank();
            cluster.start();
            cluster.psql(&[], &script)
        } else if script.is_empty() {
            continue;
        } else {
            Cluster::ready("").psql(&[], &script)
        };
        for (shown, printed) in shown.iter().zip(printed.split(RESULT)) {
            let row = printed.lines().last().unwrap_or("").replace('|', " | ");
            assert!(matches(shown, &row), "{page} shows {shown}, and the result is {row}");
            checked += 1;
        }
    }
    assert!(ran > 10 && checked > 10);
}

/// The anchors that GitHub gives a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let prose = text.split("```").step_by(2).flat_map(str::lines);
    let headings =
        prose.filter_map(|line| line.strip_prefix('#')).map(|it| it.trim_start_matches('#').trim());
    let kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
    headings.map(|it| it.to_lowercase().replace(|c| !kept(c), "").replace(' ', "-")).collect()
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for page in pages() {
        for rest in read(&page).split("](").skip(1).filter(|it| !it.starts_with("https://")) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let here = repository(&page);
            let path = if file.is_empty() { here } else { here.parent().unwrap().join(file) };
            if !path.exists()
                || !anchor.is_empty()
                    && !anchors(&fs::read_to_string(path).unwrap()).contains(&anchor.into())
            {
                broken.push(format!("{page} links to {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_reference_names_every_function_setting_and_status_column() {
    let reference = read("docs/reference.md");
    let names = Cluster::ready("").session().run(
        "LOAD 'snowflake_id';
         SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
         UNION SELECT attname FROM pg_attribute WHERE attrelid = 'snowflake_status'::regclass
         UNION SELECT split_part(name, '.', 2) FROM pg_settings WHERE name LIKE 'snowflake_id.%'",
    );
    assert!(names.lines().count() > 25);
    for name in names.lines() {
        assert!(reference.contains(&format!("`{name}")), "{name} is not in the reference");
    }
}
