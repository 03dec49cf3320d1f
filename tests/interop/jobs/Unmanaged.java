import java.nio.file.*;
import java.util.*;
import java.util.function.BooleanSupplier;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** A master that its submitter runs, on Hadoop's client library. Its argument names what it does. */
public class Unmanaged {
  static final Resource SMALL = Resource.newInstance(256, 1);
  final YarnClient client = YarnClient.createYarnClient();
  final AMRMClient<ContainerRequest> manager = AMRMClient.createAMRMClient();
  final NMClient agents = NMClient.createNMClient();
  final List<Container> granted = new ArrayList<>();
  final List<Integer> exits = new ArrayList<>();
  final ApplicationId id;
  AllocateResponse last;
  long requests;

  Unmanaged() throws Exception {
    var conf = new YarnConfiguration();
    client.init(conf);
    client.start();
    var app = client.createApplication().getApplicationSubmissionContext();
    app.setUnmanagedAM(true);
    app.setAMContainerSpec(launch("true"));
    id = client.submitApplication(app);
    var token = client.getAMRMToken(id);
    UserGroupInformation.getCurrentUser().addToken(token.getService(), token);
    for (var service : List.of(manager, agents)) {
      service.init(conf);
      service.start();
    }
    manager.registerApplicationMaster("localhost", -1, "");
  }

  static ContainerLaunchContext launch(String command) {
    return ContainerLaunchContext.newInstance(Map.of(), Map.of(), List.of(command), Map.of(), null, Map.of());
  }

  /** On those hosts alone, if any are named. */
  void ask(int count, String... hosts) {
    requests++;
    for (int n = 0; n < count; n++) {
      manager.addContainerRequest(new ContainerRequest(SMALL, hosts, null, Priority.newInstance(3), requests, hosts.length == 0));
    }
  }

  /** Returns how many containers the call has brought. */
  int allocate() throws Exception {
    last = manager.allocate(0.5f);
    for (Container container : last.getAllocatedContainers()) {
      manager.removeContainerRequest(manager.getMatchingRequests(container.getAllocationRequestId()).iterator().next());
      granted.add(container);
    }
    last.getCompletedContainersStatuses().forEach(status -> exits.add(status.getExitStatus()));
    Collections.sort(exits);
    return last.getAllocatedContainers().size();
  }

  void allocateUntil(BooleanSupplier isDone) throws Exception {
    for (allocate(); !isDone.getAsBoolean(); allocate()) Thread.sleep(20);
  }

  /** The container exits with `code` once the test has made a file of that name. */
  void start(int index, int code) throws Exception {
    String file = Path.of("exit-" + code).toAbsolutePath().toString();
    agents.startContainer(granted.get(index), launch("until test -e " + file + "; do sleep 0.05; done; exit " + code));
  }

  static void waitFor(String file) throws Exception {
    while (!Files.exists(Path.of(file))) Thread.sleep(20);
  }

  void tour() throws Exception {
    ask(1, "nowhere");
    ask(2, "localhost");
    System.out.println("at once " + allocate() + " of " + last.getNumClusterNodes() + " nodes, leaving " + last.getAvailableResources());

    manager.updateBlacklist(List.of("localhost"), null);
    ask(1);
    System.out.println("blacklisted " + allocate());
    manager.updateBlacklist(null, List.of("localhost"));
    allocateUntil(() -> granted.size() == 3);

    start(0, 7);
    var larger = Resource.newInstance(512, 1);
    manager.requestContainerUpdate(granted.get(0), UpdateContainerRequest.newInstance(
        0, granted.get(0).getId(), ContainerUpdateType.INCREASE_RESOURCE, larger, null));
    allocateUntil(() -> !last.getUpdatedContainers().isEmpty());
    Container grown = last.getUpdatedContainers().get(0).getContainer();
    agents.updateContainerResource(grown);
    System.out.println("version " + grown.getVersion() + " has " + grown.getResource());

    Files.createFile(Path.of("exit-7"));
    start(1, 8);
    agents.stopContainer(granted.get(1).getId(), granted.get(1).getNodeId());
    manager.releaseAssignedContainer(granted.get(2).getId());
    allocateUntil(() -> exits.size() == 3);
    System.out.println("exits " + exits);

    manager.updateTrackingUrl("http://localhost:1/running");
    allocate();
    while (!client.getApplicationReport(id).getOriginalTrackingUrl().endsWith("/running")) Thread.sleep(20);
  }

  void restart() throws Exception {
    ask(4);
    allocateUntil(() -> granted.size() == 4);
    for (int n = 0; n < 4; n++) start(n, n + 1);
    Files.createFile(Path.of("exit-1"));
    allocateUntil(() -> exits.size() == 1);
    // The library sends this again when it has registered with the next manager.
    manager.updateBlacklist(List.of("localhost"), null);
    ask(1);
    allocate();
    System.out.println("away");
    waitFor("back");

    allocateUntil(() -> exits.size() >= 3);
    System.out.println("exits " + exits + " of " + granted.size());
    manager.updateBlacklist(null, List.of("localhost"));
    allocateUntil(() -> granted.size() == 5);
    start(4, 4);
    Files.createFile(Path.of("exit-4"));
    allocateUntil(() -> exits.size() >= 5);
    System.out.println("exits " + exits);
  }

  public static void main(String[] args) throws Exception {
    var master = new Unmanaged();
    if (args[0].equals("tour")) master.tour(); else master.restart();
    master.manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "done", "http://localhost:1/history");
    // As a heartbeat on another thread might.
    master.allocate();
    System.exit(0);
  }
}
