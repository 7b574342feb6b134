#include "wire/json_tape.h"

#include <array>
#include <charconv>

#include <rapidjson/reader.h>

namespace allclear {
namespace {

using Kind = JsonTape::Kind;
using Node = JsonTape::Node;

constexpr size_t kMaxLevels = 32;

// The handler for RapidJSON's reader, which sets the names of its functions.
// NOLINTBEGIN(readability-identifier-naming)
class TapeRecorder : public rapidjson::BaseReaderHandler<> {
 public:
  explicit TapeRecorder(std::vector<Node>& nodes) : nodes_(nodes) {}

  bool Null() {
    add(Kind::null);
    return true;
  }

  bool Bool(bool value) {
    add(Kind::boolean).number = value ? 1 : 0;
    return true;
  }

  bool RawNumber(const char* digits, uint32_t size, bool /*copy*/) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(digits, digits + size, number);
    if (end != digits + size) {
      add(Kind::real);
    } else {
      add(error == std::errc() ? Kind::integer : Kind::huge_integer).number = number;
    }
    return true;
  }

  bool String(const char* text, uint32_t size, bool /*copy*/) {
    Node& node = add(Kind::text);
    node.text = text;
    node.text_size = size;
    return true;
  }

  bool Key(const char* text, uint32_t size, bool /*copy*/) {
    key_ = {text, size};
    return true;
  }

  bool StartObject() { return open(Kind::object); }
  bool StartArray() { return open(Kind::list); }
  bool EndObject(uint32_t members) { return EndArray(members); }
  bool EndArray(uint32_t /*items*/) {
    --depth_;
    nodes_[open_[depth_]].span = static_cast<uint32_t>(nodes_.size() - open_[depth_]);
    return true;
  }

 private:
  Node& add(Kind kind) {
    Node& node = nodes_.emplace_back();
    node.kind = kind;
    node.key = key_.data();
    node.key_size = static_cast<uint32_t>(key_.size());
    key_ = {};
    return node;
  }

  bool open(Kind kind) {
    if (depth_ == kMaxLevels) return false;
    open_[depth_++] = nodes_.size();
    add(kind);
    return true;
  }

  std::vector<Node>& nodes_;
  std::string_view key_;
  std::array<size_t, kMaxLevels> open_{};
  size_t depth_ = 0;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

Result<JsonTape> JsonTape::parse(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr size_t kBytesPerValue = 10;
  constexpr size_t kMaxValuesReserved = 4096;
  if (trim(text).empty()) return failure("it is empty");
  if (text.size() > INT32_MAX) return failure("it is larger than {}", byte_size(INT32_MAX));
  JsonTape tape;
  tape.text_.reserve(text.size() + 1);
  tape.text_.assign(text.begin(), text.end());
  tape.text_.push_back('\0');
  tape.nodes_.reserve(std::min(text.size() / kBytesPerValue, kMaxValuesReserved));

  rapidjson::InsituStringStream input(tape.text_.data());
  if (text.starts_with(kByteOrderMark)) input.src_ += kByteOrderMark.size();
  TapeRecorder recorder(tape.nodes_);
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
  const rapidjson::ParseResult parsed = rapidjson::Reader().Parse<kFlags>(input, recorder);
  if (!parsed.IsError()) return tape;
  if (parsed.Code() == rapidjson::kParseErrorTermination)
    return failure("it is nested more than {} levels deep", kMaxLevels);
  if (parsed.Code() == rapidjson::kParseErrorNumberTooBig)
    return failure("it is not valid JSON (a number is too large)");
  if (input.Tell() >= text.size()) return failure("its JSON ends early: it was cut short");
  return failure("it is not valid JSON (at byte {})", parsed.Offset() + 1);
}

size_t JsonTape::Value::size() const {
  size_t count = 0;
  for (Value it = begin(); it != end(); ++it) ++count;
  return count;
}

JsonTape::Value JsonTape::Value::find(std::string_view name) const {
  if (kind() != Kind::object) return end();
  Value it = begin();
  while (it != end() && it.key() != name) ++it;
  return it;
}

std::string JsonTape::Value::path_to(Value inner) const {
  std::string path;
  for (Value outer = *this; outer != inner;) {
    Value child = outer.begin();
    size_t index = 0;
    for (; child.end() <= inner; ++child) ++index;
    if (outer.kind() == Kind::list) {
      path += sformat("[{}]", index);
    } else {
      path += sformat("{}{}", path.empty() ? "" : ".", child.key());
    }
    outer = child;
  }
  return path;
}

bool JsonMembers::begin_pass() {
  ++pass_;
  return pass_ <= 2 && next_ != end_;
}

const JsonTape::Value* JsonMembers::take(const char* name) {
  if (pass_ == 1) {
    // The first letter tells most names apart, with no need to measure them.
    if (next_ == end_ || !next_.key().starts_with(name[0]) || next_.key() != name) return nullptr;
    found_ = next_;
    ++next_;
    return &found_;
  }
  for (found_ = next_; found_ != end_; ++found_) {
    if (found_.key() == name) return &found_;
  }
  return nullptr;
}

}  // namespace allclear
