//! No rewrite changes a result: each query is compared with one on a wrapper that hides our function.

use cluster_tests::cluster::Cluster;
use fastrand::Rng;

/// IDs and bounds crowd around the start and end of the layout, and a change of daylight saving.
const SET_UP: &str = "
    DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public;
    CREATE FUNCTION hidden_time(id bigint) RETURNS timestamptz STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_time(id); END';
    CREATE FUNCTION hidden_time(id bigint, layout text) RETURNS timestamptz STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_time(id, layout); END';
    CREATE FUNCTION hidden_within(id bigint, during tstzrange) RETURNS bool STABLE STRICT LANGUAGE plpgsql
        AS 'BEGIN RETURN snowflake_time(id) <@ during; END';
    CREATE TABLE anchors AS VALUES (snowflake_time(0)), (snowflake_time(snowflake_max('infinity'))),
        ('2024-03-10 07:00+00'), ('2024-03-10 05:00+00');
    CREATE TABLE a AS SELECT id, (row_number() OVER (ORDER BY hashint8(id)))::int % 3 AS n FROM (
        SELECT DISTINCT id FROM anchors, unnest('{-1000,-10,-1,0,1,10,1000}'::int[]) ms,
            LATERAL (VALUES (column1 + ms * interval '1 ms')) t(at),
            LATERAL (VALUES (snowflake_min(at)), (snowflake_max(at)), (NULL)) v(id)) ids;
    CREATE INDEX ON a (id);
    CREATE TABLE b (id snowflake, n int) PARTITION BY RANGE (id);
    CREATE TABLE b0 PARTITION OF b FOR VALUES FROM (0) TO (snowflake_min('2024-03-10 07:00+00'));
    CREATE TABLE b1 PARTITION OF b DEFAULT;
    CREATE INDEX ON b (id); INSERT INTO b TABLE a;
    CREATE TABLE bounds AS
        SELECT column1 + us * interval '1 us' AS at
        FROM anchors, unnest('{-1000000,-1000,-1,0,1,999,1000,10000}'::int[]) us
        UNION ALL VALUES ('-infinity'::timestamptz), ('infinity'), ('4000-01-01 BC'), ('290000-01-01'), (NULL);
    ANALYZE";

/// `@t` is the time of `x.id`, `@c` a condition on it, `@r` a range and `@o` an order.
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
    "SELECT NOT OURS_within(id, @R), count(*) FROM TABLE x GROUP BY OURS_within(id, @R)",
];

type Make = fn(&mut Maker) -> String;

struct Maker {
    rng: Rng,
    bounds: Vec<String>,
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
        ]);
        format!("({})", form.replace('#', self.pick(&["<", "<=", "=", ">=", ">", "<>"])))
    }

    fn query(&mut self, shape: &str, layout: &str) -> String {
        let mut query = shape.replace("TABLE", self.pick(&["a", "b"])).replace("@R", &self.range());
        query = query.replace("@o", self.pick(&["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]));
        let makers: [(&str, Make); 4] = [
            ("@c", Self::condition),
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

#[test]
fn over_layouts_odd_bounds_and_shapes_of_query() {
    let cluster = Cluster::ready("timezone = 'America/New_York'\njit = off");
    let (mut db, mut rewritten, mut rows) = (cluster.session(), 0, 0);
    for (seed, layout) in
        ["twitter", "sonyflake", "js53", "twitter time=30 unit=1s"].into_iter().enumerate()
    {
        db.configure("layout", layout);
        db.run(SET_UP);
        let bounds = db
            .run("SELECT at FROM bounds ORDER BY at NULLS FIRST")
            .lines()
            .map(String::from)
            .collect();
        let mut maker = Maker { rng: Rng::with_seed(seed as u64), bounds };
        for shape in SHAPES.iter().cycle().take(SHAPES.len() * 12) {
            let query = maker.query(shape, layout);
            db.run(&format!("SET enable_seqscan = {}", maker.rng.bool()));
            let [ours, hidden] = ["snowflake", "hidden"].map(|name| {
                db.run(&format!(
                    "SELECT q FROM ({}) q ORDER BY q::text",
                    query.replace("OURS", name)
                ))
            });
            assert_eq!(ours, hidden, "{layout}: {query}");
            let plan = db.run(&format!("EXPLAIN {}", query.replace("OURS", "snowflake")));
            rewritten += usize::from(plan.contains("Index Cond"));
            rows += ours.lines().count();
        }
    }
    assert!(rewritten > 200 && rows > 10_000, "{rewritten} index scans, {rows} rows");
}

#[test]
fn an_id_that_does_not_fit_matches_no_comparison() {
    let cluster = Cluster::ready("snowflake_id.layout = js53");
    let mut db = cluster.session();
    db.run("CREATE TABLE t AS SELECT unnest('{-1, 5, 9007199254740992}'::bigint[]) AS id");
    for condition in ["> '-infinity'", "< 'infinity'", "<@ tstzrange('2000-01-01', NULL)"] {
        db.expect(&format!("SELECT id FROM t WHERE snowflake_time(id) {condition}"), "5");
    }
    db.fails("SELECT snowflake_time(id) FROM t", "22023", "out of range");
}
