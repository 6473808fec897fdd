#include "io/unicode.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>
#include <optional>

namespace ringlet {
namespace {

std::optional<std::string> mapped(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &result,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  if (length < 0) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(result), length);
}

}  // namespace

bool is_utf8(std::string_view text) { return mapped(text, 0).has_value(); }

std::string composed(std::string_view text) { return mapped(text, 0).value_or(std::string(text)); }

std::string folded(std::string_view text) {
  return mapped(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_IGNORE).value_or(std::string(text));
}

}  // namespace ringlet
