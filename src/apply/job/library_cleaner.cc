#include "apply/job/library_cleaner.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "apply/job/processes.h"
#include "os/files.h"
#include "os/spawn.h"

namespace allclear::apply {

os::Descriptor start_library_cleaner(const std::string& id, const std::string& library) {
  os::Pipe input;
  const os::Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  os::spawn({{os::kThisProgram, "agent", kCleanerFlag}}, {input.read.get(), nowhere.get(), nowhere.get()}, 0);
  os::write_all(input.write.get(), id + '\0' + library);
  return std::move(input.write);
}

void serve_as_library_cleaner() {
  constexpr os::Millis kLongestPause{5000};
  std::string orders;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;)
    orders.append(buffer.data(), count);
  const Strings parts = split(orders, '\0');
  if (parts.size() != 2) return;
  for (os::Millis pause(50); has_processes(parts[0]); pause = std::min(2 * pause, kLongestPause))
    std::this_thread::sleep_for(pause);
  unlink(parts[1].c_str());
  rmdir(os::parent_of(parts[1]).c_str());
}

}  // namespace allclear::apply
