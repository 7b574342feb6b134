#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "base/text.h"

// The shell's side of starting an agent. The login shell, whichever it is, only starts `sh`, which
// announces the architecture and then evaluates one line of script from its input.
namespace allclear::coordinator {

// A host waits this long for each part of the binary, so that a lost connection leaves nothing behind.
inline constexpr std::chrono::seconds kCopyTimeout{60};

inline constexpr std::string_view kLoggedIn = "@allclear:login ";  // then `uname -m`
inline constexpr std::string_view kSendFirstPart = "@allclear:send";
inline constexpr std::string_view kSendRest = "@allclear:more";
inline constexpr std::string_view kSendLibraries = "@allclear:libc";
inline constexpr std::string_view kNoBinary = "@allclear:no-binary";
inline constexpr std::string_view kNoDirectory = "@allclear:no-folder";
inline constexpr std::string_view kDamaged = "@allclear:damaged";

inline constexpr std::string_view kTaskEnded = "@allclear:ended ";  // then the status
inline constexpr std::string_view kAskForSbcastFile = "sbcast";
inline constexpr std::string_view kHasSbcastFile = "@allclear:sbcast ";  // then yes or no

// For `sh -c`.
std::string login_script();
// It reads the same in bash, zsh, dash, tcsh and fish.
std::string login_command();

// The binary goes in two parts. The first is small enough to arrive promptly over any link that works.
struct Binary {
  std::shared_ptr<const std::string> first_part;
  std::shared_ptr<const std::string> rest;
  uint32_t checksum = 0;
};

class Bootstrap {
 public:
  // With an agent path, nothing is ever sent.
  explicit Bootstrap(std::string agent_path);

  std::string script(const std::string& architecture, int address);
  // The same for srun tasks, which share their input: the script that each starts with, and the line that all
  // then read. If an architecture is given, its binary is in sbcast's file, or else it follows, and tasks
  // that do not need it skip it.
  std::string task_script() const;
  std::string script_for_tasks(const std::string& architecture, bool is_in_sbcast_file);
  const std::string& sbcast_path() const { return sbcast_path_; }
  // This machine's glibc, for an image that has none.
  std::shared_ptr<const std::string> libraries();
  // Null if there is none for that architecture.
  const Binary* binary(const std::string& architecture);

 private:
  std::string agent_path_;
  std::string sbcast_path_;
  std::map<std::string, Binary> binaries_;
  std::shared_ptr<const std::string> libraries_;
};

// What POSIX cksum prints first.
uint32_t posix_checksum(std::string_view bytes);

}  // namespace allclear::coordinator
