// Tables: what is fitted, what the network gets, and what is refused.
#include "io/table/table_set.h"
#include "tests/unit/csv_files.h"

namespace ringlet {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string kHouses = "size,town,price\n1,Ayr,10\n3,Bath,30\n,NA,10\nn/a,Ayr,30\n";

struct Table : CsvFiles {
  DataOptions options{.val_split = 0, .table = true, .target = "price"};

  Data load(const std::string& train, const std::string& test = "") const {
    return load_table(csv_files(files(train, test)), folder, options);
  }

  void expect_refused(const std::string& text, const std::string& words) const {
    EXPECT_THAT([&] { load(text); }, fails_with(words));
  }

  static std::vector<float> features(const Data& data, const Split& split) {
    const int64_t width = data.sample_bytes() / size_of(DType::f32);
    std::vector<float> all(split.size() * width, NAN);
    for (int64_t i = 0; i < split.size(); ++i)
      split.dataset->read(split.rows[i], std::span(reinterpret_cast<uint8_t*>(&all[i * width]), data.sample_bytes()));
    return all;
  }

  static std::vector<float> encode(const TableEncoding& encoding, const std::string& text) {
    std::vector<float> all;
    encode_csv(encoding, text,
               [&](const EncodedRow& row) { std::ranges::copy(row.features, std::back_inserter(all)); });
    return all;
  }

