"""What the ports of a test's own processes answer to a caller who has no token."""

import http.client
from contextlib import closing, suppress

import grpc

from tests.support.harness import listening

# One call that only reads, for each gRPC server that Ray or SeaweedFS's S3 gateway starts.
_CALLS = [
    "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo",
    "/ray.rpc.NodeManagerService/GetNodeStats",
    "/ray.rpc.ObjectManagerService/Pull",
    "/ray.rpc.CoreWorkerService/GetCoreWorkerStats",
    "/ray.rpc.LogService/ListLogs",
    "/ray.rpc.RayletDriver/ClusterInfo",
    "/messaging_pb.SeaweedS3IamCache/ListPolicies",
]


def ports(processes):
    return {address.port for address, _ in listening(processes)}


def answer(port):
    """An HTTP status, or the name of a gRPC one."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    with closing(connection), suppress(http.client.HTTPException, ConnectionError):
        connection.request("GET", "/api/version")
        return connection.getresponse().status
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        for call in _CALLS:
            try:
                channel.unary_unary(call)(b"", timeout=60)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNIMPLEMENTED:
                    return error.code().name
            else:
                return "OK"
    return "UNKNOWN SERVICE"
