import java.nio.file.Files;
import java.nio.file.Path;
import org.neo4j.dbms.api.DatabaseManagementServiceBuilder;

/** Runs Neo4j in a directory, since its jars come without a launcher. */
class Server {
    public static void main(String[] arguments) throws Exception {
        Path data = Path.of(arguments[0]);
        var service = new DatabaseManagementServiceBuilder(data.resolve("home")).loadPropertiesFromFile(data.resolve("neo4j.conf")).build();
        if (Files.notExists(data.resolve("has-password"))) {
            service.database("system").executeTransactionally("ALTER USER neo4j SET PASSWORD 'mill-secret' CHANGE NOT REQUIRED");
            Files.createFile(data.resolve("has-password"));
        }
        Files.createFile(data.resolve("ready"));
        Thread.currentThread().join();
    }
}
