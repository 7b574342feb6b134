#include "coordinator/bootstrap.h"

#include <sys/stat.h>

#include <array>
#include <cstring>

#include "base/containers.h"
#include "coordinator/packed_agent.h"
#include "os/files.h"
#include "os/system.h"
#include "wire/messages.h"

namespace allclear::coordinator {
namespace {

constexpr size_t kFirstPartBytes = 32 << 10;
// The packed and the unpacked agent are there together for a moment.
constexpr size_t kRoomPerByteSent = 4;
constexpr size_t kNameDigits = 16;
constexpr size_t kMaxBinaryBytes = size_t{1} << 30;

bool is_native(const std::string& architecture) { return architecture == os::architecture(); }

// Empty if the architecture's name could not be part of a file's.
std::string path_for(const std::string& architecture) {
  std::string self = os::real_path(os::kThisProgram);
  if (is_native(architecture)) return self;
  return is_word(architecture, "_") ? sformat("{}/allclear-{}", os::parent_of(self), architecture) : "";
}

// The packed agent inside another architecture's allclear (see cmake/Embed.cmake), or else the whole file.
std::string agent_for(const std::string& architecture) {
  if (is_native(architecture)) return std::string(packed_agent());
  const std::string path = path_for(architecture);
  std::string bytes = os::is_file(path) ? os::read_file(path, kMaxBinaryBytes).value_or("") : "";
  const std::string name = std::string("allclear::coordinator::packed_agent") + '\0';
  for (size_t at = bytes.find(name); at != std::string::npos; at = bytes.find(name, at + 1)) {
    uint64_t size = 0;
    const size_t start = at + name.size() + sizeof size;
    if (start > bytes.size() || bytes.compare(start, 4, "\177ELF") != 0) continue;
    std::memcpy(&size, &bytes[start - sizeof size], sizeof size);
    return bytes.substr(start, size);
  }
  return bytes;
}

// On a shared file system the binary is already there under the same path. But in a directory that anyone
// can write to, such as /tmp, the file of that name on another host could be anyone's.
bool is_safe_to_reuse(const std::string& path) {
  if (path.empty() || has(path, "\n")) return false;
  for (std::string directory = path; directory != "/";) {
    directory = os::parent_of(directory);
    struct stat status {};
    if (stat(directory.c_str(), &status) != 0 || (status.st_mode & S_IWOTH) != 0) return false;
  }
  return true;
}

// Sets $a to the path of a matching allclear for the architecture in $m, or to nothing. On this architecture
// it must be built from the same source. On any other, the same version is enough.
std::string find_installed() {
  const std::string self = path_for(os::architecture());
  const std::string own = is_safe_to_reuse(self) ? shell_quote(self) : "";
  const std::string beside = own.empty() ? "" : shell_quote(os::parent_of(self) + "/allclear-") + "$m";
  return sformat(
      R"sh(a=; if [ "$m" = {} ]; then set -- {}; i={}; else set -- {}; i={}; fi; )sh"
      R"sh(for p in "$@" "$(command -v allclear)"; do [ -z "$a" ] && [ -f "$p" ] && [ -x "$p" ] && )sh"
      R"sh(case $("$p" agent --identify 2>/dev/null </dev/null) in "$i"*) a=$p;; esac; done; )sh",
      shell_quote(os::architecture()), own, shell_quote(build_identity()), beside,
      shell_quote(version_identity() + " "));
}

std::string named_agent(const std::string& path) {
  const bool in_home = path.starts_with("~/");
  return sformat("a={}{}; ", in_home ? "\"$HOME\"/" : "", shell_quote(path.substr(in_home ? 2 : 0)));
}

// An image of busybox or Alpine has no glibc. The files come as one, and stay until the shell removes them.
std::string run_on_sent_libraries(const std::string& arguments) {
  const Strings paths = os::own_libraries();
  std::string cuts;
  int64_t total = 0;
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return "";
    cuts += sformat(R"sh(tail -c +{} "$d/all" | head -c {} >"$d"/{}; )sh", total + 1, status.st_size,
                    total == 0 ? std::string(os::kSentLoader) : shell_quote(os::base_name(path)));
    total += status.st_size;
  }
  if (paths.empty()) return "";
  return sformat(
      R"sh([ -e {0} ] || {{ echo {1}; $t head -c {2} >"$d/all"; {3}chmod 700 "$d/{4}"; umask "$u"; set -- "$d/{4}" --library-path "$d" "$f"; "$@" && "$@" {5}; exit; }}; )sh",
      shell_quote(paths[0]), kSendLibraries, total, cuts, os::kSentLoader, arguments);
}

// A directory is usable if a program may run from it and the binary fits. The shell stays to remove the
// directory if the agent could not, because NFS keeps the file of a running program. The agent gets the
// login's own umask, because a job inherits it.
std::string receive_and_run(const Binary& binary, const std::string& arguments,
                            const std::string& before_start, std::string_view redirection = "") {
  const size_t size = binary.first_part->size() + binary.rest->size();
  return sformat(
      R"sh(u=$(umask); umask 077; d=; trap '[ ! -d "$d" ] || rm -rf "$d"' EXIT; trap exit HUP INT TERM PIPE; )sh"
      R"sh(for b in "${{TMPDIR:-/tmp}}" "$HOME"; do d=$(mktemp -d "$b/.allclear.XXXXXXXX") || continue; f=$d/allclear; )sh"
      R"sh(echo '#!/bin/sh' >"$f" && chmod 700 "$f" && "$f" && {{ fallocate -l {room} "$f" 2>/dev/null || head -c {room} /dev/zero >"$f"; }} && break; rm -rf "$d"; d=; done; )sh"
      R"sh([ -n "$d" ] || {{ echo {no_directory}; exit; }}; t=; command -v timeout >/dev/null && t='timeout {seconds}'; )sh"
      R"sh(echo {send}; $t head -c {first}{from} >"$f" || exit; echo {more}; $t head -c {rest}{from} >>"$f"; )sh"
      R"sh(set -- $(cksum <"$f" 2>/dev/null || {{ echo {sum}; wc -c <"$f"; }}); )sh"
      R"sh([ "$1 $2" = "{sum} {size}" ] || {{ echo {damaged}; exit; }}; {before_start}umask "$u"; "$f" {arguments} --remove-copy)sh",
      fmt::arg("size", size), fmt::arg("seconds", kCopyTimeout.count()),
      fmt::arg("room", size * kRoomPerByteSent), fmt::arg("no_directory", kNoDirectory),
      fmt::arg("send", kSendFirstPart), fmt::arg("first", binary.first_part->size()),
      fmt::arg("more", kSendRest), fmt::arg("rest", binary.rest->size()), fmt::arg("sum", binary.checksum),
      fmt::arg("damaged", kDamaged), fmt::arg("from", redirection), fmt::arg("before_start", before_start),
      fmt::arg("arguments", arguments));
}

}  // namespace

