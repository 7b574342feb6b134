#include "remedy/netconfig/draft.h"

#include "base/containers.h"
#include "remedy/fix/units.h"
#include "remedy/netconfig/ip_commands.h"

namespace allclear::remedy::netconfig {

std::string Draft::text(const std::string& path) const {
  const FileChange* change = find_first(files_, [&](const FileChange& it) { return it.path == path; });
  return change != nullptr ? change->after : site_.text(path);
}

Result<void> Draft::write(const std::string& path, const std::string& content, int mode) {
  if (FileChange* change = find_first(files_, [&](const FileChange& it) { return it.path == path; })) {
    change->after = content;
  } else if (!site_.has_file(path)) {
    files_.push_back({path, std::nullopt, content, mode});
  } else if (site_.setup.files.at(path).state != HostFile::State::read) {
    return failure("only root can read {}", path);
  } else if (site_.text(path) != content) {
    files_.push_back({path, site_.text(path), content, mode});
  }
  return {};
}

void Draft::reload(const Strings& command) {
  if (!any_of(reloads_, [&](const CommandChange& it) { return it.run == command; }))
    reloads_.push_back({.run = command, .undo = command, .undo_last = true});
}

void Draft::activate(const Link& link, CommandChange command) {
  // A manager may act on a new file at once, and a command that is skipped is not undone. With no new file,
  // only a test shows that there is something to do.
  if (files_.empty()) command.done_if = holds(link.name, link.address);
  activations_.push_back(std::move(command));
}

void Draft::warn(const std::string& risk) { add_once(risks_, risk); }

void Draft::doubt(const std::string& why) { add_once(gaps_, why); }

void Draft::add_to(Plan& plan) const {
  plan.changes.insert(plan.changes.end(), preparations_.begin(), preparations_.end());
  plan.changes.insert(plan.changes.end(), files_.begin(), files_.end());
  plan.changes.insert(plan.changes.end(), reloads_.begin(), reloads_.end());
  plan.changes.insert(plan.changes.end(), activations_.begin(), activations_.end());
  for (const std::string& risk : risks_) add_once(plan.risks, risk);
  for (const std::string& why : gaps_) add_gap(plan, why);
}

}  // namespace allclear::remedy::netconfig
