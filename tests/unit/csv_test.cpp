// The CSV reader, and pixel CSV files.
#include <iomanip>

#include "io/formats/format.h"
#include "io/table/csv_reader.h"
#include "tests/unit/csv_files.h"
#include "tests/unit/rapid.h"

namespace ringlet {
namespace {

using testing::ElementsAre;
using Rows = std::vector<std::vector<std::string>>;

struct Csv : CsvFiles {
  Rows read(const std::string& text, std::vector<int64_t>* lines = nullptr) const {
    CsvReader reader(write("t.csv", text));
    Rows rows;
    do {
      rows.emplace_back(reader.cells().begin(), reader.cells().end());
      if (lines != nullptr) lines->push_back(reader.line());
    } while (reader.next());
    return rows;
  }

  void expect_refused(const std::string& text, const std::string& words) const {
    EXPECT_THAT([&] { read(text); }, fails_with(words));
  }
};

std::string any_of(const std::vector<std::string>& texts) { return texts[any_below(texts.size())]; }

// A header, and rows that begin with a number and go on with awkward text.
Rows any_table() {
  Rows rows(2 + any_below(6));
  const int columns = 2 + any_below(5);
  for (int column = 0; column < columns; ++column) {
    rows[0].push_back(fmt::format("name {}", column));
    for (size_t row = 1; row < rows.size(); ++row) {
      const std::string inside = any_of({"", ",", ";", "\t", "|", "\"", "\n", " ", "é"});
      rows[row].push_back(column == 0 ? std::to_string(any_below(100))
                                      : any_of({"", "1.5", "2,5", fmt::format("a{}b", inside)}));
    }
  }
  return rows;
}

std::string in_csv_quotes(const std::string& cell) {
  return (std::ostringstream() << std::quoted(cell, '"', '"')).str();
}

std::string in_any_dialect(const Rows& rows, std::vector<int64_t>& lines) {
  const std::string separator = any_of({",", ";", "\t", "|"});
  const std::string line_end = any_of({"\n", "\r\n", "\r"});
  const std::string margin = any_of({"", " "});
  const std::string row_end = any_of({"", separator}) + line_end;
  const bool quote_all = any_below(2) == 1;
  const std::string bare_separators(rows[0].size() - 1, separator[0]);

  std::string text = any_of({"", "\xEF\xBB\xBF"});
  int64_t line = 1;
  const auto maybe_add_line = [&](const std::vector<std::string>& choices) {
    if (any_below(3) != 1) return;
    text += any_of(choices) + line_end;
    ++line;
  };
  maybe_add_line({"Survey 2024", "Survey" + bare_separators, "Survey of \"things\""});
  for (const auto& row : rows) {
    maybe_add_line({"", "  ", bare_separators});
    lines.push_back(line++);
    for (const std::string& cell : row) {
      const bool quote = quote_all || cell.find_first_of(separator + "\"\n") != std::string::npos;
      text += fmt::format("{0}{1}{0}{2}", margin, quote ? in_csv_quotes(cell) : cell,
                          &cell == &row.back() ? row_end : separator);
      line += std::ranges::count(cell, '\n');
    }
  }
  if (any_below(2) == 1) text.resize(text.size() - line_end.size());
  return text;
}

TEST(CsvParser, AnyCellsComeBackWithTheirLinesWhereverTheTextIsCutIntoPieces) {
  check_property([] {
    Rows written(1 + any_below(4));
    std::vector<int64_t> lines{1};
    std::string text;
    for (std::vector<std::string>& row : written) {
      lines.push_back(lines.back() + 1);
      for (int cells = 1 + any_below(4); cells > 0; --cells) {
        const std::string inside = any_of({"", " ", ",", "\"", "\"\"", "\n", "\r", "\r\n"});
        const std::string& cell = row.emplace_back(fmt::format("a{}b", inside));
        const bool breaks_line = inside.find_first_of("\r\n") != std::string::npos;
        text += breaks_line || inside == "," ? in_csv_quotes(cell) : any_of({cell, in_csv_quotes(cell)});
        text += cells > 1 ? any_of({",", " , "}) : any_of({"\n", "\r", "\r\n"});
        lines.back() += breaks_line ? 1 : 0;
      }
    }
    RC_LOG() << text;

    std::string piece;
    CsvParser parser("t.csv", ',', [&]() -> std::string_view {
      piece = text.substr(0, 1 + any_below(6));
      text.erase(0, piece.size());
      return piece;
    });
    for (size_t row = 0; row < written.size(); ++row) {
      RC_ASSERT(parser.next());
      RC_ASSERT(std::ranges::equal(parser.cells(), written[row]));
      RC_ASSERT(parser.line() == lines[row]);
    }
    RC_ASSERT(!parser.next());
  });
}

TEST_F(Csv, AnyTableInAnyDialectReadsBackWithItsLineNumbers) {
  check_property([&] {
    const Rows table = any_table();
    std::vector<int64_t> written_lines;
    std::vector<int64_t> read_lines;
    const std::string text = in_any_dialect(table, written_lines);
    RC_LOG() << text;
    RC_ASSERT(read(text, &read_lines) == table);
    RC_ASSERT(read_lines == written_lines);
  });
}

TEST_F(Csv, AShortRowAnywhereBelowTheHeaderIsReportedWithItsLine) {
  check_property([&] {
    Rows table = any_table();
    table.push_back(table.back());
    const int row = 1 + any_below(table.size() - 1);
    table[row].resize(std::max<size_t>(table[0].size() - 2, 1));
    RC_PRE(table[0].size() > 2);
    std::vector<int64_t> lines;
    const std::string text = in_any_dialect(table, lines);
    RC_LOG() << text;
    RC_ASSERT(testing::Matches(fails_with(fmt::format("t.csv:{}: expected", lines[row])))([&] { read(text); }));
  });
}

TEST_F(Csv, RowsAndLineEndsMayStraddleTheBlocksOfAFile) {
  std::string text = "a,b\r\n";
  for (int row = 0; row < 70'000; ++row) text += "1,2\r\n";
  std::vector<int64_t> lines;
  EXPECT_EQ(read(text, &lines).size(), 70'001);
  EXPECT_EQ(lines.back(), 70'001);
}

TEST_F(Csv, WhatStandsAboveTheHeaderIsPassedOver) {
  const Rows table{{"a", "b", "c"}, {"1", "2", "3"}};
  EXPECT_EQ(read("sep=;\na;b;c\n1;2;3"), table);
  EXPECT_EQ(read("Exported:,today\nBy:,me\n\na,b,c\n1,2,3\n"), table);
  EXPECT_EQ(read("Trips, March\na,b,c\n1,2,3\n"), table);
}

TEST_F(Csv, AHeaderOrFirstRowOfTheWrongWidthIsNotTakenForATitle) {
  expect_refused("a,b,c\n1,2,3,4\n5,6,7,8\n", "t.csv:2: expected 3 columns, found 4");
  expect_refused("1,2\n1,2,3,4,5\n5,6,7,8,9\n", "t.csv:2: expected 2 columns, found 5");
}

TEST_F(Csv, AQuoteInABareCellIsTextButBrokenQuotingIsRefused) {
  EXPECT_EQ(read("a,b\n5'11\",2\n")[1][0], "5'11\"");
  expect_refused("a,b\n1,\"x\n2,y\n", "t.csv:2: the quote that opens column 2 is never closed");
  expect_refused("a,b\n\"x\" y,1\n\"z\",2\n", "t.csv:2: column 1 goes on after its closing quote");
}

TEST_F(Csv, InputPastALimitIsRefused) {
  expect_refused("a,b\n1," + std::string(kMaxCsvCellBytes + 1, 'x'), "t.csv:2: a cell is over the limit of 128 KiB");
  expect_refused("a,b\n1,\"" + std::string(kMaxCsvCellBytes + 1, '\n'), "128 KiB; is a closing quote missing?");
  expect_refused("a,b\n" + std::string(kMaxCsvColumns + 1, ','),
                 "t.csv:2: the row is over the limit of 200000 columns");
  expect_refused("a,b\n" + std::string(kMaxCsvRowBytes + 1, ' '), "t.csv:2: the row is over the limit of 8 MiB");
}

TEST_F(Csv, OtherKindsOfFileAreNamed) {
  expect_refused("", "it is empty");
  expect_refused(",,\n\n", "has no rows");
  expect_refused("\xFF\xFEx", "UTF-16");
  expect_refused("PK\3\4", "Excel workbook");
  expect_refused("<!DOCTYPE html>", "web page");
  expect_refused("\x1F\x8B\x08", "cut short");
  EXPECT_EQ(read("<DATE>,<OPEN>\n1,2")[0][0], "<DATE>");
}

struct PixelCsv : CsvFiles {
  Data load(const std::string& train, const std::string& test = "", const DataOptions& options = {}) const {
    Listing listing{.path = folder, .root = folder, .files = {write("t.csv", train)}, .named = true};
    if (!test.empty()) listing.files.push_back(write("test.csv", test));
    Labels labels;
    return kCsvFormat.load_images(listing, options, labels);
  }

  static std::vector<uint8_t> image(const Data& data, const Split& split, int64_t row) {
    std::vector<uint8_t> pixels(data.sample_bytes());
    split.dataset->read(row, pixels);
    return pixels;
  }
};

TEST_F(PixelCsv, EverySpellingOfTheHeaderGivesTheSameImages) {
  for (const char* text : {
           "label,pixel0,pixel1,pixel2,pixel3\n7,0,20,255,0\n1,0,2,3,0\n",
           "Label;1x1;1x2;2x1;2x2\n7;0;20,0;255;0\n1;0;2;3;0\n",
           "id,px0,px1,px2,px3,class\n900,0,20,255,0,7.0\n901,0,2,3,0,1\n",
           "p1,p2,p3,p4,glyph\n0,2e1,255,0,7\n0,2,3,0,1\n",
           ",0,1,2,3,label\n0,0,20,255,0,7\n1,0,2,3,0,1\n",
           "p10,p9,p8,p7,label\n0,255,20,0,7\n0,3,2,0,1\n",
           "0,1,2,3,4\n7,0,20,255,0\n1,0,2,3,0\n",
           "7,0,20,255,0\n1,0,2,3,0\n",
           "0,20,255,0,7\n0,2,3,0,1\n",
       }) {
    SCOPED_TRACE(text);
    const Data data = load(text);
    ASSERT_EQ(data.train.size(), 2);
    EXPECT_THAT(image(data, data.train, 0), ElementsAre(0, 20, 255, 0));
    EXPECT_EQ(data.train.dataset->label(0), 7);
    EXPECT_EQ(data.train.dataset->label(1), 1);
  }
}

TEST_F(PixelCsv, TheShapeComesFromTheCountOrTheNamesOfTheColumns) {
  const Data wide = load("label,1x1,1x2,1x3,2x1,2x2,2x3\n0,1,2,3,4,5,6\n");
  EXPECT_EQ(std::tie(wide.height, wide.width, wide.channels), std::tuple(2, 3, 1));
  const Data colour = load("5,1,2,3,4,5,6,7,8,9,10,11,200\n");
  EXPECT_EQ(std::tie(colour.height, colour.width, colour.channels), std::tuple(2, 2, 3));
  const Data planes = load("label,r0,r1,r2,r3,g0,g1,g2,g3,b0,b1,b2,b3\n0,1,4,7,10,2,5,8,11,3,6,9,200\n");
  EXPECT_EQ(image(planes, planes.train, 0), image(colour, colour.train, 0));
}

TEST_F(PixelCsv, ALabelThatCouldBeAtEitherEndMustBeNamed) {
  const std::string text = "7,0,20,255,3\n1,0,2,3,4\n";
  EXPECT_THAT([&] { load(text); }, fails_with("give --label-feature 1 or 5"));
  EXPECT_EQ(load(text, "", {.label_feature = "1"}).train.dataset->label(0), 7);
  EXPECT_EQ(load(text, "", {.label_feature = "5"}).train.dataset->label(0), 3);
}

TEST_F(PixelCsv, RowsWithoutLabelsAreOnlyForPrediction) {
  const std::string unlabelled = "p0,p1,p2,p3\n4,3,2,1\n";
  const Data data = load("label,p0,p1,p2,p3\n1,1,2,3,4\n", unlabelled);
  EXPECT_TRUE(data.test.empty());
  EXPECT_THAT(image(data, data.unlabelled, 0), ElementsAre(4, 3, 2, 1));
  EXPECT_THAT([&] { load(unlabelled); }, fails_with("ringlet predict"));

  const Data all = load("label,p0,p1,p2,p3\n?,1,2,3,4\n", unlabelled, {.purpose = Purpose::prediction});
  EXPECT_EQ(all.unlabelled.dataset->label(0), kNoLabel);
  EXPECT_THAT(all.unlabelled.dataset->where(1), testing::EndsWith("test.csv:2"));
}

TEST_F(PixelCsv, ErrorsNameTheLineAndTheColumn) {
  const std::string start = "label,p0,p1,p2,p3\n1,1,2,3,4\n";
  EXPECT_THAT([&] { load(start + "1,1,256,3,4"); }, fails_with("t.csv:3: column \"p1\": the pixels run from 0 to 256"));
  EXPECT_THAT([&] { load(start + "1,1,0.5,3,4"); }, fails_with("would be dim"));
  EXPECT_THAT([&] { load(start + "1,1,-2,3,4"); }, fails_with("t.csv:3: column \"p1\": a pixel must be"));
  EXPECT_THAT([&] { load(start + "-1,1,2,3,4"); }, fails_with("t.csv:3: column \"label\": a label must be"));
  EXPECT_THAT([&] { load("1,1,x,3,0\n1,1,2,3,0\n"); }, fails_with("t.csv:1: column 3"));
  EXPECT_THAT([&] { load(start, "1,2,3,4,5,6,7,8,7\n"); }, fails_with("its images are 3x3x1"));
  EXPECT_THAT([&] { load("label,p0,p1,p2,p3\n"); }, fails_with("no rows below the header"));
  EXPECT_THAT([&] { load("age,size,town,price\n1,2,a,4\n"); }, fails_with("--model linear or mlp with --target"));
}

}  // namespace
}  // namespace ringlet
