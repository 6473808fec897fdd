// The report's sections that look into the predictions and the weights, as HTML. Each may be empty.
#pragma once

#include <string>

#include "train/record/report/report.h"

namespace ringlet {

std::string confusion_section(const Report& report);
std::string example_sections(const Report& report);  // Some predictions, and the most confident mistakes.
std::string regression_section(const Report& report);
std::string first_layer_section(const Report& report);

}  // namespace ringlet