std::string login_script() {
  return sformat(R"sh(m=$(uname -m); echo; echo {}$m; read -r script; eval "$script")sh", kLoggedIn);
}

std::string login_command() { return sformat("exec sh -c '{}'", login_script()); }

Bootstrap::Bootstrap(std::string agent_path)
    : agent_path_(std::move(agent_path)), sbcast_path_("/tmp/.allclear." + os::random_hex(kNameDigits)) {}

std::string Bootstrap::script(const std::string& architecture, int address) {
  const std::string arguments = sformat("agent --address {}", address);
  if (!agent_path_.empty()) return sformat("{}exec \"$a\" {}\n", named_agent(agent_path_), arguments);
  std::string otherwise = sformat("echo {}", kNoBinary);
  if (const Binary* to_send = binary(architecture))
    otherwise =
        receive_and_run(*to_send, arguments, is_native(architecture) ? run_on_sent_libraries(arguments) : "");
  return sformat("{}[ -z \"$a\" ] || exec \"$a\" {}; {}\n", find_installed(), arguments, otherwise);
}

// A task that has ended keeps reading, or Slurm would block the input of all tasks. It opens and unlinks
// sbcast's file even if its input has ended.
std::string Bootstrap::task_script() const {
  return sformat(
      R"sh(m=$(uname -m); {find}h=lack; [ -z "$a" ] || h=have; echo; echo {login}$m $SLURMD_NODENAME $h; read -r script; )sh"
      R"sh(h=no; if [ -f {file} ] && [ -O {file} ]; then exec 7<{file}; rm -f {file}; h=yes; fi; )sh"
      R"sh([ "$script" != {ask} ] || {{ echo {answer}$h; read -r script; }}; (eval "$script"); echo {ended}$?; exec cat >/dev/null)sh",
      fmt::arg("find", agent_path_.empty() ? find_installed() : named_agent(agent_path_)),
      fmt::arg("login", kLoggedIn), fmt::arg("file", sbcast_path_), fmt::arg("ask", kAskForSbcastFile),
      fmt::arg("answer", kHasSbcastFile), fmt::arg("ended", kTaskEnded));
}

