#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace allclear {

// Writes JSON as ASCII text, value by value. For a large cluster, building a tree first would take gigabytes.
class JsonText {
 public:
  JsonText() = default;
  // It continues an object or a list that the text has left open.
  explicit JsonText(std::string start) : text_(std::move(start)) {}

  void open(char bracket);
  void close(char bracket);
  // The next key or item starts a line.
  void new_line(size_t indent = 0);
  // So does the bracket.
  void close_on_new_line(char bracket, size_t indent);

  void key(std::string_view name);
  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(bool truth);
  void value(int64_t number);
  void value(std::integral auto number) { value(static_cast<int64_t>(number)); }
  void value(double number);
  void value(std::nullptr_t);
  // A value that is JSON already.
  void encoded(std::string_view json);

  void member(std::string_view name, const auto& content) {
    key(name);
    value(content);
  }

  void list(std::string_view name, const auto& items, const auto& write_item) {
    key(name);
    open('[');
    for (const auto& item : items) write_item(item);
    close(']');
  }

  // `write_members` is called inside an object for each item.
  void objects(std::string_view name, const auto& items, const auto& write_members) {
    list(name, items, [&](const auto& item) {
      open('{');
      write_members(item);
      close('}');
    });
  }

  int depth() const { return depth_; }
  std::string take() { return std::move(text_); }

 private:
  void separate();

  std::string text_;
  int depth_ = 0;
};

}  // namespace allclear