  static TableEncoding encoding_of(const Data& data) { return data.table.value_or(TableEncoding{}); }
};

TEST_F(Table, NumbersAreStandardisedTextIsOneHotAndEmptyCellsAreZero) {
  const Data data = load(kHouses);
  EXPECT_EQ(features(data, data.train), (std::vector<float>{-1, 1, 0, 1, 0, 1, 0, 0, 0, 0, 1, 0}));
  EXPECT_EQ(data.classes, 0);
  EXPECT_EQ(data.train.dataset->label(0), kNoLabel);
  EXPECT_EQ(data.train.dataset->target(0), -1);
  EXPECT_EQ(encoding_of(data).value_of(1), 30);
}

TEST_F(Table, WhatASpreadsheetAddsForTheEyeIsRefusedAndNeverMisread) {
  expect_refused("size;price\n66;990\n68;1.020\n", "\"1.020\" could be a fraction or thousands");
  expect_refused("size,price\n1,\"1,200.00\"\n2,\"1,300.00\"\n", "\"1,200.00\" is not a number");
  for (const char* price : {"2 258", "2\u00A0258,50 €", "1,234,567", "1.234.567", "12'000"})
    expect_refused(fmt::format("size;price\n1;{}\n", price), fmt::format("\"{}\" is not a number", price));
  expect_refused("size,price\n45%,1\n46%,2\n", "\"45%\" is not a number");
  options.ignore = {"name"};
  expect_refused("name,size,price\na,1,2\nb,3,4\nTotal,4,6\n", "t.csv:4: the last row holds totals");
}

TEST_F(Table, PostcodesDatesAndAddressesAreText) {
  for (const char* place : {"114 55", "1.2.2024", "10.100.200.5"})
    EXPECT_TRUE(encoding_of(load(fmt::format("place,price\n{},1\n", place))).columns[0].is_text()) << place;
}

TEST_F(Table, ALogTargetComesBackInItsOwnUnits) {
  options.log_target = true;
  const Data data = load(kHouses);
  EXPECT_NEAR(encoding_of(data).target.mean, std::log(300.0) / 2, 1e-12);
  EXPECT_NEAR(encoding_of(data).value_of(data.train.dataset->target(1)), 30, 1e-5);
  expect_refused(kHouses + "1,Ayr,0\n", "t.csv:6: column \"price\": 0 has no logarithm");
}

TEST_F(Table, HeldOutRowsHaveNoSayInTheEncoding) {
  options.val_split = 1;
  const Data data = load("size,town,price\n1,a,1\n10,b,10\n100,c,100\n");
  const double others = (111 - std::pow(10, data.validation.rows.at(0))) / 2;
  EXPECT_DOUBLE_EQ(encoding_of(data).columns[0].mean, others);
  EXPECT_DOUBLE_EQ(encoding_of(data).target.mean, others);
  EXPECT_THAT(features(data, data.validation), ElementsAre(testing::_, 0, 0));
}

TEST_F(Table, OtherFilesAreMatchedByNameInAnyOrderAndLetterCase) {
  const Data data = load(kHouses, "Price;extra;TOWN;Size\n20;x;bath;2,5\n20;y;Cork;2\n");
  EXPECT_THAT(features(data, data.test), ElementsAre(0.5, 0, 1, 0, 0, 0));
  EXPECT_THAT([&] { load(kHouses, "size,price\n1,2\n"); }, fails_with("test.csv:1: no column \"town\""));
}

TEST_F(Table, AModelsEncodingIsUsedAsItIsAndPredictionNeedsNoTarget) {
  const ModelDescription model{.table = load(kHouses).table};
  options = {.purpose = Purpose::prediction, .model = &model};
  const Data data = load("town,size\nBath,5\n");
  EXPECT_THAT(features(data, data.unlabelled), ElementsAre(3, 0, 1));
  options.purpose = Purpose::evaluation;
  expect_refused("town,size\nBath,5\n", "no column \"price\" to score against");
}

TEST_F(Table, ATestFileWithoutTheTargetIsSetAside) {
  options.val_split.reset();
  const Data data = load(kHouses, "size,town\n1,Ayr\n");
  EXPECT_EQ(data.unlabelled.size(), 1);
  EXPECT_EQ(data.validation.size(), 1);
}

TEST_F(Table, ATextTargetGivesSortedClassesThatOtherSplitsMustShare) {
  options.target = "town";
  const std::string towns = "size,town\n1,Bath\n2,Ayr\n";
  const Data data = load(towns, "size,town\n1,BATH\n");
  EXPECT_THAT(data.class_names, ElementsAre("Ayr", "Bath"));
  EXPECT_EQ(data.train.dataset->label(0), 1);
  EXPECT_EQ(data.test.dataset->label(0), 1);
  EXPECT_THAT([&] { load(towns, "size,town\n1,Ayr\n1,Cork\n"); },
              fails_with("test.csv:3: column \"town\": unknown class \"Cork\""));
  expect_refused("size,town\n1,Ayr\n2,Ayr\n", "only one class");
}

TEST_F(Table, WholeNumbersAreClassesOnlyWhenTheirCountIsGiven) {
  const std::string text = "size,price\n1,2.0\n2,0\n";
  EXPECT_THAT(load(text).notes, Contains(HasSubstr("--classes 3")));
  options.classes = 3;
  EXPECT_EQ(load(text).classes, 3);
  EXPECT_EQ(load(text).train.dataset->label(0), 2);
  expect_refused(text + "3,-1\n4,1\n", R"(--classes 3, but column "price" has 4: "-1", "0", "1", "2")");
}

TEST_F(Table, NumbersThatDoNotFitTheCountAreTheNamesOfTheClasses) {
  options.classes = 2;
  EXPECT_THAT(load("size,price\n1,+1\n2,-1\n").class_names, ElementsAre("-1", "1"));
  const Data data = load("size,price\n1,10\n2,2.0\n");
  EXPECT_THAT(data.class_names, ElementsAre("2", "10"));
  EXPECT_EQ(data.train.dataset->label(0), 1);
}

TEST_F(Table, AClassThatIsSpeltAsAMissingValueMustBeCounted) {
  const std::string text = "size,price\n1,EU\n2,NA\n3,AS\n";
  expect_refused(text, R"(t.csv:3: column "price": "NA" is read as a missing target)");
  options.classes = 3;
  EXPECT_THAT(load(text).class_names, ElementsAre("AS", "EU", "NA"));
}

TEST_F(Table, ClassesThatAreSpeltAlmostAlikeAreMatchedAcrossFilesAndRefusedWithinOne) {
  const std::string text = "size,price\n1,>50K\n2,<=50K\n3,z\u00E9ro\n4,ze\u0301ro\n";
  const Data data = load(text, "size,price\n1,>50K.\n");
  EXPECT_EQ(data.classes, 3);
  EXPECT_EQ(data.test.dataset->label(0), 1);
  EXPECT_THAT(data.notes, Contains(HasSubstr(R"(">50K." is read as the class ">50K")")));
  expect_refused(text + "5,>50K.\n", "if they are different classes, give --classes 4");
}

TEST_F(Table, AMissingHeaderIsRefusedAndARepeatedOneIsPassedOver) {
  const Data twice = load(kHouses + "\xEF\xBB\xBF" + kHouses);
  EXPECT_EQ(twice.train.size(), 8);
  expect_refused(kHouses + "town,size,price\n", "t.csv:6: a second header");
  options.target = "a";
  expect_refused("4.9,3,a\n5.4,2,a\n6.6,1,b\n", "t.csv:1: the first row looks like data");
  EXPECT_EQ(load("size,a\n5.4,a\n6.6,b\n").train.size(), 2);
  options.target = "1";
  EXPECT_EQ(load("0,1\n5.4,2\n0,1\n").train.size(), 2);
}

TEST_F(Table, AColumnIsJudgedByAllOfItsCells) {
  std::string text = "code,price\n";
  for (int row = 0; row < 25'000; ++row) text += row < 11'000 ? "7,1\n" : "x,2\n";
  EXPECT_THAT(encoding_of(load(text)).columns[0].levels, ElementsAre("7", "x"));
  text = "size,price\n";
  for (int row = 0; row < 90; ++row) text += row % 3 == 2 ? fmt::format("{},1\n", row) : "unknown,2\n";
  expect_refused(text, "\"unknown\" is not a number");
}

TEST_F(Table, AColumnThatWasMostlyEmptyInTrainingMayBeWhollySo) {
  const std::string test = "size,town,price\n,Ayr,1\n,Bath,1\n";
  EXPECT_THAT([&] { load(kHouses, test); }, fails_with("test.csv: column \"size\" is empty in every row"));
  EXPECT_EQ(load(kHouses + ",Ayr,1\n", test).test.size(), 2);
}

TEST_F(Table, AnIndexAndIgnoredColumnsAreLeftOutAndAConstantOneIsAlwaysZero) {
  options.ignore = {"Note"};
  const Data data = load(",year,note,size,price\n0,0.1,a,1,10\n1,0.1,b,3,20\n", "year,size,price\n99,3,1\n");
  EXPECT_THAT(features(data, data.test), ElementsAre(0, 1));
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("column 1 has no name"), HasSubstr("\"year\"")));
}

