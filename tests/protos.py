"""Our .proto files as Google's Python protobuf sees them, so that our own code decodes nothing."""

import subprocess
import tempfile

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness import ROOT

pool = descriptor_pool.DescriptorPool()
with tempfile.NamedTemporaryFile() as compiled:
    subprocess.run(["protoc", f"-I{ROOT}/api", "--include_imports", f"-o{compiled.name}",
                    "rollcall/v1/roster.proto"], check=True)
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file:
        pool.Add(file)

_class_of = (getattr(message_factory, "GetMessageClass", None)
             or message_factory.MessageFactory(pool).GetPrototype)
Run = _class_of(pool.FindMessageTypeByName("ray.rpc.ExportTrainRunEventData"))
Attempt = _class_of(pool.FindMessageTypeByName("ray.rpc.ExportTrainRunAttemptEventData"))
Snapshot = _class_of(pool.FindMessageTypeByName("rollcall.v1.Snapshot"))
Evidence, CheckIn, CheckInReply = (_class_of(pool.FindMessageTypeByName(f"rollcall.v1.{name}"))
                                   for name in ("Evidence", "CheckIn", "CheckInReply"))
