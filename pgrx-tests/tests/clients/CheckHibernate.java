package shop;

import jakarta.persistence.*;
import java.util.*;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.flywaydb.core.Flyway;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

class CheckHibernate {
    static final String URL = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT")
            + "/postgres?user=postgres&reWriteBatchedInserts=true";

    /** The usual mapping of a key that the database returns, for comparison. */
    @Entity(name = "ReturnedKey")
    @Table(name = "orders")
    static class ReturnedKey {
        @Id @GeneratedValue(strategy = GenerationType.IDENTITY) Long id;
        String note;
    }

    public static void main(String[] arguments) {
        Flyway flyway = Flyway.configure().dataSource(URL, null, null).cleanDisabled(false).load();
        for (int run = 0; run < 2; run++) {
            flyway.clean();
            assert flyway.migrate().migrationsExecuted == 2;
            assert flyway.migrate().migrationsExecuted == 0;
            try (SessionFactory factory = configuration().buildSessionFactory()) {
                checkInserts(factory);
                checkKeysEndWithTheirTransaction(factory);
                checkStatementCounts(factory);
            }
        }
        if (arguments[0].equals("all")) {
            checkTypeSnowflake();
        }
        System.out.println("checked");
    }

    static Configuration configuration() {
        return new Configuration().addAnnotatedClasses(Order.class, ReturnedKey.class)
                .setProperty("hibernate.connection.url", URL);
    }

    static Order order(int number) {
        Order order = new Order();
        order.note = "order " + number;
        return order;
    }

    static <T> List<T> persist(SessionFactory factory, int count, IntFunction<T> make) {
        List<T> entities = IntStream.range(0, count).mapToObj(make).toList();
        factory.inTransaction(session -> entities.forEach(session::persist));
        return entities;
    }

    static void execute(SessionFactory factory, String sql) {
        factory.inTransaction(session -> session.doWork(db -> db.createStatement().execute(sql)));
    }

    static void checkInserts(SessionFactory factory) {
        for (int count : new int[] {1, 100}) {
            for (Order order : persist(factory, count, CheckHibernate::order)) {
                factory.inSession(session -> {
                    assert order.id > 1L << 60 && session.find(Order.class, order.id).note.equals(order.note);
                    String stored = session.createNativeQuery("SELECT note FROM orders WHERE CAST(id AS text) = ?", String.class)
                            .setParameter(1, order.id.toString()).getSingleResult();
                    assert stored.equals(order.note);
                });
            }
        }
    }

    /** Two orders leave one fetched key unused. The session's next transaction must not take that key. */
    static void checkKeysEndWithTheirTransaction(SessionFactory factory) {
        try (Session session = factory.openSession()) {
            for (boolean commit : new boolean[] {true, false, true}) {
                session.beginTransaction();
                long before = session.createNativeQuery("SELECT snowflake_next()", Long.class).getSingleResult();
                for (Order order : List.of(order(1), order(2))) {
                    session.persist(order);
                    assert order.id > before : "the key came from an earlier transaction";
                }
                if (commit) {
                    session.getTransaction().commit();
                } else {
                    session.getTransaction().rollback();
                }
                session.clear();
            }
            try {
                session.persist(order(3));
                assert false : "a key was generated outside a transaction";
            } catch (TransactionRequiredException expected) {
                assert expected.getMessage().contains("snowflake key");
            }
        }
    }

    /** Counts the statements that reach the server, in its log. */
    static void checkStatementCounts(SessionFactory factory) {
        List<Long> batched = countStatements(() -> persist(factory, 100, CheckHibernate::order));
        List<Long> returned = countStatements(() -> persist(factory, 100, number -> new ReturnedKey()));
        assert batched.equals(List.of(7L, 6L)) : batched;
        assert returned.equals(List.of(0L, 100L)) : returned;
    }

    /** How many calls of snowflake_batch, and how many INSERTs, the server logs during some work. */
    static List<Long> countStatements(Runnable work) {
        int before = serverLog().size();
        work.run();
        List<String> log = serverLog();
        List<String> lines = log.subList(before, log.size());
        return List.of(
                lines.stream().filter(line -> line.contains("SELECT snowflake_batch")).count(),
                lines.stream().filter(line -> line.contains("insert into orders")).count());
    }

    static List<String> serverLog() {
        try {
            return java.nio.file.Files.readAllLines(java.nio.file.Path.of("log"));
        } catch (java.io.IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }

    /** The type snowflake works as a Long, but fails Hibernate's validation of the schema. */
    static void checkTypeSnowflake() {
        Configuration unvalidated = configuration().setProperty("hibernate.hbm2ddl.auto", "none");
        try (SessionFactory factory = unvalidated.buildSessionFactory()) {
            execute(factory, "ALTER TABLE orders ALTER id TYPE snowflake");
            checkInserts(factory);
        }
        try (SessionFactory factory = configuration().buildSessionFactory()) {
            assert false : "validation accepted the type snowflake";
        } catch (PersistenceException expected) {
            assert expected.getMessage().contains("wrong column type") : expected;
        }
    }
}
