"""The settings that travel with a model's weights."""

import json
from dataclasses import asdict, dataclass

FORMAT_VERSION = 2
# What version 2 added. A model that has these values is written as version 1.
_SINCE_VERSION_2 = {"outcomes": 2, "second_look": False}
# The classes, in the order of the class logits. A model of two outcomes lacks the last.
EMPTY, CAMOUFLAGED, VISIBLE = range(3)
CUSTOM = "custom"
PREPROCESSING = "RGB, whole photo squeezed to size x size (Pillow bicubic), divided by 255"


@dataclass(frozen=True)
class Config:
    """A model's settings.

    Attributes
    ----------
    external_backbone
        The backbone is frozen, and its weights are not in the checkpoint.
    outcomes
        2 for camouflaged or not; 3 where a plain object is also told from an empty scene.
    second_look
        Whether `predict` by default looks closer at the small objects of a large frame.
    """

    stream: str
    backbone: str
    size: int
    classifier_width: int
    external_backbone: bool = False
    threshold: float = 0.5
    preprocessing: str = PREPROCESSING
    outcomes: int = 2
    second_look: bool = False

    def __post_init__(self) -> None:
        for name, low, high in (("size", 32, 2048), ("classifier_width", 1, 8192)):
            value = getattr(self, name)
            if not isinstance(value, int) or not low <= value <= high:
                raise ValueError(f"{name} must be an integer from {low} to {high}, got {value!r}")
        if self.outcomes not in (2, 3):
            raise ValueError(f"outcomes must be 2 or 3, got {self.outcomes!r}")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must lie in 0..1, got {self.threshold}")
        if self.preprocessing != PREPROCESSING:
            raise ValueError(f"preprocessing must be {PREPROCESSING!r}, got {self.preprocessing!r}")

    def to_json(self) -> str:
        fields = {
            name: value
            for name, value in asdict(self).items()
            if (name, value) not in _SINCE_VERSION_2.items()
        }
        version = FORMAT_VERSION if fields.keys() & _SINCE_VERSION_2.keys() else 1
        return json.dumps({"version": version, **fields})

    @classmethod
    def from_json(cls, text: str) -> "Config":
        fields = dict(json.loads(text))
        version = fields.pop("version", None)
        if version not in (1, FORMAT_VERSION):
            raise ValueError(f"this release reads format versions 1 and {FORMAT_VERSION}, got {version}")
        return cls(**fields)
