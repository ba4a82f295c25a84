"""The segmentation streams, by name."""

from collections.abc import Callable
from typing import NamedTuple

from anet.backbones import Backbone
from anet.streams.base import Stream
from anet.streams.dhs import DHS
from anet.streams.dinov2 import Dinov2
from anet.streams.dss import DSS
from anet.streams.srm import SRM
from anet.streams.wss import WSS


class StreamKind(NamedTuple):
    """A stream's constructor, with its usual backbone and input size."""

    build: Callable[[Backbone, int], Stream]
    backbone: str
    size: int


STREAMS = {
    "dinov2": StreamKind(Dinov2, "vit_small_patch14_dinov2.lvd142m", 392),
    "dhs": StreamKind(DHS, "vgg16.tv_in1k", 224),
    "dss": StreamKind(DSS, "vgg16.tv_in1k", 320),
    "srm": StreamKind(SRM, "resnet50.a1_in1k", 353),
    "wss": StreamKind(WSS, "vgg16.tv_in1k", 256),
}
