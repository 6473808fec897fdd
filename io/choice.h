// Enums that flags and files name with words. An overload of choices() gives a type its words.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/errors.h"

namespace ringlet {

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <class Value>
concept Choice = requires(Value value) { choices(value); };

// Empty for an optional that has no value.
std::string word_for(Choice auto value) {
  for (const auto& [word, meaning] : choices(value)) {
    if (meaning == value) return word;
  }
  return "";
}

void read_word(const std::string& given, Choice auto& value) {
  for (const auto& [word, meaning] : choices(value)) {
    if (word != given) continue;
    value = meaning;
    return;
  }
  throw bad_input("unknown choice \"{}\"", given);
}

}  // namespace ringlet
