#pragma once

#include "engine/pass.h"

namespace pgm {

// Records all that a finished pass holds. The graph's arrays are those of its first partition.
void record_pass(const Pass& pass, float soft_iou, const Engine& engine, Taps& taps);

}  // namespace pgm
