"""The API's messages.

They are built from api.desc, which is `protoc`'s description of proto/api.proto. Generated Python
would tie the package to one version of protobuf.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PROTOCOL = 1
Message = Any

_pool = descriptor_pool.DescriptorPool()
_described = descriptor_pb2.FileDescriptorSet.FromString(
    resources.files("optswarm").joinpath("api.desc").read_bytes()
)
for _file in _described.file:
    _pool.AddSerializedFile(_file.SerializeToString())


def message_class(name: str) -> Any:
    descriptor = _pool.FindMessageTypeByName(f"optswarm.v1.{name}")
    factory: Any = message_factory
    if hasattr(factory, "GetMessageClass"):
        return factory.GetMessageClass(descriptor)
    return factory.MessageFactory(_pool).GetPrototype(descriptor)


Request = message_class("Request")
Response = message_class("Response")
