//! Turns a `postgresql://` URL into libpq's connection parameters.
//!
//! libpq does the parsing. The code around it keeps passwords out of error messages, and finds the
//! system's root certificates.

use std::env;

use super::store::{ENCODE_LOGIN, invalid_url};
use crate::id::lease::registry::LeaseError;
use crate::pg::libpq::{self, Connection, Libpq, Options};

/// All that libpq needs to connect.
#[derive(Clone)]
pub struct Conninfo {
    libpq: &'static Libpq,
    options: Options,
    /// libpq may have taken part of the password for a host or database, and could quote it.
    login_is_ambiguous: bool,
}

impl Conninfo {
    /// Parses the part of a URL after `://`.
    pub fn parse(rest: &str) -> Result<Self, LeaseError> {
        let libpq = libpq::load().map_err(|cause| {
            LeaseError::Refused(format!("could not load the server's libpq: {cause}"))
        })?;
        let url = format!("postgresql://{rest}");
        // Split the URL where libpq does, into login, hosts with database, and parameters.
        let at = rest.find(['@', '/']).filter(|&at| rest[at..].starts_with('@'));
        let (login, rest) = rest.split_at(at.map_or(0, |at| at + 1));
        let place = rest.split('?').next().unwrap_or(rest);
        let login_is_ambiguous = login.contains('?') || place.contains('@');
        let invalid =
            |reason: &str| invalid_url(if login_is_ambiguous { ENCODE_LOGIN } else { reason });

        let mut options =
            libpq.parse(&url).map_err(|message| invalid(before_first_quote(&message)))?;
        let list = |key| options.get(key).map_or("", String::as_str).split(',');
        if list("port").any(|port| !port.is_empty() && port.trim().parse::<u16>().is_err()) {
            return Err(invalid("a port must be a number up to 65535"));
        }
        if list("host").any(|host| !host.starts_with(['/', '@']) && host.contains('@')) {
            return Err(invalid_url(ENCODE_LOGIN));
        }
        choose_roots(&mut options, libpq.major())?;
        options.entry("fallback_application_name".into()).or_insert("snowflake_id".into());
        options.insert("client_encoding".into(), "UTF8".into());
        Ok(Self { libpq, options, login_is_ambiguous })
    }

    /// The parameters that decide which registry this is. The database defaults to the user's name.
    pub fn location(&self) -> [Option<&String>; 5] {
        let get = |key| self.options.get(key).filter(|value| !value.is_empty());
        [get("service"), get("host"), get("hostaddr"), get("port"), get("dbname").or(get("user"))]
    }

    /// Tries each host in turn.
    pub fn connect(&self) -> Result<Connection, LeaseError> {
        self.libpq.connect(&self.options).map_err(|message| {
            LeaseError::Unavailable(if self.login_is_ambiguous {
                format!("could not connect, and the cause may quote the password: {ENCODE_LOGIN}")
            } else {
                message
            })
        })
    }
}

/// The words of libpq's complaint before its first quotation, which may be the whole URL.
fn before_first_quote(message: &str) -> &str {
    let is_word = |c: char| c.is_alphanumeric() || " -/".contains(c);
    message.split(|c| !is_word(c)).next().unwrap_or_default().trim_end()
}

/// Gives `sslrootcert=system`, and `verify-full` with no root file, the system's roots.
fn choose_roots(options: &mut Options, major: i32) -> Result<(), LeaseError> {
    let get = |key| options.get(key).map(String::as_str).filter(|value| !value.is_empty());
    let has_own_roots = get("service").is_some()
        || env::home_dir().is_some_and(|home| home.join(".postgresql/root.crt").exists());
    let mode = match (get("sslrootcert"), get("sslmode")) {
        (Some("system"), Some("verify-ca")) => {
            return Err(invalid_url("sslrootcert=system needs sslmode=verify-full, not verify-ca"));
        }
        (Some("system"), mode) => mode.unwrap_or("verify-full").to_owned(),
        (None, Some(mode @ "verify-full")) if !has_own_roots => mode.to_owned(),
        _ => return Ok(()),
    };
    let roots = if major >= 16 && mode == "verify-full" {
        "system".into()
    } else {
        let bundle = openssl_probe::probe().cert_file.ok_or_else(|| {
            LeaseError::Refused(
                "found no file of the system's roots: name one in sslrootcert".into(),
            )
        })?;
        bundle.to_string_lossy().into()
    };
    options.extend([("sslmode".into(), mode), ("sslrootcert".into(), roots)]);
    Ok(())
}
