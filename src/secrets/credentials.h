#pragma once

#include <string>
#include <string_view>

// Recognises passwords and tokens. It errs towards withholding, but what a report may hold is decided by the
// list in withhold.h, and not by what this fails to recognise.
namespace allclear::secrets {

// By the words of its name, or by a token or a URL's password in its value.
bool looks_secret(std::string_view name, std::string_view value);

// The text, with each password and token in it replaced by a word that says so.
std::string without_credentials(std::string_view text);

}  // namespace allclear::secrets
