// Snowflake keys with PostgreSQL's JDBC driver.

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

final class WithJdbc {
    /** Inserts a batch of orders, and returns their keys in the same order. */
    static List<Long> addOrders(Connection db, List<String> notes) throws SQLException {
        String sql = "INSERT INTO orders (note) VALUES (?)";
        try (PreparedStatement insert = db.prepareStatement(sql, new String[] {"id"})) {
            for (String note : notes) {
                insert.setString(1, note);
                insert.addBatch();
            }
            insert.executeBatch();
            List<Long> ids = new ArrayList<>();
            try (ResultSet keys = insert.getGeneratedKeys()) {
                while (keys.next()) {
                    ids.add(keys.getLong("id"));
                }
            }
            return ids;
        }
    }
}
