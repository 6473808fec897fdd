// Charts, as SVG.
#pragma once

#include <string>
#include <vector>

namespace ringlet {

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;  // For the legend. It is also the CSS class that colours the series.
  std::vector<Point> points;
};

struct LineStyle {
  bool may_be_logarithmic = false;  // It then is, if the values span more than a decade.
  bool strip = false;               // Low, and across the whole page instead of half.
};

// Values against the step. Long series are thinned by averaging. Nothing, if there are no points.
std::string line_chart(const std::string& title, std::vector<Series> series, LineStyle style = {});

// Both axes have one range, so that the diagonal, which is drawn, is where x equals y.
std::string scatter_chart(const std::string& x_title, const std::string& y_title, std::vector<Point> points,
                          bool logarithmic);

}  // namespace ringlet
