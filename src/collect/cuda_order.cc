#include "collect/cuda_order.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "base/containers.h"

namespace allclear::collect {
namespace {

template <typename... Arguments>
bool cuda_call_succeeds(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

void read_cuda_order(GpuInventory& inventory) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  int count = 0;
  if (library == nullptr || !cuda_call_succeeds(library, "cuInit", 0U) ||
      !cuda_call_succeeds(library, "cuDeviceGetCount", &count))
    return;
  for (int index = 0; index < count; ++index) {
    int device = 0;
    std::array<unsigned char, 16> uuid{};
    if (!cuda_call_succeeds(library, "cuDeviceGet", &device, index) ||
        !cuda_call_succeeds(library, "cuDeviceGetUuid", &uuid, device))
      continue;
    const std::string wanted =
        "GPU" + join(mapped(uuid, [](unsigned char it) { return sformat("{:02x}", it); }), "");
    Gpu* gpu =
        find_first(inventory.gpus, [&](const Gpu& it) { return join(tokens(it.uuid, "-"), "") == wanted; });
    if (gpu != nullptr) gpu->cuda_index = index;
  }
}

}  // namespace allclear::collect
