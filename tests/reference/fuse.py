from torch.nn.functional import interpolate


def fuse(seg_logits, class_logits, size=None):
    if size is not None:
        seg_logits = interpolate(seg_logits, size, mode="bilinear", align_corners=False)
    return seg_logits.sigmoid() * class_logits.softmax(1)[:, 1].view(-1, 1, 1, 1)
