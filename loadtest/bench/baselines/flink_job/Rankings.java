import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Timer;
import java.util.TimerTask;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.util.Collector;
import redis.clients.jedis.Jedis;

/** Runs the statements in one file under the settings in another, and keeps their view `score` in Redis. */
public class Rankings {
    public static void main(String[] files) throws Exception {
        var settings = new Properties();
        settings.load(Files.newBufferedReader(Path.of(files[1])));
        var job = StreamExecutionEnvironment.getExecutionEnvironment(ConfigurationUtils.createConfiguration(settings));
        var tables = StreamTableEnvironment.create(job);
        for (String statement : Files.readString(Path.of(files[0])).split(";")) tables.executeSql(statement);
        tables.toChangelogStream(tables.from("score"), Schema.derived(), ChangelogMode.upsert())
            .flatMap(new ToRedis(settings.getProperty("redis.url"), settings.getProperty("redis.prefix")))
            .sinkTo(new DiscardingSink<>());
        job.execute();
    }

    /** Sends each product's latest score ten times a second, from a thread of its own. */
    static class ToRedis extends RichFlatMapFunction<Row, String> {
        private final String url, prefix;
        private HashMap<String, Map<String, Double>> latest = new HashMap<>();

        ToRedis(String url, String prefix) {
            this.url = url;
            this.prefix = prefix;
        }

        @Override
        public void open(OpenContext context) {
            var redis = new Jedis(URI.create(url), 30_000);
            new Timer(true).schedule(new TimerTask() {
                public void run() {
                    take().forEach((board, scores) -> redis.zadd(prefix + board, scores));
                }
            }, 100, 100);
        }

        private synchronized Map<String, Map<String, Double>> take() {
            var taken = latest;
            latest = new HashMap<>();
            return taken;
        }

        @Override
        public synchronized void flatMap(Row score, Collector<String> nothing) {
            long millionths = score.<Long>getFieldAs(2);
            latest.computeIfAbsent(score.getFieldAs(0), board -> new HashMap<>()).put(score.getFieldAs(1), millionths / 1e6);
        }
    }
}
