#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/experiments.h"

// What `fix` shows, applies and undoes. It is never part of a snapshot.
namespace allclear {

// Missing folders are made, and removed again by an undo.
struct FileChange {
  std::string path;
  std::optional<std::string>
      before;  // absent: no such file. If the file differs by then, nothing is written.
  std::string after;
  int mode = 0644;  // of a new file; one that exists keeps its mode and owner
};

// Each command is a program and its arguments, run as root and never parsed by a shell.
struct CommandChange {
  Strings run;
  Strings undo;  // empty: there is nothing to take back
  // Changes nothing, and succeeds while the effect of `run` is in place: `run` is then skipped, and `undo` is
  // run only then. If empty, both always run, so `undo` must succeed even if `run` never did.
  Strings done_if;
  // Changes are undone last to first. With this, `undo` waits until the rest of the plan has been undone, as
  // a command that rereads the plan's files must. Those that wait run first to last.
  bool undo_last = false;
};

using Change = std::variant<FileChange, CommandChange>;

// Printed for an administrator, and never run.
struct ManualStep {
  std::string summary;
  std::string command;  // spelt for a shell on the plan's host; may be empty
  bool here = false;    // the command is for the shell in which allclear ran instead
};

// One fix on one host. If a change fails, those before it are undone.
struct Plan {
  HostId host = 0;
  std::string id;  // the cause that it cures, and its name for `--undo`
  std::string title;
  std::vector<Change> changes;
  std::vector<ManualStep> manual;
  Strings risks;
  bool network = false;     // could cut the host off, so it is undone unless a fresh login confirms it
  bool only_by_id = false;  // affects other users, so it is applied only when asked for by id
  Strings gaps;             // why the cure may end at a reboot, or not reach the job; clauses
  std::string scope;        // whom the cure reaches, if not everyone: "for new logins"
  bool repair = false;      // takes out what an earlier fix left, and answers no finding
};

using Plans = std::vector<Plan>;

// Sixteen hexadecimal digits that tell one text from another. Journals hold them, so it must not change.
std::string digest(std::string_view text);

// What a host said of one fix.
struct FixOutcome {
  enum class State {
    applied,
    unchanged,
    unconfirmed,  // a network change whose rollback is armed
    undone,
    failed,
    listed,  // it is in the journal
    step,    // one thing that undoing it would do
  };

  HostId host = 0;
  State state = State::failed;
  std::string id;  // empty if it is said of the host as a whole
  std::string detail;
};

using FixOutcomes = std::vector<FixOutcome>;

// The words of the journal's script and of --json, in the order of the states.
inline constexpr std::array<std::string_view, 7> kFixStates{"applied", "unchanged", "unconfirmed", "undone",
                                                            "failed",  "listed",    "step"};

}  // namespace allclear
