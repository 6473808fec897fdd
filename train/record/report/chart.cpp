#include "train/record/report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/record/report/html.h"

namespace ringlet {
namespace {

// Sizes are in the SVG's own units, which are about a pixel.
constexpr Point kHalfPage{430, 280};
constexpr Point kStrip{892, 180};
constexpr double kLeft = 68;
constexpr double kRightMargin = 28;
constexpr double kTop = 26;
constexpr double kBottomMargin = 42;

constexpr size_t kMostPoints = 300;    // Of a line.
constexpr size_t kMostMarked = 30;     // A longer line has no dots.
constexpr double kLogarithmicAt = 20;  // The ratio of the largest value to the smallest.

struct Range {
  double low = INFINITY;
  double high = -INFINITY;

  void include(double value) { *this = {std::min(low, value), std::max(high, value)}; }
};

// Multiples of 1, 2 or 5 times a power of ten, from below the range to above it.
std::vector<double> linear_ticks(Range range, double least_step) {
  constexpr double kMostIntervals = 6;
  constexpr double kFinest = 1e-3;  // Labels have four digits.
  const double span = std::max(range.high - range.low, kMostIntervals * kFinest * std::abs(range.high));
  const double wanted = std::max(span > 0 ? span / kMostIntervals : 1, least_step);
  const double power = std::pow(10, std::floor(std::log10(wanted)));
  const double step = power * (wanted <= power ? 1 : wanted <= 2 * power ? 2 : wanted <= 5 * power ? 5 : 10);

  std::vector<double> ticks;
  for (auto i = std::llround(std::floor(range.low / step)); ticks.size() < 2 || ticks.back() < range.high; ++i) {
    ticks.push_back(static_cast<double>(i) * step);
  }
  return ticks;
}

// Powers of ten, with the threes between them where there is room.
std::vector<double> logarithmic_ticks(Range range) {
  const Range exponents{std::log10(range.low), std::log10(range.high)};
  std::vector<double> ticks;
  for (const double exponent : linear_ticks(exponents, 1)) {
    ticks.push_back(std::pow(10, exponent));
    if (exponents.high - exponents.low < 3) ticks.push_back(3 * ticks.back());
  }
  while (ticks.size() > 2 && ticks[1] <= range.low) ticks.erase(ticks.begin());
  while (ticks.size() > 2 && ticks[ticks.size() - 2] >= range.high) ticks.pop_back();
  return ticks;
}

struct Axis {
  std::string title;
  std::vector<double> ticks;  // The first and the last are its ends.
  bool logarithmic = false;

  Axis(std::string name, Range range, bool log_scale, double least_step = 0)
      : title(std::move(name) + (log_scale ? " (log scale)" : "")),
        ticks(log_scale ? logarithmic_ticks(range) : linear_ticks(range, least_step)),
        logarithmic(log_scale) {}

  double fraction(double value) const {
    if (logarithmic) return std::log(value / ticks.front()) / std::log(ticks.back() / ticks.front());
    return (value - ticks.front()) / (ticks.back() - ticks.front());
  }
};

struct Plot {
  Axis across;
  Axis up;
  Point size;

  double right() const { return size.x - kRightMargin; }
  double bottom() const { return size.y - kBottomMargin; }
  double x(double value) const { return std::lerp(kLeft, right(), across.fraction(value)); }
  double y(double value) const { return std::lerp(bottom(), kTop, up.fraction(value)); }

  std::string dot(Point point) const {
    return fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", x(point.x), y(point.y));
  }

  std::string line(const std::vector<Point>& points) const {
    std::string corners;
    for (const Point point : points) corners += fmt::format("{:.1f},{:.1f} ", x(point.x), y(point.y));
    return fmt::format(R"(<polyline points="{}"/>)", corners);
  }

