//! No optimisation changes a result. Each query is compared with the same query on a PL/pgSQL
//! wrapper, which hides our function from the planner.

use cluster_tests::cluster::Cluster;
use fastrand::Rng;

use super::{USE_WORKERS, loopback_server};

/// IDs and bounds crowd near the start and at the end of the layout, and a change of daylight saving.
/// Each tick has several IDs, and partitions end in the middle of a tick. See [`TABLES`].
const SET_UP: &str = "
    DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public;
    CREATE FUNCTION hidden_time(id bigint) RETURNS timestamptz STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_time(id); END';
    CREATE FUNCTION hidden_time(id bigint, layout text) RETURNS timestamptz STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_time(id, layout); END';
    CREATE FUNCTION hidden_within(id bigint, during tstzrange) RETURNS bool STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_time(id) <@ during; END';
    CREATE TABLE anchors AS VALUES (snowflake_time(0) + interval '2 hours'), (snowflake_time(snowflake_max('infinity'))),
        ('2024-03-10 07:00+00'), ('2024-03-10 05:00+00');
    CREATE TABLE a AS SELECT id, (row_number() OVER (ORDER BY hashint8(id)))::int % 3 AS n FROM (
        SELECT DISTINCT id FROM anchors, unnest('{-1000,-10,-1,0,1,10,1000}'::int[]) ms,
            LATERAL (VALUES (column1 + ms * interval '1 ms')) t(at),
            LATERAL (VALUES (snowflake_min(at)), (snowflake_max(at))) ends(edge),
            LATERAL (VALUES (edge), (edge # 1), (edge # 2)) v(id)
        UNION ALL VALUES (NULL::bigint), (NULL), (NULL)) ids;
    CREATE INDEX ON a (id); CREATE INDEX ON a (n, id DESC NULLS LAST); CREATE INDEX ON a (id, n);
    CREATE TABLE b (id snowflake, n int) PARTITION BY RANGE (id);
    CREATE TABLE b0 PARTITION OF b FOR VALUES FROM (0) TO (snowflake_min('2024-03-10 07:00+00'));
    CREATE TABLE b1 PARTITION OF b DEFAULT;
    CREATE INDEX ON b (id); INSERT INTO b TABLE a;
    CREATE TABLE c (id bigint, n int) PARTITION BY RANGE (id);
    CREATE TABLE c1 PARTITION OF c FOR VALUES FROM (snowflake_min('2024-03-10 05:00+00') + 2) TO (MAXVALUE) PARTITION BY RANGE (id);
    CREATE TABLE c11 PARTITION OF c1 FOR VALUES FROM (snowflake_min('2024-03-10 07:00+00') + 2) TO (MAXVALUE);
    CREATE TABLE c10 PARTITION OF c1 FOR VALUES FROM (0) TO (snowflake_min('2024-03-10 07:00+00') + 2);
    CREATE TABLE c0 (n int, id bigint);
    ALTER TABLE c ATTACH PARTITION c0 FOR VALUES FROM (0) TO (snowflake_min('2024-03-10 05:00+00') + 2);
    CREATE INDEX ON c1 (id); CREATE INDEX ON c (n, id); INSERT INTO c SELECT * FROM a WHERE id IS NOT NULL;
    CREATE TABLE d (id bigint, n int) PARTITION BY LIST (n);
    CREATE TABLE d0 PARTITION OF d FOR VALUES IN (0); CREATE TABLE d1 PARTITION OF d FOR VALUES IN (1);
    CREATE TABLE d2 PARTITION OF d FOR VALUES IN (2);
    CREATE INDEX ON d (id); CREATE INDEX ON d (n, id); INSERT INTO d TABLE a;
    CREATE TABLE e AS SELECT * FROM a WHERE n = 0; CREATE INDEX ON e (id);
    CREATE TABLE e1 () INHERITS (e); INSERT INTO e1 SELECT * FROM a WHERE n > 0; CREATE INDEX ON e1 (id DESC);
    CREATE FOREIGN TABLE f (id bigint, n int) SERVER loopback OPTIONS (table_name 'a');
    CREATE TABLE g (id bigint, n int) PARTITION BY LIST (n);
    CREATE TABLE g0 PARTITION OF g FOR VALUES IN (0); INSERT INTO g TABLE d0; CREATE INDEX ON g0 (id);
    CREATE FOREIGN TABLE g1 PARTITION OF g FOR VALUES IN (1) SERVER loopback OPTIONS (table_name 'd1');
    CREATE VIEW h AS TABLE d0 UNION ALL TABLE c;
    CREATE TABLE i (id bigint, n int) PARTITION BY RANGE (id);
    CREATE TABLE i0 PARTITION OF i FOR VALUES FROM (snowflake_min('2024-03-10 05:00+00')) TO (snowflake_min('2024-03-10 07:00+00'));
    CREATE TABLE i1 PARTITION OF i DEFAULT; CREATE INDEX ON i (id); INSERT INTO i TABLE a;
    ALTER TABLE i ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON i USING (id IS NOT NULL);
    CREATE TABLE j AS TABLE a; CREATE INDEX ON j (id);
    ALTER TABLE j ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON j USING (n <> 2);
    CREATE VIEW k WITH (security_barrier) AS SELECT * FROM c WHERE n <> 0;
    CREATE VIEW l AS SELECT * FROM c WHERE n = 1 UNION ALL TABLE d2;
    CREATE TABLE bounds AS
        SELECT column1 + us * interval '1 us' AS at
        FROM anchors, unnest('{-1000000,-1000,-1,0,1,999,1000,10000}'::int[]) us
        UNION ALL VALUES ('-infinity'::timestamptz), ('infinity'), ('4000-01-01 BC'), ('290000-01-01'), (NULL);
    GRANT USAGE ON SCHEMA s TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA s TO reader;
    COMMIT; ANALYZE; SET ROLE reader";

/// A plain table. Partitions: of the type `snowflake` with a default, by range on two levels, and by
/// list. Then an inheritance parent, a foreign table, a foreign partition, and a `UNION ALL`. Then a
/// policy with a default partition and without, a barrier view, and a union with a `WHERE`.
const TABLES: &[&str] = &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

/// Each is turned on or off at random, so that many kinds of plan are compared.
const PLANNER_SWITCHES: [&str; 6] = [
    "enable_seqscan",
    "enable_sort",
    "enable_hashjoin",
    "enable_hashagg",
    "enable_partitionwise_join",
    "enable_partitionwise_aggregate",
];

/// Queries whose rows are compared in any order. `@t` is the time of `x.id`, and `@c` a condition on
/// that time. `@b` is a bound, `@p` a time and an ID, and `@#` an inequality. `@r` is a range and
/// `@o` a direction. `@R` and `@O` are the same throughout a query.
const SHAPES: &[&str] = &[
    "SELECT id FROM TABLE x WHERE @c",
    "SELECT id FROM TABLE x WHERE NOT (@c)",
    "SELECT id FROM TABLE x WHERE (@c) IS NOT TRUE",
    "SELECT id FROM TABLE x WHERE @c AND (@c OR n = 1 AND @c)",
    "SELECT id, @c FROM TABLE x WHERE CASE WHEN @c THEN n = 1 ELSE @c END",
    "SELECT id FROM TABLE x WHERE @c ORDER BY @t @o, id LIMIT 5",
    "SELECT @t FROM TABLE x ORDER BY 1 @o LIMIT 7 OFFSET 3",
    "SELECT id FROM TABLE x ORDER BY @t @o FETCH FIRST 4 ROWS WITH TIES",
    "SELECT DISTINCT @t FROM TABLE x ORDER BY 1 @o LIMIT 5",
    "SELECT DISTINCT ON (@t) @t FROM TABLE x ORDER BY @t @o LIMIT 5",
    "SELECT @t, rank() OVER (ORDER BY @t) FROM TABLE x ORDER BY 1 @o LIMIT 5",
    "SELECT @t, count(*) FROM TABLE x GROUP BY 1 ORDER BY 1 @o LIMIT 5",
    "SELECT min(@t), max(@t) FROM TABLE x WHERE @c",
    "SELECT id FROM TABLE x WHERE id IS NOT NULL AND (@c OR @c)",
    "SELECT (SELECT @t FROM TABLE x WHERE x.n = y.n AND @c ORDER BY 1 @o LIMIT 1) FROM a y",
    "SELECT x.id, y.id FROM a y LEFT JOIN TABLE x ON x.id = y.id AND @c",
    "SELECT x.id, y.id FROM a y LEFT JOIN TABLE x ON x.id = y.id AND y.n = 1 WHERE @c OR x.id IS NULL",
    "SELECT x.id, y.id FROM a y FULL JOIN TABLE x ON x.id = y.id AND @c",
    "SELECT x.id, at FROM bounds FULL JOIN TABLE x ON @t = at",
    "SELECT x.id, at FROM bounds JOIN TABLE x ON @t > at AND at + interval '1 s' >= @t",
    "SELECT at FROM bounds WHERE NOT EXISTS (SELECT FROM TABLE x WHERE @t < at AND @c)",
    "SELECT id FROM TABLE x WHERE @t > (SELECT max(at) FROM bounds WHERE at < timestamptz '2024-03-10 06:00' - n * interval '1 h')",
    "SELECT n, count(*) FROM TABLE x WHERE @c GROUP BY ROLLUP (n) HAVING count(*) > 1",
    "SELECT t FROM (SELECT @t AS t FROM TABLE x) v GROUP BY ROLLUP (t) HAVING t > '2024-03-10 06:00' OR t IS NULL",
    "SELECT id FROM (SELECT id, @t AS t FROM TABLE x UNION ALL SELECT id, @t FROM TABLE x) v WHERE t >= @b",
    "SELECT id FROM (SELECT id, id / 2 AS h, @t AS t FROM a x UNION ALL SELECT id / 2, id, @t FROM a x) v WHERE t < @b",
    "SELECT CASE WHEN w THEN 1 WHEN NOT w THEN 2 END, count(*) FROM (SELECT OURS_within(id, @r) AS w FROM TABLE x) v GROUP BY ROLLUP (w)",
    "SELECT CASE WHEN OURS_within(id, @R) THEN 1 WHEN NOT OURS_within(id, @R) THEN 2 END, OURS_within(id, @R) AND true, count(*)
     FROM TABLE x WHERE @c GROUP BY ROLLUP (OURS_within(id, @R))",
    "SELECT id FROM unnest('{LAYOUT}'::text[]) l, LATERAL (SELECT id FROM TABLE x WHERE OURS_time(id, l) @# @b) v",
    "SELECT t FROM unnest('{LAYOUT}'::text[]) l,
     LATERAL (SELECT OURS_time(id, l) AS t FROM TABLE x WHERE md5(id::text) < 'c' ORDER BY 1 @o LIMIT 9) v",
    "SELECT id FROM (SELECT id, @t AS t FROM TABLE x WHERE n = 1 UNION ALL SELECT id, @t FROM TABLE x) v WHERE t @# @b",
    "SELECT NOT OURS_within(id, @R), count(*) FROM TABLE x GROUP BY OURS_within(id, @R)",
];

/// Queries whose rows are compared in order. Each returns only what it sorts by, so ties cannot show.
const ORDERED_SHAPES: &[&str] = &[
    "SELECT @t FROM TABLE x ORDER BY 1 @o",
    "SELECT @t FROM TABLE x WHERE @c ORDER BY 1 @o LIMIT 40",
    "SELECT id FROM TABLE x ORDER BY @t @O, id @O",
    "SELECT id FROM TABLE x ORDER BY @t @o, id @o LIMIT 100",
    "SELECT id, n FROM TABLE x WHERE @c ORDER BY @t @O, id @O, n @o LIMIT 100",
    "SELECT @t, n FROM TABLE x ORDER BY 1 @O, n @O",
    "SELECT id, n FROM TABLE x ORDER BY @t @o, n @o, id LIMIT 100",
    "SELECT n, @t FROM TABLE x ORDER BY n @o, 2 @o",
    "SELECT n, id FROM TABLE x ORDER BY n @O, @t @O, id @O",
    "SELECT id FROM TABLE x WHERE n = 1 ORDER BY @t @O, id @O LIMIT 30",
    "SELECT id FROM TABLE x WHERE n IN (0, 2) ORDER BY @t @O, id @O",
    "SELECT id FROM TABLE x ORDER BY id @o, @t @o",
    "SELECT id FROM TABLE x WHERE (@t, id) @# (@p) ORDER BY @t @O, id @O",
    "SELECT n, id FROM TABLE x WHERE (n, @t, id) @# (1, @p) ORDER BY n @O, @t @O, id @O",
    "SELECT id FROM TABLE x ORDER BY OURS_time(id, (SELECT 'LAYOUT')) @O, id @O",
    "SELECT generate_series(1, 2) * 0, @t FROM TABLE x ORDER BY 2 @o LIMIT 50",
    "SELECT t FROM (SELECT n, @t AS t FROM TABLE x ORDER BY 2 @o) v LIMIT 50",
    "SELECT id FROM (SELECT id, @t AS t FROM TABLE x ORDER BY 2 @O, id @O LIMIT 60) v ORDER BY t @o, id @o",
    "SELECT id FROM (SELECT id, @t AS t FROM TABLE x UNION ALL SELECT id, @t FROM a x) v ORDER BY t @O, id @O",
    "SELECT id FROM (SELECT id, @t AS t FROM a x UNION ALL SELECT -id, @t FROM TABLE x) v ORDER BY t @O, id @O",
    "SELECT id FROM (SELECT id, @t AS t FROM a x UNION ALL SELECT id, @t FROM TABLE x) v WHERE (t, id) @# (@p) ORDER BY t @O, id @O",
    "SELECT @t FROM TABLE x UNION SELECT @t FROM a x ORDER BY 1 @o",
    "SELECT x.id FROM TABLE x JOIN TABLE y ON x.id = y.id AND y.n = 1 ORDER BY @t @O, y.id @O",
    "SELECT x.id, y.id FROM TABLE x LEFT JOIN a y ON x.id = y.id # 1 ORDER BY @t @O, x.id @O, y.id",
    "SELECT x.id FROM a y LEFT JOIN TABLE x ON x.id = y.id AND y.n = 1 ORDER BY @t @O, x.id @O",
    "SELECT @t FROM a y FULL JOIN TABLE x ON x.id = y.id AND y.n = 1 ORDER BY 1 @o LIMIT 150",
    "SELECT t FROM a y LEFT JOIN (SELECT id, coalesce(@t, '2024-03-10 06:00') AS t FROM TABLE x) v USING (id) ORDER BY t @o",
    "SELECT x.id, at FROM TABLE x JOIN bounds ON @t = at ORDER BY at @O, x.id @O",
    "SELECT id FROM TABLE x WHERE EXISTS (SELECT FROM bounds WHERE at = @t) ORDER BY @t @O, id @O",
    "SELECT v.id FROM generate_series(0, 2) s, LATERAL (SELECT id FROM TABLE x WHERE n = s ORDER BY @t @O, id @O LIMIT 9) v ORDER BY 1",
    "SELECT DISTINCT ON (t) t, id FROM (SELECT id, @t AS t FROM TABLE x) v ORDER BY t @O, id @O",
    "SELECT @t, count(*), min(id) FROM TABLE x GROUP BY 1 ORDER BY 1 @o",
    "SELECT id, count(*) OVER (ORDER BY @t @o) FROM TABLE x ORDER BY 1, 2",
    "SELECT array_agg(id ORDER BY @t @O, id @O) FROM TABLE x",
    "SELECT min(@t), max(@t), max(id) FROM TABLE x WHERE n = 1 AND @c",
    "SELECT max(@t) FILTER (WHERE n = 1), min(DISTINCT @t), count(*) FROM TABLE x HAVING max(@t) > @b",
    "SELECT min(@t), (SELECT count(*) FROM bounds WHERE at < max(@t)) FROM TABLE x WHERE @c",
    "SELECT max(@t), min(@t) FROM a y LEFT JOIN TABLE x ON x.id = y.id AND @c",
    "SELECT s, (SELECT max(@t) FROM TABLE x WHERE n = s AND @c) FROM generate_series(0, 3) s",
];

type Make = fn(&mut Maker) -> String;

/// Fills in a shape at random.
struct Maker {
    rng: Rng,
    bounds: Vec<String>,
    ids: Vec<i64>,
}

impl Maker {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn moment(&mut self) -> String {
        let at = &self.bounds[self.rng.usize(..self.bounds.len())];
        if at.is_empty() { "NULL::timestamptz".into() } else { format!("timestamptz '{at}'") }
    }

    fn bound(&mut self) -> String {
        let form = self.pick(&[
            "@",
            "@",
            "@",
            "(@)::timestamp",
            "(@)::date",
            "(SELECT @)",
            "@ + (now() - now())",
            "date '5874897-12-31'",
            "timestamp '294276-12-31 23:59:59'",
            "timestamp '2024-03-10 02:00'",
        ]);
        form.replace('@', &self.moment())
    }

    fn id(&mut self) -> String {
        let id = self.ids[self.rng.usize(..self.ids.len())].to_string();
        let form = self.pick(&[
            "@",
            "@",
            "@",
            "(SELECT @)",
            "0",
            "NULL::bigint",
            "'-9223372036854775808'::bigint",
            "5::smallint",
        ]);
        form.replace('@', &id)
    }

    /// A time and an ID. The time is often that of the ID, so that the ID decides.
    fn page(&mut self) -> String {
        let id = self.ids[self.rng.usize(..self.ids.len())];
        if self.rng.bool() { format!("snowflake_time({id}), {id}") } else { "@b, @i".into() }
    }

    fn direction(&mut self) -> String {
        self.pick(&["", "", "DESC", "DESC", "NULLS FIRST", "DESC NULLS LAST"]).into()
    }

    fn range(&mut self) -> String {
        let (a, b, ends) = (self.moment(), self.moment(), self.pick(&["[]", "[)", "(]", "()"]));
        format!("tstzrange(least({a}, {b}), nullif(greatest({a}, {b}), '290000-01-01'), '{ends}')")
    }

    fn condition(&mut self) -> String {
        let form = self.pick(&[
            "@t # @b",
            "@t # @b",
            "@b # @t",
            "@t BETWEEN @b AND @b",
            "@t NOT BETWEEN SYMMETRIC @b AND @b",
            "@t IN (@m, @m, @m)",
            "@t NOT IN (@m, @m)",
            "@t # ANY (ARRAY[@b])",
            "@t # ALL (ARRAY[@m, @m])",
            "@t <@ @r",
            "@r @> @t",
            "OURS_within(x.id, @r)",
            "(@t, x.n) # (@b, 1)",
            "(@t, x.id) # (@p)",
            "(@p) # (@t, x.id)",
            "(@t, x.id, x.n) # (@p, 1)",
            "(x.n, @t, x.id) # (1, @p)",
            "(1, @b) # (x.n, @t)",
            "(x.n::text, @t, x.n) # ('1', @b, 1)",
            "@t IS NULL",
        ]);
        format!("({})", form.replace('#', self.pick(&["<", "<=", "=", ">=", ">", "<>"])))
    }

    fn query(&mut self, shape: &str, layout: &str) -> String {
        let mut query = shape
            .replace("TABLE", self.pick(TABLES))
            .replace("LAYOUT", layout)
            .replace("@R", &self.range())
            .replace("@O", &self.direction())
            .replace("@#", self.pick(&["<", "<=", ">=", ">"]));
        let makers: [(&str, Make); 7] = [
            ("@o", Self::direction),
            ("@c", Self::condition),
            ("@p", Self::page),
            ("@i", Self::id),
            ("@b", Self::bound),
            ("@m", Self::moment),
            ("@r", Self::range),
        ];
        for (mark, make) in makers {
            while query.contains(mark) {
                query = query.replacen(mark, &make(self), 1);
            }
        }
        query.replace(
            "@t",
            &format!("OURS_time(x.id{})", self.pick(&["", &format!(", '{layout}'")])),
        )
    }
}

fn number_from_environment(name: &str) -> Option<usize> {
    std::env::var(name).ok().filter(|it| !it.is_empty()).map(|it| it.parse().unwrap())
}

/// Compares the rows of random queries in each of four layouts. Returns the plans of our queries.
///
/// For a longer run, `ROUNDS` says how often each shape is tried, and `SEED` picks other queries.
fn compare_with_hidden(shapes: &[&str], wrap: fn(String) -> String) -> Vec<String> {
    let cluster = Cluster::ready("timezone = 'America/New_York'\njit = off");
    let (mut db, mut plans, mut rows) = (cluster.session(), Vec::new(), 0);
    db.run(&format!(
        "{}; CREATE ROLE reader; {USE_WORKERS};
         CREATE USER MAPPING FOR reader SERVER loopback OPTIONS (user 'postgres', password_required 'false')",
        loopback_server(&cluster)
    ));
    let rounds = number_from_environment("ROUNDS").unwrap_or(12);
    let seeds = number_from_environment("SEED").unwrap_or(0)..;
    for (seed, layout) in seeds.zip(["twitter", "sonyflake", "js53", "twitter time=30 unit=1s"]) {
        db.run("RESET ROLE");
        db.configure("layout", layout);
        db.run(SET_UP);
        let bounds = db.run("SELECT at FROM bounds ORDER BY at NULLS FIRST");
        let mut maker = Maker {
            rng: Rng::with_seed(seed as u64),
            bounds: bounds.lines().map(String::from).collect(),
            ids: db.numbers("SELECT id FROM c ORDER BY id"),
        };
        for shape in shapes.iter().cycle().take(shapes.len() * rounds) {
            let query = wrap(maker.query(shape, layout));
            let mut switches =
                PLANNER_SWITCHES.map(|name| format!("SET {name} = {};", maker.rng.bool())).concat();
            // Starting workers takes long, so few queries get any.
            let workers = if maker.rng.usize(..8) == 0 { 2 } else { 0 };
            let rewrites = maker.rng.usize(..10) != 0;
            switches += &format!(
                "SET max_parallel_workers_per_gather = {workers};
                 SET snowflake_id.enable_rewrites = {rewrites};"
            );
            db.run(&switches);
            let [ours, hidden] = ["snowflake", "hidden"].map(|name| query.replace("OURS", name));
            let result = db.run(&ours);
            assert_eq!(result, db.run(&hidden), "{layout}: {switches} {ours}");
            rows += result.lines().count();
            plans.push(db.run(&format!("EXPLAIN {ours}")));
        }
    }
    assert!(rows > 10_000, "{rows} rows");
    plans
}

#[test]
fn filters_give_the_same_rows_over_layouts_odd_bounds_and_shapes_of_query() {
    let plans =
        compare_with_hidden(SHAPES, |query| format!("SELECT q FROM ({query}) q ORDER BY q::text"));
    let ranges = plans.iter().filter(|plan| plan.contains("Index Cond")).count();
    assert!(ranges > 200, "{ranges} plans with an index range");
}

#[test]
fn orders_give_the_same_rows_in_the_same_order() {
    let plans = compare_with_hidden(ORDERED_SHAPES, |query| query);
    let unsorted = plans.iter().filter(|plan| !plan.contains("Sort  (")).count();
    assert!(unsorted > 300, "{unsorted} plans without a sort");
    for node in ["Incremental Sort", "Merge Append", "Merge Join", "Foreign Scan", "Gather Merge"] {
        assert!(plans.iter().any(|plan| plan.contains(node)), "no plan has {node}");
    }
}
