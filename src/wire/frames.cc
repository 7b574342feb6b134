#include "wire/frames.h"

#include <array>

#include "base/return_if_error.h"

namespace allclear {
namespace {

constexpr std::string_view kMark = "@allclear/1 ";
constexpr size_t kMaxLineBytes = 64 << 10;

}  // namespace

std::string FrameWriter::frames(std::string_view message) {
  std::string lines;
  do {
    const std::string head = sformat("{}{} {} ", kMark, address_, next_);
    ++next_;
    const std::string_view part = message.substr(0, kMaxFrameBytes - head.size() - std::size("+ "));
    message.remove_prefix(part.size());
    lines.append(head).append(message.empty() ? ". " : "+ ").append(part).append("\n");
  } while (!message.empty());
  return lines;
}

Result<FrameReader::Input> FrameReader::feed(std::string_view bytes) {
  Input input;
  for (size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    std::string_view line = bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
    if (!line_.empty()) line = line_.append(line);
    RETURN_IF_ERROR(take_line(line, input));
    line_.clear();
  }
  line_ += bytes;
  if (line_.size() > kMaxLineBytes) {
    // Keep enough for a frame that follows other output on the same line.
    input.other_lines.push_back(line_.substr(0, line_.size() - kMaxFrameBytes));
    line_.erase(0, line_.size() - kMaxFrameBytes);
  }
  return input;
}

Result<void> FrameReader::take_line(std::string_view line, Input& input) {
  // Other output that lacks a final newline may come before the mark.
  const size_t mark = line.find(kMark);
  if (mark == std::string_view::npos) {
    input.other_lines.emplace_back(line);
    return {};
  }
  std::string_view rest = line.substr(mark + kMark.size());
  std::array<std::string_view, 3> fields;
  for (auto& field : fields) {
    const size_t space = rest.find(' ');
    if (space == std::string_view::npos) return failure("a malformed frame: {}", in_quotes(line));
    field = rest.substr(0, space);
    rest.remove_prefix(space + 1);
  }
  const auto address = parse_integer(fields[0]);
  const auto number = parse_integer(fields[1]);
  if (!address || !number || (fields[2] != "+" && fields[2] != "."))
    return failure("a malformed frame: {}", in_quotes(line));
  if (*address != address_ && *address != kEveryAgent) return {};
  auto& [next, message] = *address == address_ ? own_ : shared_;
  if (*number != next) return failure("frame {} where frame {} was due", *number, next);
  ++next;
  input.alive = true;
  message += rest;
  if (message.size() > kMaxMessageBytes) return failure("a message over {}", byte_size(kMaxMessageBytes));
  if (fields[2] == "." && !message.empty()) input.messages.push_back(std::exchange(message, {}));
  return {};
}

}  // namespace allclear
