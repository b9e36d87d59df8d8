//! The rewrite of look-ups by public ID changes no result. Each random query is compared with the same
//! query on a PL/pgSQL wrapper, which hides our function from the planner.

use cluster_tests::cluster::Cluster;
use fastrand::Rng;

use super::{USE_WORKERS, loopback_server};

const SET_UP: &str = "
    SELECT snowflake_create_public_id_key('sixteen byte key');
    CREATE FUNCTION hidden_public_id(id bigint, prefix text) RETURNS text STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_public_id(id, prefix); END';
    CREATE TABLE a AS SELECT nullif(g, 5)::bigint AS id, (g + 3) % 3 AS n FROM generate_series(-3, 24) g;
    CREATE INDEX ON a (id);
    CREATE TABLE b (id snowflake, n int) PARTITION BY RANGE (id);
    CREATE TABLE b0 PARTITION OF b FOR VALUES FROM (3) TO (9); CREATE TABLE b1 PARTITION OF b FOR VALUES FROM (12) TO (18);
    CREATE TABLE b2 PARTITION OF b DEFAULT; CREATE INDEX ON b (id); INSERT INTO b TABLE a;
    CREATE TABLE c (id bigint, n int) PARTITION BY HASH (id);
    CREATE TABLE c0 PARTITION OF c FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE c1 (n int, id bigint);
    ALTER TABLE c ATTACH PARTITION c1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE INDEX ON c (n, id); INSERT INTO c TABLE a;
    CREATE TABLE d (id smallint, n int); CREATE INDEX ON d (id); INSERT INTO d TABLE a;
    CREATE TABLE e AS SELECT * FROM a WHERE n = 0; CREATE INDEX ON e (id);
    CREATE TABLE e1 () INHERITS (e); INSERT INTO e1 SELECT * FROM a WHERE n > 0;
    CREATE FOREIGN TABLE f (id bigint, n int) SERVER loopback OPTIONS (table_name 'a');
    CREATE TABLE g (id int, n int) PARTITION BY RANGE (id); CREATE TABLE g0 PARTITION OF g FOR VALUES FROM (3) TO (9);
    CREATE TABLE g1 PARTITION OF g DEFAULT; CREATE INDEX ON g (id); INSERT INTO g TABLE a;
    CREATE VIEW h AS TABLE a UNION ALL SELECT id::bigint, n FROM b;
    CREATE TABLE i (id bigint, n int) PARTITION BY RANGE (id); CREATE TABLE i0 PARTITION OF i FOR VALUES FROM (3) TO (9);
    CREATE TABLE i1 PARTITION OF i DEFAULT; CREATE INDEX ON i (id); INSERT INTO i TABLE a;
    ALTER TABLE i ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON i USING (id IS NOT NULL);
    CREATE VIEW j WITH (security_barrier) AS SELECT * FROM b WHERE n <> 0;
    CREATE TABLE texts AS
        SELECT snowflake_public_id(g, 'inv') AS t FROM generate_series(-4, 26) g
        UNION ALL SELECT unnest(ARRAY[snowflake_public_id(g, 'cus'), upper(snowflake_public_id(g, 'inv')),
                                      snowflake_public_id(g, 'inv') || ' ']) FROM generate_series(1, 20, 6) g
        UNION ALL VALUES (''), ('junk'), (NULL);
    CREATE TABLE indexed_texts AS TABLE texts; CREATE INDEX ON indexed_texts (t);
    CREATE ROLE reader; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
    CREATE USER MAPPING FOR reader SERVER loopback OPTIONS (user 'postgres', password_required 'false');
    ANALYZE; SET ROLE reader";

/// A plain table. Partitions: of the type `snowflake` with a default, and by hash. Then a `smallint`
/// key, an inheritance parent, a foreign table, an `integer` key with a default partition, a `UNION ALL`,
/// a policy with a default partition, and a barrier view.
const TABLES: &[&str] = &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

