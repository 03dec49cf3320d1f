import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.security.*;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** A master that prints what its containers get. It runs on YARN too, after `contract.sh prepare`. */
public class Contract {
  static final YarnConfiguration conf = new YarnConfiguration();
  static final String here = System.getProperty("user.dir");
  static final AMRMClient<AMRMClient.ContainerRequest> manager = AMRMClient.createAMRMClient();
  static final NMClient nodes = NMClient.createNMClient();
  static int priority = 0;

  public static void main(String[] args) throws Exception {
    register();
    environment(args[0]);
    endings();
    manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
    System.exit(0);
  }

  static void register() throws Exception {
    var client = YarnClient.createYarnClient();
    client.init(conf);
    client.start();
    var submission = client.createApplication().getApplicationSubmissionContext();
    submission.setUnmanagedAM(true);
    submission.setAMContainerSpec(command());
    var app = client.submitApplication(submission);
    var token = until(() -> client.getAMRMToken(app));
    token.setService(ClientRMProxy.getAMRMTokenService(conf));
    UserGroupInformation.getCurrentUser().addToken(token);
    for (var service : List.of(manager, nodes)) {
      service.init(conf);
      service.start();
    }
    manager.registerApplicationMaster("", 0, "");
  }

  static void environment(String script) throws Exception {
    var context = command("bash", "contract.sh", "report", "$A", "'$A'", "'\\$A'", "\\\"{{A}}\\\"",
        "\"'one  word'\"", "<LOG_DIR>", "<ADD_OPENS>", ">" + here + "/report");
    context.setEnvironment(new HashMap<>(Map.of("A", "{{Z}} a", "Z", "${M}<CPS>z", "M", "$PWD/*",
        "B", "\\\"\\$Z\\\" $(echo run) {a}}", "USER", "other", "L", "<LOG_DIR>")));
    context.setLocalResources(Map.of(
        "contract.sh", resource(script, LocalResourceType.FILE),
        "deep/er/plain", resource(here + "/a b%20.txt", LocalResourceType.FILE),
        "unknown", resource(here + "/a b%20.txt", LocalResourceType.ARCHIVE),
        "packed", resource(here + "/tree.TGZ", LocalResourceType.FILE),
        "tar", resource(here + "/tree.TGZ", LocalResourceType.ARCHIVE),
        "jar", resource(here + "/tree.jar", LocalResourceType.ARCHIVE),
        "pattern", resource(here + "/tree.jar", LocalResourceType.PATTERN),
        "folder", resource(here + "/tree/lib", LocalResourceType.FILE),
        "any/*", resource(here + "/tree/bin", LocalResourceType.FILE)));
    var credentials = new Credentials();
    credentials.addSecretKey(new Text("alias"), "secret".getBytes());
    credentials.addToken(new Text("t"), new Token<>("id".getBytes(), "word".getBytes(), new Text("kind"), new Text("place")));
    var bytes = new DataOutputBuffer();
    credentials.writeTokenStorageToStream(bytes);
    context.setTokens(ByteBuffer.wrap(bytes.getData()));
    var container = grant();
    System.out.println("services " + nodes.startContainer(container, context).keySet());
    System.out.println("exit " + ended(container).getExitStatus());
    var http = container.getNodeHttpAddress().split(":")[1];
    System.out.print(Files.readString(Paths.get("report")).replace(container.getId().toString(), "ID")
        .replace("node " + container.getNodeId() + " " + http, "node as granted"));
  }

  static void endings() throws Exception {
    var failed = ended(start(command("echo", "last words", "><LOG_DIR>/stderr;", "exit", "7")));
    System.out.println("failed " + failed.getExitStatus() + " " + failed.getDiagnostics().contains("last words"));
    System.out.println("not found " + ended(start(command("no-such-program"))).getExitStatus());

    var retried = command("echo", "run", ">>" + here + "/runs;", "exit", "3");
    retried.setContainerRetryContext(
        ContainerRetryContext.newInstance(ContainerRetryPolicy.RETRY_ON_ALL_ERRORS, null, 2, 0));
    System.out.println("retried " + ended(start(retried)).getExitStatus() + " " + Files.readAllLines(Paths.get("runs")));

    var sleeper = start(command("touch", here + "/asleep;", "sleep", "600"));
    until(() -> Files.exists(Paths.get("asleep")) ? "" : null);
    var status = nodes.getContainerStatus(sleeper.getId(), sleeper.getNodeId());
    System.out.println(status.getState() + " " + status.getExitStatus() + " " + status.getCapability());
    nodes.stopContainer(sleeper.getId(), sleeper.getNodeId());
    System.out.println("stopped " + ended(sleeper).getExitStatus());

    var unserved = command("true");
    unserved.setServiceData(Map.of("no_such_service", ByteBuffer.allocate(0)));
    try {
      start(unserved);
    } catch (Exception refusal) {
      System.out.println(refusal.getClass().getSimpleName());
    }
  }

  static ContainerLaunchContext command(String... words) {
    return ContainerLaunchContext.newInstance(null, null, List.of(words), null, null, null);
  }

  static LocalResource resource(String file, LocalResourceType type) throws Exception {
    var found = FileSystem.getLocal(conf).getFileStatus(new Path(file));
    return LocalResource.newInstance(URL.fromPath(found.getPath()), type, LocalResourceVisibility.APPLICATION,
        found.getLen(), found.getModificationTime(), "lib/.*");
  }

  static Container grant() throws Exception {
    var ask = new AMRMClient.ContainerRequest(Resource.newInstance(1024, 1), null, null, Priority.newInstance(++priority));
    manager.addContainerRequest(ask);
    var container = until(() -> manager.allocate(0).getAllocatedContainers().stream().findAny().orElse(null));
    manager.removeContainerRequest(ask);
    return container;
  }

  static Container start(ContainerLaunchContext context) throws Exception {
    var container = grant();
    nodes.startContainer(container, context);
    return container;
  }

  static ContainerStatus ended(Container container) throws Exception {
    return until(() -> manager.allocate(0).getCompletedContainersStatuses().stream()
        .filter(status -> status.getContainerId().equals(container.getId())).findAny().orElse(null));
  }

  static <T> T until(Callable<T> probe) throws Exception {
    for (int tries = 0; tries < 2400; tries++, Thread.sleep(50)) {
      T found = probe.call();
      if (found != null) return found;
    }
    throw new IllegalStateException("waited in vain");
  }
}
