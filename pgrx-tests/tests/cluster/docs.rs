//! The manual's code runs, and its links lead somewhere.
//!
//! A page's `sql` blocks run in order on a fresh server, unless a comment before one says
//! `<!-- not run: why -->`. A block after `<!-- from PATH -->` must be part of that tested file, and
//! one after `<!-- given PATH -->` has that file run first. A line of a block that is only a comment
//! shows the last row of the statement above it, and `…` there stands for what differs between runs.
//! A block in a client's language is not run here, so it must be such a quotation.

use std::fs;
use std::path::Path;
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::run;
use cluster_tests::{read, repository};

const RESULT: &str = "RESULT_ABOVE";

/// The names that a fenced block can give to a client's language.
const CLIENT_LANGUAGES: &str = "python py js javascript ts typescript ruby rb java go prisma";

/// The path of every file in the repository that git does not ignore, committed or not.
fn files() -> Vec<String> {
    let mut git = Command::new("git");
    git.current_dir(repository("")).args(["ls-files", "-z", "--cached", "--others"]);
    let paths = run(git.arg("--exclude-standard"));
    paths.split('\0').filter(|path| repository(path).is_file()).map(String::from).collect()
}

fn is_page(path: &str) -> bool {
    path.starts_with("docs/") && path.ends_with(".md")
        || ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].contains(&path)
}

fn pages() -> Vec<String> {
    files().into_iter().filter(|path| is_page(path)).collect()
}

/// Each fenced block: the line before it, its language, and its text.
fn blocks(page: &str) -> Vec<(String, String, String)> {
    let text = read(page);
    let parts: Vec<_> = text.split("```").collect();
    let block = |pair: &[&str; 2]| {
        let (language, code) = pair[1].split_once('\n').unwrap();
        (
            pair[0].trim_end().lines().last().unwrap_or("").trim().into(),
            language.into(),
            code.into(),
        )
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
fn quotations_match_their_files_and_all_client_code_is_quoted() {
    let (mut quotations, mut problems) = (0, Vec::new());
    for page in pages() {
        for (before, language, code) in blocks(&page) {
            if let Some(path) = marked(&before, "from") {
                quotations += 1;
                if !read(path).contains(&code) {
                    problems.push(format!("{page} misquotes {path}:\n{code}"));
                }
            } else if CLIENT_LANGUAGES.split(' ').any(|name| name == language) {
                problems.push(format!("{page} has untested {language}:\n{code}"));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(quotations > 10);
}

#[test]
fn the_sql_of_every_page_runs() {
    let (mut ran, mut checked, mut problems) = (0, 0, Vec::new());
    for page in pages() {
        let (mut script, mut shown) = (String::new(), Vec::new());
        for (before, language, code) in blocks(&page) {
            let is_quotation = marked(&before, "from").is_some();
            if language != "sql" || is_quotation || before.starts_with("<!-- not run: ") {
                continue;
            }
            script += &marked(&before, "given").map(read).unwrap_or_default();
            // A reload is only a signal, and a script is quicker than a reader.
            let code = code.replace("pg_reload_conf();", "pg_reload_conf();\n\\! sleep 1\n");
            for line in code.lines() {
                if let Some(result) = line.trim_start().strip_prefix("-- ") {
                    shown.push(result.to_owned());
                    script += &format!("\\echo {RESULT}\n");
                } else {
                    script += &format!("{line}\n");
                }
            }
            ran += 1;
        }
        if script.is_empty() {
            continue;
        }
        let printed = match server_for(&script).try_psql(&[], &script) {
            Ok(printed) => printed,
            Err(printed) => {
                problems.push(format!("{page} fails: {printed}"));
                continue;
            }
        };
        for (shown, printed) in shown.iter().zip(printed.split(RESULT)) {
            let row = printed.lines().last().unwrap_or("").replace('|', " | ");
            if !matches(shown, &row) {
                problems.push(format!("{page} shows {shown}, and the result is {row}"));
            }
            checked += 1;
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(ran > 10 && checked > 10);
}

/// A server with the extension and a worker ID, unless the page's script sets up both itself.
fn server_for(script: &str) -> Cluster {
    if !script.contains("CREATE EXTENSION snowflake_id")
        || !script.contains("SET snowflake_id.worker_id")
    {
        return Cluster::ready("");
    }
    let mut cluster = Cluster::blank();
    cluster.start();
    cluster
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
    heading.trim().to_lowercase().replace(|c| !kept(c), "").replace(' ', "-")
}

/// Whether a file exists, and has a heading with this anchor unless the anchor is empty.
fn leads_somewhere(file: &Path, anchor: &str) -> bool {
    if anchor.is_empty() {
        return file.exists();
    }
    let Ok(text) = fs::read_to_string(file) else { return false };
    let prose = text.split("```").step_by(2).flat_map(str::lines);
    let mut headings = prose.filter(|line| line.starts_with('#'));
    headings.any(|heading| anchor_of(heading.trim_start_matches('#')) == anchor)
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
            if !leads_somewhere(&path, anchor) {
                broken.push(format!("{page} links to {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// Whether a file belongs to an earlier release, and so may name pages that have since moved.
fn is_released(path: &str) -> bool {
    let control = read("snowflake_id.control");
    let version = control.split("default_version = '").nth(1).unwrap().split('\'').next().unwrap();
    let is_upgrade_script = path.starts_with("sql/snowflake_id--");
    path.starts_with("pgrx-tests/golden/")
        || is_upgrade_script && !path.ends_with(&format!("--{version}.sql"))
}

/// The pages of the manual that a text names by their paths, each with an anchor or an empty string.
/// The anchor follows a `#`, or comes from a heading before the path, as in `"Heading" in PATH`.
fn pages_named_in(text: &str) -> Vec<(&str, String)> {
    let mut named = Vec::new();
    for (start, _) in text.match_indices("docs/") {
        let is_in_link = |c: char| c.is_alphanumeric() || "/-_.#".contains(c);
        let link = text[start..].split(|c| !is_in_link(c)).next().unwrap().trim_end_matches('.');
        let (page, anchor) = link.split_once('#').unwrap_or((link, ""));
        if !page.ends_with(".md") {
            continue;
        }
        let heading = text[..start].strip_suffix("\" in ").and_then(|it| it.rsplit('"').next());
        named.push((page, heading.map_or(anchor.into(), anchor_of)));
    }
    named
}

#[test]
fn comments_and_hints_name_pages_and_headings_that_exist() {
    let (mut checked, mut broken) = (0, Vec::new());
    for path in files().iter().filter(|path| !is_page(path) && !is_released(path)) {
        let bytes = fs::read(repository(path)).unwrap();
        for (page, anchor) in pages_named_in(&String::from_utf8_lossy(&bytes)) {
            if !leads_somewhere(&repository(page), &anchor) {
                broken.push(format!("{path} names {page}#{anchor}"));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    assert!(checked > 5);
}

#[test]
fn the_reference_names_every_function_setting_and_status_column() {
    let reference = read("docs/reference.md");
    let names = Cluster::shared().session().run(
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
