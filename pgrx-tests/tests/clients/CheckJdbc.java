import java.sql.*;
import java.util.*;
import java.util.stream.IntStream;

class CheckJdbc {
    public static void main(String[] arguments) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres?user=postgres";
        for (String options : List.of("", "&reWriteBatchedInserts=true")) {
            try (Connection db = DriverManager.getConnection(url + options)) {
                // From its fifth run on, the driver prepares a statement and may use binary values.
                for (int size : new int[] {1, 1, 1, 1, 1, 1, 100}) {
                    check(db, size, arguments[0]);
                }
            }
        }
        System.out.println("checked");
    }

    static void check(Connection db, int size, String type) throws SQLException {
        List<String> notes = IntStream.range(0, size).mapToObj(Integer::toString).toList();
        List<Long> ids = WithJdbc.addOrders(db, notes);
        assert ids.size() == size && ids.get(0) > 1L << 60;
        try (PreparedStatement find = db.prepareStatement("SELECT id, note FROM orders WHERE id = ?")) {
            for (int n = 0; n < size; n++) {
                find.setLong(1, ids.get(n));
                ResultSet row = find.executeQuery();
                assert row.next() && row.getString("note").equals(notes.get(n));
                assert row.getLong("id") == ids.get(n);
                String object = row.getObject("id").getClass().getSimpleName();
                assert object.equals(type.equals("bigint") ? "Long" : "PGobject") : object;
            }
        }
    }
}
