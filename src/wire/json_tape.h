#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace allclear {

// Parsed JSON as one flat list of values. A tree of maps would take ten times the text's size, and most of
// the time of a large check.
class JsonTape {
 public:
  enum class Kind : uint8_t { null, boolean, integer, huge_integer, real, text, list, object };

  struct Node {
    const char* key = nullptr;
    union {
      int64_t number = 0;
      const char* text;
    };
    uint32_t key_size = 0;
    uint32_t text_size = 0;
    uint32_t span = 1;  // itself and its descendants
    Kind kind = Kind::null;
  };

  class Value {
   public:
    explicit Value(const Node* node) : node_(node) {}

    Kind kind() const { return node_->kind; }
    int64_t number() const { return kind() == Kind::text ? 0 : node_->number; }
    std::string_view text() const { return {kind() == Kind::text ? node_->text : "", node_->text_size}; }
    // Its key in the enclosing object.
    std::string_view key() const { return {node_->key, node_->key_size}; }

    // A list or an object is a range of values, and a value is its own iterator.
    Value begin() const { return Value(node_ + 1); }
    Value end() const { return Value(node_ + node_->span); }
    const Value& operator*() const { return *this; }
    void operator++() { node_ += node_->span; }
    auto operator<=>(const Value& other) const = default;

    size_t size() const;

    // `end()` if it has no such member.
    Value find(std::string_view name) const;
    // "hosts[3].name", for a value inside this one.
    std::string path_to(Value inner) const;

   private:
    const Node* node_;
  };

  static Result<JsonTape> parse(std::string_view text);

  JsonTape(JsonTape&&) = default;

  Value root() const { return Value(nodes_.data()); }

 private:
  JsonTape() = default;

  std::vector<Node> nodes_;
  std::vector<char> text_;  // the parser decodes each string in place, and the nodes point there
};

// Finds an object's members by name. Asked in the order in which they are stored, each costs one comparison.
// If any is then left over, a second pass searches the rest.
class JsonMembers {
 public:
  explicit JsonMembers(JsonTape::Value object) : next_(object.begin()), end_(object.end()), found_(end_) {}

  bool begin_pass();
  // Null if this pass does not find it.
  const JsonTape::Value* take(const char* name);

 private:
  JsonTape::Value next_;
  JsonTape::Value end_;
  JsonTape::Value found_;
  int pass_ = 0;
};

}  // namespace allclear
