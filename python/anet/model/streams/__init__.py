"""The segmentation streams, by name."""

from typing import NamedTuple


class StreamKind(NamedTuple):
    """A stream's class, named so that listing it imports nothing, and its usual backbone and input size."""

    class_path: str
    backbone: str
    size: int


STREAMS = {
    "dinov2": StreamKind("anet.model.streams.dinov2:Dinov2", "vit_small_patch14_dinov2.lvd142m", 392),
    "dhs": StreamKind("anet.model.streams.dhs:DHS", "vgg16.tv_in1k", 224),
    "dss": StreamKind("anet.model.streams.dss:DSS", "vgg16.tv_in1k", 320),
    "srm": StreamKind("anet.model.streams.srm:SRM", "resnet50.a1_in1k", 353),
    "wss": StreamKind("anet.model.streams.wss:WSS", "vgg16.tv_in1k", 256),
}
