// Winograd's method F(m, r) gets m outputs of an r-tap filter g from n = m + r - 1 inputs d with n products, not m r:
//
//   y = A' ((G g) * (B d))        where ' transposes and * multiplies element by element.
//
// It is the transpose of multiplying two polynomials by way of their values at n points: A and G evaluate polynomials
// of m and r coefficients, and B' interpolates. The compiler works the three matrices out from the points.
#pragma once

#include <array>

namespace ringlet::cpu::winograd {

constexpr int kMaxSide = 8;

// The points are, in this order: a and -a for each a in `pairs`, then 0, then infinity if n is even.
struct Method {
  int tile = 0;    // m
  int window = 0;  // r
  std::array<double, (kMaxSide - 1) / 2> pairs{};

  constexpr int side() const { return tile + window - 1; }
  constexpr int points() const { return side() * side(); }  // Of a square tile.
  constexpr int paired() const { return (side() - 1) / 2 * 2; }
  constexpr double point(int i) const { return i >= paired() ? 0 : i % 2 == 0 ? pairs[i / 2] : -pairs[i / 2]; }
};

// Rounding errors grow by sum over the points p of A[p][i]^2 |G[p]|^2 |B[p]|^2 / r in output i of a square tile. These
// eighths, which keep A and B exact in fp32, bring its mean near the least: 2, 5, 11 and 19. The textbook's 1 and 2
// would give F(4, 3) a mean of 11, and 31 in one corner.
inline constexpr Method kF2x3{2, 3, {1}};
inline constexpr Method kF4x3{4, 3, {0.625, 1.5}};
inline constexpr Method kF5x3{5, 3, {0.625, 1.125, 2.625}};
inline constexpr Method kF4x5{4, 5, {0.5, 1, 2}};

// A row for each point. The rows of a and -a differ only in the signs of their odd columns.
struct Matrix {
  int rows = 0;
  int paired = 0;
  int cols = 0;
  std::array<std::array<double, kMaxSide>, kMaxSide> at{};
};

// A: the powers of each point. The value at infinity is the highest coefficient.
constexpr Matrix powers(const Method& method, int cols) {
  Matrix matrix{method.side(), method.paired(), cols};
  for (int p = 0; p <= matrix.paired; ++p) {
    matrix.at[p][0] = 1;
    for (int j = 1; j < cols; ++j) matrix.at[p][j] = matrix.at[p][j - 1] * method.point(p);
  }
  if (matrix.rows % 2 == 0) matrix.at[matrix.rows - 1][cols - 1] = 1;
  return matrix;
}

// B: for each point, the coefficients of the product of (x - q) over the other finite points q.
constexpr Matrix lagrange_numerators(const Method& method) {
  Matrix matrix{method.side(), method.paired(), method.side()};
  for (int p = 0; p < matrix.rows; ++p) {
    auto& product = matrix.at[p];
    product[0] = 1;
    for (int q = 0; q <= matrix.paired; ++q) {
      if (q == p) continue;
      for (int j = matrix.cols - 1; j >= 0; --j) {
        product[j] = (j > 0 ? product[j - 1] : 0) - method.point(q) * product[j];
      }
    }
  }
  return matrix;
}

// G: the powers, over Lagrange's denominators. They belong to B, but filters are transformed far less often than tiles.
constexpr Matrix scaled_powers(const Method& method) {
  const Matrix numerators = lagrange_numerators(method);
  Matrix matrix = powers(method, method.window);
  for (int p = 0; p <= matrix.paired; ++p) {
    double denominator = 0;
    for (int j = numerators.cols - 1; j >= 0; --j) denominator = denominator * method.point(p) + numerators.at[p][j];
    for (double& element : matrix.at[p]) element /= denominator;
  }
  return matrix;
}

template <const Method& kMethod>
struct Matrices {
  static constexpr Matrix kA = powers(kMethod, kMethod.tile);
  static constexpr Matrix kB = lagrange_numerators(kMethod);
  static constexpr Matrix kG = scaled_powers(kMethod);
};

}  // namespace ringlet::cpu::winograd
