"""server.py SOCKET PODS: a kubelet's pod-resources service, made with Google's gRPC.

Each call is answered with what the file PODS holds at that moment: a ListPodResourcesResponse as
JSON, or the word "refuse" or "hang". The server ends when its stdin does.

With GPMU_KUBELET_PROTO set, it is built from that copy of Kubernetes's own api.proto.
"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf import json_format

sys.dont_write_bytecode = True
PROTO = Path(os.environ.get("GPMU_KUBELET_PROTO", Path(__file__).with_name("pod_resources.proto")))
sys.path.insert(0, str(PROTO.parent))
messages, services = grpc.protos_and_services(PROTO.name)


class Lister(services.PodResourcesListerServicer):
    def __init__(self, pods):
        self.pods = pods

    def List(self, request, context):
        text = self.pods.read_text()
        if text == "hang":
            cancelled = threading.Event()
            context.add_callback(cancelled.set)
            cancelled.wait(10)
        if text in ("hang", "refuse"):
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
        return json_format.Parse(text, messages.ListPodResourcesResponse())


def main():
    socket, pods = sys.argv[1:]
    server = grpc.server(ThreadPoolExecutor(4))
    services.add_PodResourcesListerServicer_to_server(Lister(Path(pods)), server)
    server.add_insecure_port(f"unix://{socket}")
    server.start()
    print("listening", flush=True)
    sys.stdin.read()
    server.stop(0).wait()


main()
