#pragma once

#include "model/hardware.h"
#include "os/files.h"

namespace allclear::collect {

// All that sys/ and proc/ say: neither the kernel's log nor numa_calls_allowed.
Platform read_platform(const os::Root& root);
std::vector<PciDevice> pci_devices(const os::Root& root);
// GPUs and accelerators that are not NVIDIA's, from the PCI bus and from AMD's own topology.
std::vector<PciDevice> accelerators(const os::Root& root);
// Adds what the configuration space in this file says; link fields only where they are still unknown.
void read_pci_config(const std::string& path, PciDevice& device);

void read_kernel_log(const os::Root& root, Platform& platform);
// Of this process.
std::optional<bool> numa_calls_allowed();

// A GPU or its kernel module.
bool has_nvidia(const Platform& platform);
// Trimmed, and short whatever the file holds.
std::string first_line(const os::Root& root, const std::string& path);

}  // namespace allclear::collect