TEST_F(Table, IdentifiersAreLeftOutButMeasurementsAreNot) {
  std::string text = "RowNumber,name,paid,town,price\n";
  for (int row = 0; row < 5000; ++row)
    text += fmt::format("{0},n{0},{1},{2},{0}\n", row, row * 977, row == 0 ? "ayr" : "Ayr");
  const Data data = load(text);
  EXPECT_THAT(encoding_of(data).columns, ElementsAre(testing::Field(&TableEncoding::Column::name, "paid"), testing::_));
  EXPECT_THAT(data.notes, Contains(HasSubstr(R"("RowNumber", "name"; --keep)")));
  options.keep = {"name"};
  expect_refused(text, "t.csv:4098: column \"name\": over the limit of 4096 different texts");
}

TEST_F(Table, SpellingsOfOneLevelAreJoinedUnlessTheyAreShortCodesOrKept) {
  const std::string text = "town,grade,price\nAYR.,a,1\nAyr,A,2\nAyr,a,3\n";
  const Data data = load(text);
  EXPECT_THAT(encoding_of(data).columns[0].levels, ElementsAre("Ayr"));
  EXPECT_THAT(features(data, data.train), ElementsAre(1, 0, 1, 1, 1, 0, 1, 0, 1));
  EXPECT_THAT(data.warnings, ElementsAre(HasSubstr(R"(both "A" and "a")")));
  options.keep = {"town"};
  EXPECT_THAT(encoding_of(load(text)).columns[0].levels, ElementsAre("AYR.", "Ayr"));
}

TEST_F(Table, RowsOfUnitsOrTotalsAreNotPredicted) {
  const ModelDescription model{.table = load(kHouses).table};
  options = {.purpose = Purpose::prediction, .model = &model};
  expect_refused("size,town,price\n-,,$\n1,Ayr,\n", "t.csv:2: the first row has no value for any input");
  expect_refused("size,town\n1,Ayr\n1,Total\n", "t.csv:3: the last row holds totals");
}