std::string Bootstrap::script_for_tasks(const std::string& architecture, bool is_in_sbcast_file) {
  const std::string arguments = "agent --address $SLURM_PROCID";
  const std::string use_installed =
      sformat(R"sh([ -z "$a" ] || exec "$a" {}; echo {})sh", arguments, kNoBinary);
  if (architecture.empty()) return use_installed + "\n";
  const Binary& sent = *binary(architecture);
  if (is_in_sbcast_file) {
    return sformat(R"sh(if [ -z "$a" ] && [ "$m" = {} ]; then {}; else {}; fi)sh", shell_quote(architecture),
                   receive_and_run(sent, arguments, "exec 7<&-; ", " <&7"), use_installed) +
           "\n";
  }
  return sformat(
             R"sh(if [ -z "$a" ] && [ "$m" = {} ]; then {}; else echo {}; head -c {} >/dev/null; echo {}; head -c {} >/dev/null; {}; fi)sh",
             shell_quote(architecture), receive_and_run(sent, arguments, ""), kSendFirstPart,
             sent.first_part->size(), kSendRest, sent.rest->size(), use_installed) +
         "\n";
}

std::shared_ptr<const std::string> Bootstrap::libraries() {
  const auto content = [](const std::string& path) {
    return os::read_file(path, kMaxBinaryBytes).value_or("");
  };
  if (!libraries_)
    libraries_ = std::make_shared<const std::string>(join(mapped(os::own_libraries(), content), ""));
  return libraries_;
}

const Binary* Bootstrap::binary(const std::string& architecture) {
  const auto [entry, is_new] = binaries_.try_emplace(architecture);
  Binary& binary = entry->second;
  if (is_new) {
    if (const std::string bytes = agent_for(architecture); !bytes.empty()) {
      const size_t cut = std::min(bytes.size() / 2, kFirstPartBytes);
      binary = {std::make_shared<const std::string>(bytes.substr(0, cut)),
                std::make_shared<const std::string>(bytes.substr(cut)), posix_checksum(bytes)};
    }
  }
  return binary.rest ? &binary : nullptr;
}

uint32_t posix_checksum(std::string_view bytes) {
  // zlib's CRC-32 takes the bits in the other order.
  static constexpr auto kTable = [] {
    constexpr uint32_t kPolynomial = 0x04c11db7;
    std::array<uint32_t, 256> table{};
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i << 24;
      for (int bit = 0; bit < 8; ++bit) table[i] = table[i] << 1 ^ ((table[i] >> 31) != 0 ? kPolynomial : 0);
    }
    return table;
  }();
  uint32_t crc = 0;
  const auto add = [&](uint8_t byte) { crc = crc << 8 ^ kTable[crc >> 24 ^ byte]; };
  for (const char byte : bytes) add(static_cast<uint8_t>(byte));
  for (size_t length = bytes.size(); length != 0; length >>= 8) add(static_cast<uint8_t>(length));
  return ~crc;
}

}  // namespace allclear::coordinator