/// Each has the columns `id`, `n` and `p`, which is the public ID.
const VIEWS: &[&str] = &[
    "(SELECT *, OURS(id, 'inv') AS p FROM @T)",
    "(SELECT *, OURS(id, 'inv') AS p FROM @T)",
    "(SELECT *, OURS(id, 'inv') AS p FROM @T)",
    "(SELECT *, OURS(id, 'cus')::varchar AS p FROM @T WHERE id IS NOT NULL)",
    "(SELECT *, OURS(id, (SELECT 'inv')) AS p FROM @T)",
    "(SELECT *, OURS(id, (SELECT NULL)) AS p FROM @T)",
    "(SELECT *, OURS(id, CASE n WHEN 0 THEN 'cus' ELSE 'inv' END) AS p FROM @T)",
    "(SELECT *, coalesce(OURS(id, 'inv'), 'junk') AS p FROM @T)",
    "(SELECT *, OURS(id, 'inv') AS p FROM @T OFFSET 0)",
    "(SELECT id::bigint, n, OURS(id, 'inv') AS p FROM @T UNION ALL SELECT id::bigint, n, OURS(id, 'cus') FROM @T)",
    "(SELECT id::bigint, n, OURS(id, 'inv') AS p FROM @T WHERE n = 1 UNION ALL SELECT 1::bigint, 1, t FROM texts
      UNION ALL SELECT id::bigint, n, OURS(id, 'inv') FROM @T)",
];

/// `@V` is a view, and `@c` a condition on `x.p`.
const SHAPES: &[&str] = &[
    "SELECT x FROM @V x WHERE @c",
    "SELECT x FROM @V x WHERE NOT @c",
    "SELECT x FROM @V x WHERE @c IS NOT TRUE",
    "SELECT x FROM @V x WHERE @c IS NULL",
    "SELECT x FROM @V x WHERE @c OR n = 1 AND @c",
    "SELECT x FROM @V x WHERE NOT (@c OR NOT @c)",
    "SELECT x FROM @V x WHERE id IS NOT NULL AND (@c OR @c)",
    "SELECT x FROM @V x WHERE (id IS NOT NULL AND n > 0 OR id = 3) AND @c",
    "SELECT x FROM @V x WHERE id = id AND @c",
    "SELECT p, @c FROM @V x WHERE CASE WHEN @c THEN n = 1 ELSE NOT @c END",
    "SELECT min(id::bigint), max(id::bigint) FROM @V x WHERE @c",
    "SELECT p, count(*) FROM @V x WHERE @c GROUP BY ROLLUP (p)",
    "SELECT p, count(*) FROM @V x GROUP BY ROLLUP (p) HAVING @c OR p IS NULL",
    "SELECT x, y FROM a y LEFT JOIN @V x ON x.id = y.id AND @c",
    "SELECT x, y FROM a y LEFT JOIN @V x ON x.id = y.id AND y.n = 1 WHERE @c OR x.p IS NULL",
    "SELECT x, y FROM @V x LEFT JOIN a y ON x.id = y.id AND @c",
    "SELECT x, y FROM a y FULL JOIN @V x ON x.id = y.id AND @c",
    "SELECT x.id, y.id FROM @V x JOIN @V y ON x.p = y.p WHERE @c",
    "SELECT x.id, y.id, p FROM @V x FULL JOIN @V y USING (p)",
    "SELECT x.id, t FROM @X JOIN @V x ON t = p",
    "SELECT x.id, t FROM @X FULL JOIN @V x ON p = t",
    "SELECT x.id, t FROM @X LEFT JOIN @V x ON p IN (t, lower(t), @t)",
    "SELECT x.id, t FROM @X JOIN @V x ON p = ANY (string_to_array(t || ',' || @t, ','))",
    "SELECT t FROM @X WHERE NOT EXISTS (SELECT FROM @V x WHERE p = t)",
    "SELECT t, (SELECT count(*) FROM @V x WHERE p = t OR @c) FROM @X",
    "SELECT x FROM @V x WHERE p IN (SELECT lower(t) FROM @X WHERE t > @t)",
    "SELECT x FROM @V x WHERE p NOT IN (SELECT t FROM @X WHERE t > @t)",
    "SELECT k, id FROM unnest('{inv, cus, NULL}'::text[]) k JOIN @T x ON OURS(id, k) IN (@t, @t, @t)",
];