TEST_F(Table, ACommaIsADecimalMarkUnlessItCouldMarkThousands) {
  const std::string doubtful = "size;price\n1,000;1\n999;2\n";
  expect_refused(doubtful, "\"1,000\" could be a fraction or thousands; give --decimal");
  EXPECT_EQ(encoding_of(load("size\tprice\n1,250\t0,5\n")).columns[0].mean, 1.25);
  expect_refused("size,price\n\"1,250\",1\n", "t.csv:2: column \"size\": \"1,250\" could be a fraction or thousands");
  expect_refused("size;price\n0,5;1.250\n", "t.csv:2: column \"price\": \"1.250\" could be a fraction or thousands");
  options.decimal = DecimalMark::comma;
  EXPECT_EQ(encoding_of(load(doubtful)).columns[0].mean, 500);
  EXPECT_EQ(encoding_of(load("size;price\n1.200,5;1\n2 000,5;2\n")).columns[0].mean, 1600.5);
  options.decimal = DecimalMark::point;
  EXPECT_EQ(encoding_of(load(doubtful)).columns[0].mean, 999.5);
  expect_refused("size;price\n1,5;1\n", "\"1,5\" is not a number");
}

TEST_F(Table, ErrorsNameTheLineAndTheColumn) {
  expect_refused(kHouses + "big,Ayr,1\n", "t.csv:6: column \"size\": \"big\" is not a number");
  expect_refused(kHouses + "inf,Ayr,1\n", "t.csv:6: column \"size\": \"inf\" is not a number");
  expect_refused(kHouses + "1,Ayr,\n", "t.csv:6: column \"price\": the target is missing");
  expect_refused(kHouses + "1,Ayr\n", "t.csv:6: expected 3 columns, found 2");
  expect_refused(kHouses + "1,K\xF6ln,1\n", "t.csv:6: column \"town\": the text is not UTF-8");
  expect_refused(kHouses + "4,Total,80\n", "t.csv:6: the last row holds totals");
  expect_refused("size,price\n", "no rows below the header");
  expect_refused("size,size,price\n1,2,3\n", "columns 1 and 2 are both named \"size\"");
  expect_refused("size,cost\n1,2\n", R"(no column "price" for --target; the columns are "size", "cost")");
  options.ignore = {"age"};
  expect_refused(kHouses, "no column \"age\" for --ignore");
  options.target.clear();
  expect_refused(kHouses, "name the column to predict with --target");
}

TEST_F(Table, ARowNamesTheColumnsWhoseLevelTrainingNeverSaw) {
  const Data data = load(kHouses, "size,town,price\n1,Cork,1\n1,,1\n1,ayr,1\n");
  EXPECT_THAT(data.test.dataset->unknown_levels(0), ElementsAre("town"));
  EXPECT_THAT(data.test.dataset->unknown_levels(1), ElementsAre());
  EXPECT_THAT(data.test.dataset->unknown_levels(2), ElementsAre());

  const TableEncoding encoding = encoding_of(data);
  RowEncoder encoder(encoding);
  const std::vector<std::string> cells{"1", "Cork"};
  for (int row = 0; row < 10; ++row) {
    EXPECT_NO_THROW(encoder.check());
    EXPECT_THAT(encoder.encode(cells).unknown_levels, ElementsAre("town"));
  }
  EXPECT_THAT([&] { encoder.check(); }, fails_with("only levels that training never saw, such as \"Cork\""));
}

TEST_F(Table, ATextIsEncodedAsAFileIsWithOrWithoutAHeader) {
  const Data data = load(kHouses);
  const TableEncoding encoding = encoding_of(data);
  EXPECT_EQ(encode(encoding, kHouses), features(data, data.train));
  EXPECT_THAT(encode(encoding, "3,\n,Bath"), ElementsAre(1, 0, 0, 0, 0, 1));
  EXPECT_THAT(encode(encoding, "2,5;Ayr"), ElementsAre(0.5, 1, 0));
  EXPECT_THAT([&] { encode(encoding, "1,Ayr\nx,Ayr"); }, fails_with("CSV:2: column \"size\": \"x\" is not a number"));
  EXPECT_THAT([&] { encode(encoding, "1,Ayr,3"); }, fails_with("expected 2 columns, found 3"));
}

}  // namespace
}  // namespace ringlet
