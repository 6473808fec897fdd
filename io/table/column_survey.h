#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace ringlet {

// What one column of the training files holds, from all of its cells.
class ColumnSurvey {
 public:
  explicit ColumnSurvey(std::string name);
  void add(std::string_view cell);

  bool holds_text() const;
  bool identifies_rows() const;
  bool counts_rows() const;  // Each number is one more than the last.

  // Whether its name could be one more of its cells, and whether it cannot.
  bool name_is_like_data() const;
  bool name_is_unlike_data() const;

 private:
  // Counts different cells by their hashes. Past a column's limit of levels, each costs just 8 bytes.
  class Different {
   public:
    void add(std::string_view cell);
    int64_t count() const;

   private:
    std::unordered_set<size_t> first_;
    std::vector<size_t> later_;
  };

  void add_number(std::string_view cell, double number);

  std::string name_;
  bool named_as_id_;
  bool has_own_name_ = false;
  int64_t numbers_ = 0;
  int64_t texts_ = 0;
  Different different_texts_;
  Different different_numbers_;  // Only where they matter: in an id, and among texts.
  bool whole_ = true;
  bool counts_up_ = true;
  double last_ = 0;
};

}  // namespace ringlet
