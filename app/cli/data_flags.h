// The flags for reading data that training shares with the commands that follow it.
#pragma once

#include <optional>
#include <string>

#include "app/cli/command_line.h"

namespace ringlet {

constexpr const char* kImageFeatureHelp =
    "The feature of a TFRecord, or the NumPy array, that holds the images. Default: any of the usual names";
constexpr const char* kLabelFeatureHelp =
    "The feature, array or column that holds the images' labels. Default: any of the usual names";

inline void add_pixel_flags(CommandLine& line, std::optional<std::string>& background,
                            std::optional<double>& pixel_max) {
  line.choice("--background", {"white", "black", "none"}, background,
              "What shows through a transparent image; none drops the alpha channel. Default: a trained model's, else "
              "white");
  line.option("--pixel-max X", pixel_max,
              "The value of white in all but 8-bit pixels, such as 4095 for 12 bits. Default: a trained model's, else "
              "1, 255 or 65535, as the values show")
      ->check(within(FLT_MIN, FLT_MAX, "a number above 0"));
}

inline void add_decimal_flag(CommandLine& line, std::string& decimal) {
  line.choice("--decimal", {"point", "comma"}, decimal,
              "The decimal mark of a table; the other may then mark thousands. Default: as its numbers show");
}

}  // namespace ringlet
