import cn.hutool.core.lang.Snowflake;
import java.util.Date;

/** Prints the fields of the ID in the argument, and then a new ID with worker ID 1000. */
final class Ids {
    public static void main(String[] args) {
        Snowflake ids = new Snowflake(new Date(1288834974657L), 1000 % 32, 1000 / 32, false);
        long id = Long.parseLong(args[0]);
        long workerId = ids.getDataCenterId(id) * 32 + ids.getWorkerId(id);

        System.out.println(ids.getGenerateDateTime(id) + " " + workerId + " " + (id & 4095));
        System.out.println(ids.nextId());
    }
}
