// Cuts PTX text into words, quoted strings and single punctuation marks.
#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

#include "tools/gpusim/failure.h"

namespace gpusim {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  bool done() const { return token_.empty(); }
  std::string_view peek() const { return token_; }
  bool at_number() const { return !done() && std::isdigit(token_[0]) != 0; }

  std::string_view next() {
    if (done()) throw Unsupported("PTX that ends early");
    const std::string_view token = token_;
    advance();
    return token;
  }

  bool take(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) throw Unsupported("'{}' in place of '{}' before '{}'", token_, token, rest_.substr(0, 60));
  }

  void skip_past(std::string_view token) {
    while (next() != token) continue;
  }

  // Skips "{ ... }" and returns its text, braces included.
  std::string_view skip_braces() {
    const char* begin = token_.data();
    expect("{");
    std::string_view token;
    for (int depth = 1; depth > 0;) {
      token = next();
      if (token == "{") ++depth;
      if (token == "}") --depth;
    }
    return {begin, token.data() + 1};
  }

 private:
  static bool in_word(char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '%' || c == '$'; }

  void drop_through(std::string_view end) {
    rest_.remove_prefix(std::min(rest_.find(end), rest_.size() - end.size()) + end.size());
  }

  void advance() {
    while (!rest_.empty()) {
      if (std::isspace(rest_[0]) != 0) {
        rest_.remove_prefix(1);
      } else if (rest_.starts_with("//")) {
        drop_through("\n");
      } else if (rest_.starts_with("/*")) {
        drop_through("*/");
      } else {
        break;
      }
    }
    size_t length = 0;
    while (length < rest_.size()) {
      if (in_word(rest_[length])) {
        length += 1;
      } else if (rest_.substr(length).starts_with("::")) {  // As in shared::cluster.
        length += 2;
      } else {
        break;
      }
    }
    if (rest_.starts_with('"')) length = rest_.find('"', 1) + 1;
    token_ = rest_.substr(0, std::max<size_t>(length, 1));
    rest_.remove_prefix(token_.size());
  }

  std::string_view rest_;
  std::string_view token_;
};

}  // namespace gpusim
