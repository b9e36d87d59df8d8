//! What users' programs rely on, against the checked-in listing.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::{read, repository};

const LISTING: &str = "pgrx-tests/golden/interface.txt";

pub const MEMBERS: &str = "
    SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE extname = 'snowflake_id' AND deptype = 'e' AND classid <> 'pg_type'::regclass";

/// Grants to roles other than the owner, whose own list varies with PostgreSQL's version.
const INTERFACE: &str = "
    CREATE FUNCTION pg_temp.grants(acl aclitem[], kind \"char\", owner oid) RETURNS text RETURN (
        SELECT 'grants: ' || coalesce(string_agg(
            privilege_type || ' to ' || coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), ', '), 'none')
        FROM aclexplode(coalesce(acl, acldefault(kind, owner))) WHERE grantee <> owner);
    WITH members AS (MEMBERS)
    SELECT format(E'function %s(%s)\\n    returns %s; %s; %s; parallel %s; %s%s%s',
                  pronamespace::regnamespace || '.' || proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
                  CASE provolatile WHEN 'i' THEN 'immutable' WHEN 's' THEN 'stable' ELSE 'volatile' END,
                  CASE WHEN proisstrict THEN 'strict' ELSE 'called on null' END,
                  CASE proparallel WHEN 's' THEN 'safe' WHEN 'r' THEN 'restricted' ELSE 'unsafe' END,
                  pg_temp.grants(proacl, 'f', proowner),
                  CASE WHEN prosecdef THEN '; security definer' END,
                  CASE WHEN probin <> '' THEN '; symbol ' || prosrc END)
    FROM pg_proc JOIN members ON (classid, objid) = (tableoid, oid)
    UNION ALL
    SELECT format(E'%s(%s)\\n    %s', pg_describe_object(classid, objid, 0),
                  (SELECT string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum)
                   FROM pg_attribute WHERE attrelid = oid AND attnum > 0),
                  pg_temp.grants(relacl, 'r', relowner))
    FROM pg_class JOIN members ON (classid, objid) = (tableoid, oid)
    UNION ALL
    SELECT format(E'schema %s\\n    %s', nspname, pg_temp.grants(nspacl, 'n', nspowner))
    FROM pg_namespace JOIN members ON (classid, objid) = (tableoid, oid)
    UNION ALL
    SELECT format(E'setting %s\\n    %s; default %s%s; context %s', name, vartype, boot_val, unit, context)
    FROM pg_settings WHERE name LIKE 'snowflake_id.%'
    ORDER BY 1";

pub fn listing(db: &mut Session) -> String {
    db.run(&INTERFACE.replace("MEMBERS", MEMBERS)) + "\n"
}

#[test]
fn the_interface_is_as_listed() {
    let cluster = Cluster::ready("shared_preload_libraries = 'snowflake_id'");
    let listing = listing(&mut cluster.session());
    if std::env::var_os("UPDATE_INTERFACE").is_some() {
        std::fs::write(repository(LISTING), &listing).unwrap();
    }
    assert!(
        listing == read(LISTING),
        "the interface differs from {LISTING}; see CONTRIBUTING.md\n{listing}"
    );
}

#[test]
fn every_object_has_a_comment() {
    Cluster::shared().session().expect(
        &format!(
            "SELECT count(*) > 30, string_agg(pg_describe_object(classid, objid, 0), ', ')
                 FILTER (WHERE obj_description(objid, classid::regclass::name) IS NULL)
             FROM ({MEMBERS}) members"
        ),
        "t|",
    );
}

#[test]
fn the_version_is_the_same_everywhere() {
    let version = Cluster::shared()
        .session()
        .run("SELECT extversion FROM pg_extension WHERE extname = 'snowflake_id'");
    assert!(read("Cargo.toml").contains(&format!("\nversion = \"{version}\"")));
    assert_eq!(read("META.json").matches(&format!("\"version\": \"{version}\"")).count(), 2);
}
