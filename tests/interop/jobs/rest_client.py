"""Drives a manager and its first node with yarn-api-client: rest_client.py URL, with TOKEN set."""

import os
import sys
import time

from yarn_api_client import NodeManager, ResourceManager


def bearer(request):
    request.headers["Authorization"] = "Bearer " + os.environ["TOKEN"]
    return request


def eventually(found):
    while not (result := found()):
        time.sleep(0.1)
    return result


manager = ResourceManager([sys.argv[1]], auth=bearer)
assert manager.cluster_information().data["clusterInfo"]["haState"] == "ACTIVE"
assert manager.cluster_applications().data == {"apps": {}}

app = manager.cluster_new_application().data["application-id"]
manager.cluster_submit_application(
    {
        "application-id": app,
        "application-name": "by hand",
        "am-container-spec": {"commands": {"command": "exec sleep 600"}},
        "resource": {"memory": 1024, "vCores": 1},
    }
)
listed = manager.cluster_applications(states=["ACCEPTED"], name="by hand").data["apps"]["app"]
assert [each["id"] for each in listed] == [app]

address = eventually(lambda: manager.cluster_application(app).data["app"].get("amHostHttpAddress"))
assert manager.cluster_node(address).data["node"]["usedMemoryMB"] == 1024
attempt = manager.cluster_application_attempts(app).data["appAttempts"]["appAttempt"][0]
node = NodeManager(f"http://{address}", auth=bearer)
assert node.node_application(app).data["app"]["containerids"] == [attempt["containerId"]]
assert manager.cluster_metrics().data["clusterMetrics"]["containersAllocated"] == 1
assert manager.cluster_scheduler_queue("default")["numApplications"] == 1
assert manager.cluster_queue_partition(manager.cluster_scheduler_queue("default"), "")["capacity"] == 100
assert manager.cluster_change_application_priority(app, 2).data == {"priority": 2}

manager.cluster_application_kill(app)
eventually(lambda: manager.cluster_application_state(app).data["state"] == "KILLED")
print("killed", app)
