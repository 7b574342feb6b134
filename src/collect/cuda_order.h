#pragma once

#include "model/hardware.h"

namespace allclear::collect {

// Asks CUDA how it numbers the GPUs under this process's CUDA_DEVICE_ORDER, and opens no context. It loads
// the driver's library, so only a child process calls it.
void read_cuda_order(GpuInventory& inventory);

}  // namespace allclear::collect
