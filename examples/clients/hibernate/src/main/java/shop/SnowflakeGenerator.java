package shop;

import jakarta.persistence.TransactionRequiredException;
import jakarta.transaction.Synchronization;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Map;
import java.util.Queue;
import java.util.WeakHashMap;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.id.IdentifierGenerator;

/**
 * Gets keys from snowflake_batch() before the INSERT, so that Hibernate can batch the rows.
 *
 * <p>A key is used only in the transaction that generated it. Otherwise a feed that polls with
 * snowflake_settled() could skip its row.
 */
@SuppressWarnings("serial")
public final class SnowflakeGenerator implements IdentifierGenerator {
    private static final int MOST_KEYS_AT_ONCE = 1024;

    /** The keys of each session's latest transaction. */
    private final Map<Object, Keys> keysBySession = Collections.synchronizedMap(new WeakHashMap<>());

    @Override
    public Long generate(SharedSessionContractImplementor session, Object entity) {
        if (!session.isTransactionInProgress()) {
            throw new TransactionRequiredException("a snowflake key needs the transaction that will store it");
        }
        Keys keys = keysBySession.get(session);
        if (keys == null || keys.transactionEnded) {
            keys = new Keys();
            session.getTransactionCoordinator().getLocalSynchronizations().registerSynchronization(keys);
            keysBySession.put(session, keys);
        }
        if (keys.unused.isEmpty()) {
            session.doWork(keys::fetch);
        }
        return keys.unused.remove();
    }

    /** The keys that one transaction has fetched. */
    private static final class Keys implements Synchronization {
        final Queue<Long> unused = new ArrayDeque<>();
        boolean transactionEnded;
        private int fetchSize = 1;

        /** Fetches twice as many keys each time, so that a small transaction wastes few. */
        void fetch(Connection db) throws SQLException {
            try (PreparedStatement select = db.prepareStatement("SELECT snowflake_batch(?)")) {
                select.setInt(1, fetchSize);
                try (ResultSet rows = select.executeQuery()) {
                    while (rows.next()) {
                        unused.add(rows.getLong(1));
                    }
                }
            }
            fetchSize = Math.min(2 * fetchSize, MOST_KEYS_AT_ONCE);
        }

        @Override
        public void beforeCompletion() {}

        @Override
        public void afterCompletion(int status) {
            transactionEnded = true;
        }
    }
}
