# Each `object` is a C-contiguous buffer or DLPack capsule. `stream` is None for host memory.

def fuse(
    seg_logits: object, class_logits: object, out: object, stream: int | None, threads: int, /
) -> None: ...
def fuse_backward(
    seg_logits: object,
    class_logits: object,
    upstream: object,
    seg_gradient: object,
    class_gradient: object,
    stream: int | None,
    threads: int,
    /,
) -> None: ...
