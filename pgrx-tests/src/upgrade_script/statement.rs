//! Reads just enough of our own SQL scripts to tell which objects each statement is about.

const COMMANDS: [&str; 8] =
    ["ALTER", "COMMENT", "CREATE", "DO", "DROP", "GRANT", "REVOKE", "SELECT"];
const ROUTINES: [&str; 4] = ["AGGREGATE", "FUNCTION", "PROCEDURE", "ROUTINE"];
const OTHER_KINDS: [&str; 4] = ["SEQUENCE", "TABLE", "TYPE", "VIEW"];

/// One statement of a script.
pub struct Statement {
    /// Its text, with `CREATE` for `CREATE OR REPLACE`.
    pub text: String,
    /// What it creates, drops, describes or grants. This is empty for other kinds of object, such as casts.
    pub objects: Vec<Object>,
}

/// A routine, relation or type.
pub struct Object {
    kind: String,
    pub name: String,
    /// The types of a routine's input parameters, if the statement gives them. A type must be spelled
    /// the same way everywhere.
    types: Option<Vec<String>>,
}

impl Statement {
    /// Splits a script at each line that starts with a command, outside the bodies of functions.
    pub fn split(script: &str) -> Vec<Self> {
        let mut texts: Vec<String> = Vec::new();
        for line in script.lines() {
            let is_in_body = texts.last().is_some_and(|it| it.matches("$$").count() % 2 == 1);
            if !is_in_body && (line.starts_with("--") || line.starts_with('\\')) {
                continue;
            }
            if !is_in_body && COMMANDS.contains(&line.split(' ').next().unwrap()) {
                texts.push(line.replacen("CREATE OR REPLACE", "CREATE", 1));
            } else if let Some(text) = texts.last_mut() {
                *text += &format!("\n{line}");
            }
        }
        texts
            .iter()
            .map(|it| Self { text: it.trim_end().into(), objects: objects_of(it) })
            .collect()
    }

    /// The first word.
    pub fn command(&self) -> &str {
        self.text.split_whitespace().next().unwrap()
    }

    /// Whether this is a later definition of, or comment on, the object of `old`.
    pub fn replaces(&self, old: &Self) -> bool {
        matches!((self.command(), old.command()), ("CREATE", "CREATE") | ("COMMENT", "COMMENT"))
            && self.shares_object_with(old)
    }

    /// Whether this drops an object that `old` is about.
    pub fn drops_object_of(&self, old: &Self) -> bool {
        self.command() == "DROP" && self.shares_object_with(old)
    }

    fn shares_object_with(&self, other: &Self) -> bool {
        self.objects.iter().any(|ours| other.objects.iter().any(|theirs| ours.is_same_as(theirs)))
    }

    /// Whether this grants or revokes on all objects of the kind of `object`.
    pub fn is_on_all(&self, object: &Object) -> bool {
        ["GRANT", "REVOKE"].contains(&self.command())
            && (self.text.contains(&format!(" ON ALL {}S ", object.kind))
                || self.text.contains(" ON ALL ROUTINES ") && object.is_routine())
    }
}

impl Object {
    /// Whether `CREATE OR REPLACE` exists for it.
    pub fn is_replaceable(&self) -> bool {
        self.is_routine() || self.kind == "VIEW"
    }

    fn is_routine(&self) -> bool {
        ROUTINES.contains(&self.kind.as_str())
    }

    /// A routine's name without parameters means any routine of that name.
    fn is_same_as(&self, other: &Self) -> bool {
        (self.is_routine(), &self.name) == (other.is_routine(), &other.name)
            && (self.types.is_none() || other.types.is_none() || self.types == other.types)
    }
}

/// Reads the list in `CREATE FUNCTION f(a int)`, `DROP TYPE a, b` or `GRANT USAGE ON TYPE a TO PUBLIC`.
fn objects_of(statement: &str) -> Vec<Object> {
    let words = statement.split_whitespace().collect::<Vec<_>>().join(" ");
    let words = words.replace("@extschema@.", "").replacen(" IF EXISTS ", " ", 1);
    let (command, rest) = words.split_once(' ').unwrap_or_default();
    let rest = match command {
        "CREATE" | "DROP" => rest,
        "COMMENT" | "GRANT" | "REVOKE" => rest.split_once("ON ").unwrap_or_default().1,
        _ => "",
    };
    let (kind, list) = match rest.split_once(' ').unwrap_or_default() {
        (kind, list) if ROUTINES.contains(&kind) || OTHER_KINDS.contains(&kind) => (kind, list),
        // A grant on a view names no kind.
        (_, list) if command == "GRANT" && list.starts_with("TO ") => ("VIEW", rest),
        _ => return Vec::new(),
    };
    let mut items = split_list(list);
    if ["CREATE", "COMMENT"].contains(&command) {
        items.truncate(1);
    }
    let object = |item: &str| {
        let (name, rest) = item.split_at(item.find([' ', '(', ';']).unwrap_or(item.len()));
        let parameters = rest.strip_prefix('(').filter(|_| ROUTINES.contains(&kind));
        Object { kind: kind.into(), name: name.into(), types: parameters.map(input_types) }
    };
    items.into_iter().map(object).collect()
}

/// The last word of each input parameter's type, from the text after a routine's opening parenthesis.
fn input_types(parameters: &str) -> Vec<String> {
    let inputs = split_list(parameters).into_iter().filter(|it| !it.starts_with("OUT "));
    let without_defaults = inputs.map(|it| it.split(" DEFAULT ").next().unwrap());
    without_defaults.filter_map(|it| it.split_whitespace().last()).map(String::from).collect()
}

/// Splits at the commas outside strings and parentheses, up to a parenthesis that closes the list.
fn split_list(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let (mut start, mut end, mut depth, mut is_in_string) = (0, list.len(), 0, false);
    for (at, character) in list.char_indices() {
        match character {
            '\'' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ')' => {
                end = at;
                break;
            }
            ',' if depth == 0 => {
                items.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(list[start..end].trim());
    items
}
