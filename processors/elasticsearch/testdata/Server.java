import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.opensearch.common.settings.Settings;
import org.opensearch.env.Environment;
import org.opensearch.node.Node;
import org.opensearch.transport.Netty4Plugin;

/** One OpenSearch node from its jars alone, without modules. Usage: Server.java PORT DIRECTORY */
public class Server {
    public static void main(String[] arguments) throws Exception {
        Settings settings = Settings.builder()
            .put("path.home", arguments[1]).put("cluster.name", "millrace").put("node.name", "only")
            .put("network.host", "127.0.0.1").put("http.port", arguments[0]).put("transport.port", Integer.parseInt(arguments[0]) + 1)
            .put("discovery.type", "single-node").put("cluster.routing.allocation.disk.threshold_enabled", false)
            .put("http.max_content_length", "12mb").put("indexing_pressure.memory.limit", "64mb")
            .build();
        new Node(new Environment(settings, Path.of(arguments[1], "config")), List.of(Netty4Plugin.class), true) {}.start();
        new CountDownLatch(1).await();
    }
}
