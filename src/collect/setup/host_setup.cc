#include "collect/setup/host_setup.h"

#include <pwd.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "base/containers.h"
#include "os/children.h"

namespace allclear::collect {
namespace {

// Several must fit in one message.
constexpr size_t kLargestFile = 1 << 20;
constexpr size_t kLongestAnswer = 4 << 20;
constexpr int kAbsent = 44;  // an exit status that cat never gives
constexpr const char* kSystemFolders = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

void read_release(const os::Root& root, HostSetup& setup) {
  const std::string text = root.read("/etc/os-release").value_or(root.text("/usr/lib/os-release"));
  for (const auto& line : split(text, '\n')) {
    const size_t equals = line.find('=');
    const std::string name = line.substr(0, equals);
    const Strings value = tokens(line.substr(equals + 1), "\"' \t\r");
    if (name == "ID") setup.distribution = join(value, " ");
    if (name == "ID_LIKE") setup.distribution_like = value;
    if (name == "VERSION_ID") setup.release = join(value, " ");
  }
}

// The kernel prints each address as a number in this machine's byte order.
std::vector<Route> read_routes(const os::Root& root) {
  std::vector<Route> routes;
  for (const auto& line : split(root.text("/proc/net/route"), '\n')) {
    const Strings columns = tokens(line);
    const auto destination = columns.size() > 7 ? parse_integer(columns[1], 16) : std::nullopt;
    const auto mask = destination ? parse_integer(columns[7], 16) : std::nullopt;
    if (!destination || !mask) continue;
    Route route{{.prefix = std::popcount(static_cast<uint32_t>(*mask))}, columns[0]};
    const auto bits = static_cast<uint32_t>(*destination);
    std::memcpy(route.destination.address.bytes.data(), &bits, sizeof bits);
    routes.push_back(route);
  }
  return routes;
}

Strings mount_points(const os::Root& root) {
  Strings points;
  for (const auto& line : split(root.text("/proc/self/mountinfo"), '\n')) {
    if (const Strings columns = tokens(line); columns.size() > 4) points.push_back(columns[4]);
  }
  return points;
}

// A shell variable cannot hold a NUL byte, so such a file could not be written back.
void take_content(HostFile& file, const std::optional<std::string>& content) {
  const bool usable = content && content->size() <= kLargestFile && content->find('\0') == std::string::npos;
  file.state = usable ? HostFile::State::read : HostFile::State::unreadable;
  if (usable) file.content = *content;
}

// Behind a folder that is closed to this user, a file may well exist.
bool may_exist(const os::Root& root, const std::string& path) {
  const std::string whole = root.path(path);
  return access(whole.c_str(), F_OK) == 0 || errno == EACCES;
}

HostFile read_host_file(const os::Root& root, const std::string& path, const Strings& mounts) {
  HostFile file;
  const std::string target = root.resolve(path);
  if (!root.link(path).empty()) file.link_target = target;
  file.mount_point = contains(mounts, target);
  if (may_exist(root, path)) take_content(file, root.read(path));
  return file;
}

HostSetup read_files(const os::Root& root, const SetupRequest& request, const std::string& program_folders) {
  HostSetup setup{.known = true, .init = root.text("/proc/1/comm"), .routes = read_routes(root)};
  read_release(root, setup);
  setup.programs = filtered(request.programs, [&](const std::string& name) {
    return any_of(tokens(program_folders, ":"),
                  [&](const std::string& folder) { return os::is_file(root.path(folder + "/" + name)); });
  });
  setup.folders = filtered(request.folders, [&](const std::string& it) { return may_exist(root, it); });
  Strings paths = request.files;
  for (const auto& folder : setup.folders) {
    for (const auto& name : root.list(folder)) {
      const std::string path = sformat("{}/{}", folder, name);
      if (os::is_file(root.path(path))) paths.push_back(path);
    }
  }
  const Strings mounts = mount_points(root);
  for (const auto& path : paths) setup.files[path] = read_host_file(root, path, mounts);
  return setup;
}

class Asker {
 public:
  explicit Asker(os::Time deadline) : deadline_(deadline) {}

  // A user's PATH often lacks sbin.
  const std::string& program_folders() const { return path_; }

  std::vector<os::Finished> run(const std::vector<Strings>& commands, bool as_root) const {
    const auto complete = [&](const Strings& words) {
      Strings all = as_root && geteuid() != 0 ? Strings{"sudo", "-n"} : Strings();
      append(all, {"sh", "-c", sformat(R"(PATH=$PATH:{} LC_ALL=C exec env -- "$@")", kSystemFolders), "sh"});
      append(all, words);
      return os::Command{all};
    };
    return os::run_all(mapped(commands, complete), deadline_, kLongestAnswer);
  }

  void answer(const std::vector<Strings>& queries, bool as_root, HostSetup& setup) const {
    const auto results = run(queries, as_root);
    for (size_t i = 0; i < queries.size(); ++i) {
      if (succeeded(results[i])) setup.answers[shell_join(queries[i])] = results[i].output;
    }
  }

  static bool succeeded(const os::Finished& it) {
    return !it.timed_out && it.exit.status == 0 && it.output.size() < kLongestAnswer;
  }

 private:
  os::Time deadline_;
  std::string path_ = sformat("{}:{}", os::variable("PATH"), kSystemFolders);
};

void read_as_root(const Asker& asker, const SetupRequest& request, HostSetup& setup) {
  for (const auto& folder : setup.folders) {
    if (access(folder.c_str(), R_OK | X_OK) == 0) continue;
    const os::Finished found =
        asker.run({{"find", "-L", folder, "-maxdepth", "1", "-type", "f", "-print0"}}, true)[0];
    for (const auto& path : tokens(found.output, std::string_view("\0", 1)))
      setup.files[path].state = HostFile::State::unreadable;
  }
  Strings closed;
  for (const auto& [path, file] : setup.files) {
    if (file.state == HostFile::State::unreadable) closed.push_back(path);
  }
  const auto read = [](const std::string& path) {
    return Strings{"sh", "-c", sformat(R"([ -e "$0" ] || exit {}; cat -- "$0")", kAbsent), path};
  };
  const auto results = asker.run(mapped(closed, read), true);
  for (size_t i = 0; i < closed.size(); ++i) {
    if (Asker::succeeded(results[i])) take_content(setup.files[closed[i]], results[i].output);
    if (results[i].exit.status == kAbsent) setup.files[closed[i]].state = HostFile::State::absent;
  }
  asker.answer(request.root_queries, true, setup);
}

}  // namespace

HostSetup host_setup(const SetupRequest& request, os::Time deadline) {
  const Asker asker(deadline);
  HostSetup setup = read_files(os::Root(), request, asker.program_folders());
  if (const passwd* account = getpwuid(geteuid())) setup.user = account->pw_name;
  // sudo logs each call, and may report one from a user who has no right to it.
  const bool needs_root = !request.files.empty() || !request.folders.empty() || !request.root_queries.empty();
  setup.can_be_root = needs_root && Asker::succeeded(asker.run({{"true"}}, true)[0]);
  asker.answer(request.queries, false, setup);
  if (setup.can_be_root) read_as_root(asker, request, setup);
  return setup;
}

HostSetup tree_setup(const os::Root& root, const SetupRequest& request) {
  return read_files(root, request, kSystemFolders);
}

}  // namespace allclear::collect
