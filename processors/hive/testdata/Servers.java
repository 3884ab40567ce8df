import java.net.InetSocketAddress;
import java.util.Map;
import javax.security.sasl.AuthenticationException;
import org.apache.hadoop.hive.ql.session.SessionState;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hive.service.Service;
import org.apache.hive.service.auth.PasswdAuthenticationProvider;
import org.apache.hive.service.cli.thrift.ThriftHttpServlet;
import org.apache.hive.service.rpc.thrift.TCLIService;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.hive.thriftserver.HiveThriftServer2;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.sparkproject.jetty.server.Server;
import org.sparkproject.jetty.servlet.ServletContextHandler;
import org.sparkproject.jetty.servlet.ServletHolder;

/** One Spark, behind a Thrift server for each way of signing in. See server.sh. */
public class Servers implements PasswdAuthenticationProvider {
  @Override
  public void Authenticate(String user, String password) throws AuthenticationException {
    if (!user.equals("mill") || !password.equals("mill-secret")) {
      throw new AuthenticationException("wrong user or password");
    }
  }

  public static void main(String[] arguments) throws Exception {
    SparkSession spark = SparkSession.builder().enableHiveSupport().getOrCreate();
    spark.sql("SHOW TABLES").collect();
    TCLIService.Iface first = null;
    for (String server : arguments) {
      String[] parts = server.split(":");
      if (parts[1].equals("http")) {
        serveHttp(first, Integer.parseInt(parts[0]), parts[2]);
        continue;
      }
      SessionState.detachSession(); // or its settings would be used again
      Map.of("thrift.port", parts[0], "authentication", parts[2], "thrift.sasl.qop", parts[3], "use.SSL", parts[4])
          .forEach((name, value) -> spark.sparkContext().hadoopConfiguration().set("hive.server2." + name, value));
      for (Service service : HiveThriftServer2.startWithContext(spark.sqlContext()).getServices()) {
        if (first == null && service instanceof TCLIService.Iface calls) {
          first = calls;
        }
      }
    }
    Thread.currentThread().join();
  }

  /** Hosts Spark's own servlet, because its HTTP mode would listen on every interface. */
  static void serveHttp(TCLIService.Iface calls, int port, String authentication) throws Exception {
    UserGroupInformation user = UserGroupInformation.loginUserFromKeytabAndReturnUGI("HTTP/localhost@MILL.TEST", System.getProperty("keytab"));
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new ThriftHttpServlet(
        new TCLIService.Processor<>(calls), new TBinaryProtocol.Factory(), authentication, user, user, null)), "/cliservice/*");
    Server server = new Server(new InetSocketAddress("127.0.0.1", port));
    server.setHandler(context);
    server.start();
  }
}
