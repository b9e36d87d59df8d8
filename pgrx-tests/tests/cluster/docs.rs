//! The manual's code runs, and its links lead somewhere.
//!
//! A page's `sql` blocks run in order on a fresh server, unless a comment before one says
//! `<!-- not run: why -->`. A block after `<!-- from PATH -->` must be part of that tested file, and
//! one after `<!-- given PATH -->` has that file run first.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::{read, repository};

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

#[test]
fn the_sql_of_every_page_runs() {
    let mut ran = 0;
    for page in pages() {
        let mut script = String::new();
        for (before, language, code) in blocks(&page) {
            if let Some(path) = marked(&before, "from") {
                assert!(read(path).contains(&code), "{page} misquotes {path}:\n{code}");
            } else if language == "sql" && !before.starts_with("<!-- not run: ") {
                script += &marked(&before, "given").map(read).unwrap_or_default();
                // A reload is only a signal, and a script is quicker than a reader.
                script += &code.replace("pg_reload_conf();", "pg_reload_conf();\n\\! sleep 1\n");
                ran += 1;
            } else {
                assert!(
                    !["python", "js"].contains(&language.as_str()),
                    "{page} has untested {language}"
                );
            }
        }
        if page == "README.md" {
            let mut cluster = Cluster::blank();
            cluster.start();
            cluster.psql(&[], &script);
        } else if !script.is_empty() {
            Cluster::ready("").psql(&[], &script);
        }
    }
    assert!(ran > 10);
}

#[test]
fn links_lead_to_files() {
    for page in pages() {
        for rest in read(&page).split("](").skip(1) {
            let target = rest.split([')', '#']).next().unwrap();
            let path = repository(&page).parent().unwrap().join(target);
            assert!(target.starts_with("https://") || path.exists(), "{page} links to {target}");
        }
    }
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
