// This process's share of the report.
#pragma once

#include <string>

#include "tools/gpusim/machine/kernel.h"
#include "tools/gpusim/totals.h"

namespace gpusim {

std::string count_records(std::string_view symbol, const Kernel& kernel);
void add_counts(const Kernel& kernel, Totals& totals);
void append_counts(const char* file, std::string_view records);

}  // namespace gpusim
