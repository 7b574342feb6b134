#include "base/json_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <nlohmann/json.hpp>

namespace allclear {

// A comma is due only after a whole value.
void JsonText::separate() {
  if (text_.empty()) return;
  const char last = text_.back();
  if (last != '[' && last != '{' && last != ':' && last != '\n' && last != ' ') text_ += ',';
}

void JsonText::open(char bracket) {
  separate();
  text_ += bracket;
  ++depth_;
}

void JsonText::close(char bracket) {
  text_ += bracket;
  --depth_;
}

void JsonText::new_line(size_t indent) {
  separate();
  text_.append(1, '\n').append(indent, ' ');
}

void JsonText::close_on_new_line(char bracket, size_t indent) {
  text_.append(1, '\n').append(indent, ' ');
  close(bracket);
}

void JsonText::key(std::string_view name) {
  value(name);
  text_ += ':';
}

void JsonText::value(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::all_of(text.begin(), text.end(), is_plain))
    return encoded(nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  separate();
  text_ += '"';
  text_ += text;
  text_ += '"';
}

void JsonText::value(bool truth) { encoded(truth ? "true" : "false"); }

void JsonText::value(int64_t number) {
  std::array<char, 24> digits{};
  encoded({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

void JsonText::value(double number) { encoded(nlohmann::json(number).dump()); }
void JsonText::value(std::nullptr_t) { encoded("null"); }

void JsonText::encoded(std::string_view json) {
  separate();
  text_ += json;
}

}  // namespace allclear