/// `@t` is a text, and `@l` a list of texts.
const CONDITIONS: &[&str] = &[
    "(x.p = @t)",
    "(@t = x.p)",
    "(x.p <> @t)",
    "(x.p >= @t)",
    "(x.p = (SELECT @t))",
    "(x.p = @t || left(x.p, 0))",
    "(x.p = $1)",
    "(x.p IN (@l))",
    "(x.p IN ($1, @l))",
    "(x.p NOT IN (@l))",
    "(x.p = ANY ($2))",
    "(x.p = ANY ((SELECT ARRAY[@l])::text[]))",
    "(x.p = ANY (ARRAY[[@t, $1], [@t, @t]]))",
    "(x.p = ANY ('{}'))",
    "(x.p = ALL (ARRAY[@t, $1]))",
    "(x.p <> ANY (ARRAY[@l]))",
];

const SWITCHES: [&str; 4] =
    ["enable_seqscan", "enable_hashjoin", "enable_nestloop", "enable_partitionwise_join"];

/// Replaces each mark in a shape with a random choice.
fn fill_in(shape: &str, texts: &[&str], rng: &mut Rng) -> String {
    let lists = [1, 2, 3, 10, 11, 101].map(|length| vec!["@t"; length].join(", "));
    let lists = lists.each_ref().map(String::as_str);
    let mut query = shape.to_owned();
    for (mark, choices) in [
        ("@V", VIEWS),
        ("@T", TABLES),
        ("@X", &["texts", "indexed_texts"]),
        ("@c", CONDITIONS),
        ("@l", &lists),
        ("@t", texts),
    ] {
        while query.contains(mark) {
            query = query.replacen(mark, rng.choice(choices).unwrap(), 1);
        }
    }
    query
}

/// For a longer run, `ROUNDS` says how often each shape is tried, and `SEED` picks other queries.
#[test]
fn lookups_give_the_same_rows_over_tables_texts_and_shapes_of_query() {
    let setting = |name| std::env::var(name).ok().and_then(|value| value.parse().ok());
    let (rounds, mut rng) =
        (setting("ROUNDS").unwrap_or(30), Rng::with_seed(setting("SEED").unwrap_or(0)));
    let cluster = Cluster::ready("jit = off");
    let mut db = cluster.session();
    db.run(&format!("{}; {USE_WORKERS}; {SET_UP}", loopback_server(&cluster)));
    let texts = db.run("SELECT quote_nullable(t) || '::text' FROM texts");
    let texts = Vec::from_iter(texts.lines());

    let (mut rows, mut plans) = (0, Vec::new());
    for shape in (0..rounds).flat_map(|_| SHAPES) {
        let query = fill_in(shape, &texts, &mut rng);
        let execute = fill_in("EXECUTE q (@t, ARRAY[@l])", &texts, &mut rng);
        let mut switches = SWITCHES.map(|name| format!("SET {name} = {};", rng.bool())).concat();
        // Starting workers takes long, so few queries get any.
        switches += &format!(
            "SET max_parallel_workers_per_gather = {}; SET plan_cache_mode = force_{}_plan;",
            if rng.usize(..16) == 0 { 2 } else { 0 },
            if rng.bool() { "custom" } else { "generic" }
        );
        let [hidden, ours] = ["hidden_public_id", "snowflake_public_id"].map(|function| {
            let query = query.replace("OURS", function);
            db.run(&format!(
                "{switches} DEALLOCATE ALL; PREPARE q (text, text[]) AS SELECT q FROM ({query}) q ORDER BY q::text; {execute}"
            ))
        });
        assert_eq!(ours, hidden, "{switches} {query}; {execute}");
        rows += ours.lines().count();
        plans.push(db.run(&format!("EXPLAIN {execute}")));
    }
    assert!(rows > 5_000, "{rows} rows");
    for part in ["decode_exact", "decode_each", "decode_extreme", "Subplans Removed", "Gather"] {
        let count = plans.iter().filter(|plan| plan.contains(part)).count();
        assert!(count >= 5, "{count} plans have {part}");
    }
}