  std::string grid() const {
    std::string svg;
    for (const double tick : across.ticks) {
      svg += line({{tick, up.ticks.front()}, {tick, up.ticks.back()}});
      svg += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", x(tick), bottom() + 16, html::number(tick));
    }
    for (const double tick : up.ticks) {
      svg += line({{across.ticks.front(), tick}, {across.ticks.back(), tick}});
      svg += fmt::format(R"(<text class="up" x="{}" y="{:.1f}">{}</text>)", kLeft - 6, y(tick) + 4, html::number(tick));
    }
    svg +=
        fmt::format(R"(<text x="{}" y="{}">{}</text>)", (kLeft + right()) / 2, size.y - 6, html::escaped(across.title));
    svg += fmt::format(R"svg(<text transform="translate(11 {}) rotate(-90)">{}</text>)svg", (kTop + bottom()) / 2,
                       html::escaped(up.title));
    return "<g class=\"grid\">" + svg + "</g>\n";
  }

  std::string around(const std::string& marks) const {
    return fmt::format("<svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{} against {}\">\n{}{}</svg>", size.x,
                       size.y, html::escaped(up.title), html::escaped(across.title), grid(), marks);
  }
};

// Each point becomes the mean of a run of neighbours.
std::vector<Point> thinned(const std::vector<Point>& points) {
  std::vector<Point> means(std::min(kMostPoints, points.size()));
  for (size_t i = 0; i < means.size(); ++i) {
    const size_t first = i * points.size() / means.size();
    const size_t end = (i + 1) * points.size() / means.size();
    for (size_t j = first; j < end; ++j) {
      means[i].x += points[j].x / static_cast<double>(end - first);
      means[i].y += points[j].y / static_cast<double>(end - first);
    }
  }
  return means;
}

bool is_undrawable(Point point) { return !std::isfinite(point.x) || !std::isfinite(point.y); }

}  // namespace

std::string line_chart(const std::string& title, std::vector<Series> series, LineStyle style) {
  Range steps{.low = 0};
  Range values;
  for (Series& one : series) {
    std::erase_if(one.points, is_undrawable);
    one.points = thinned(one.points);
    for (const Point point : one.points) {
      steps.include(point.x);
      values.include(point.y);
    }
  }
  std::erase_if(series, [](const Series& one) { return one.points.empty(); });
  if (series.empty()) return "";

  const bool logarithmic = style.may_be_logarithmic && values.low > 0 && values.high > kLogarithmicAt * values.low;
  const Plot plot{{"step", steps, false, 1}, {title, values, logarithmic}, style.strip ? kStrip : kHalfPage};
  constexpr double kLegendSpacing = 90;
  double legend = kLeft;
  std::string marks;
  for (const auto& [name, points] : series) {
    marks += fmt::format("<g class=\"series {}\">{}", name, plot.line(points));
    if (points.size() <= kMostMarked) {
      for (const Point point : points) marks += plot.dot(point);
    }
    if (series.size() > 1) marks += fmt::format(R"(<text x="{}" y="14">&#9679; {}</text>)", legend, name);
    marks += "</g>\n";
    legend += kLegendSpacing;
  }
  return plot.around(marks);
}

std::string scatter_chart(const std::string& x_title, const std::string& y_title, std::vector<Point> points,
                          bool logarithmic) {
  std::erase_if(points,
                [&](Point point) { return is_undrawable(point) || (logarithmic && std::min(point.x, point.y) <= 0); });
  if (points.empty()) return "";
  Range range;
  for (const Point point : points) {
    range.include(point.x);
    range.include(point.y);
  }

  const Point square{kHalfPage.x, kTop + (kHalfPage.x - kLeft - kRightMargin) + kBottomMargin};
  const Plot plot{{x_title, range, logarithmic}, {y_title, range, logarithmic}, square};
  std::string dots;
  for (const Point point : points) dots += plot.dot(point);
  const std::vector<double>& ticks = plot.across.ticks;
  return plot.around(fmt::format("<g class=\"dots\">{}</g>\n<g class=\"diagonal\">{}</g>\n", dots,
                                 plot.line({{ticks.front(), ticks.front()}, {ticks.back(), ticks.back()}})));
}

}  // namespace ringlet
