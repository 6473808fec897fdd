#pragma once

#include "bench/harness.h"

namespace ringlet::bench {

Library openblas();
Library onednn();

// Convolutions and pools with the activations held to NHWC, as channels-last PyTorch has them. On some layers this
// beats the layouts that oneDNN prefers.
Library onednn_nhwc();

}  // namespace ringlet::bench
