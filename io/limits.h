// Limits that several formats and the flags share. Input past them is refused before anything is allocated for it.
#pragma once

#include <cstdint>

namespace ringlet {

constexpr int64_t kMaxImageSide = 8192;  // Of raw pixels, and of a network's input.
constexpr int64_t kMaxImageChannels = 4;
constexpr int64_t kMaxHiddenWidth = 65536;

}  // namespace ringlet
