"""The settings that travel with a model's weights."""

import json
from dataclasses import asdict, dataclass

FORMAT_VERSION = 1
CUSTOM = "custom"
PREPROCESSING = "RGB, whole photo squeezed to size x size (Pillow bicubic), divided by 255"


@dataclass(frozen=True)
class Config:
    """`external_backbone` says that the backbone is frozen and its weights are not in the checkpoint."""

    stream: str
    backbone: str
    size: int
    classifier_width: int
    external_backbone: bool = False
    threshold: float = 0.5
    preprocessing: str = PREPROCESSING

    def __post_init__(self) -> None:
        for name, low, high in (("size", 32, 2048), ("classifier_width", 1, 8192)):
            value = getattr(self, name)
            if not isinstance(value, int) or not low <= value <= high:
                raise ValueError(f"{name} must be an integer from {low} to {high}, got {value!r}")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must lie in 0..1, got {self.threshold}")
        if self.preprocessing != PREPROCESSING:
            raise ValueError(f"preprocessing must be {PREPROCESSING!r}, got {self.preprocessing!r}")

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "Config":
        fields = dict(json.loads(text))
        version = fields.pop("version", None)
        if version != FORMAT_VERSION:
            raise ValueError(f"this release reads format version {FORMAT_VERSION}, got {version}")
        return cls(**fields)
