#include "cli/shared_flags.h"
#include "client/csv.h"
#include "client/inputs.h"
#include "project/compiler_args.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

using testing::ElementsAre;

TEST(Csv, KeepsFormulasAsTextAndReadsThemBack) {
  const std::string text = csv_line({"a", "b", "c"}) + csv_line({"=1+1", "x,\"y\"\nz", "-1.5"});
  EXPECT_EQ(text, "a,b,c\n'=1+1,\"x,\"\"y\"\"\nz\",-1.5\n");
  const CsvRow row = read_csv(text, {"a"}).at(0);
  EXPECT_EQ(row.cells.at("a"), "=1+1");
  EXPECT_EQ(row.cells.at("b"), "x,\"y\"\nz");
  EXPECT_EQ(csv_number(row, "c"), -1.5);
}

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  const auto rows = read_csv("\xEF\xBB\xBFResults\r\n\r\n Reward ;Name\r\n1,5;x\r\n;\r\nhigh;y\r\n",
                             {"name", "reward"});
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(csv_number(rows[0], "reward"), 1.5);
  EXPECT_THAT([&] { csv_number(rows[1], "reward"); }, fails_with("line 6"));
  EXPECT_THAT([] { read_csv("a,b\n", {"name"}); }, fails_with("no header"));
}

TEST(Csv, TellsACommentFromANameThatBeginsLikeOne) {
  const auto rows = read_csv("name,reward\n# saved today,\n#1.c,2\n", {"name", "reward"});
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].cells.at("name"), "#1.c");
}

TEST(CompilerArgs, TakesACrossCompilersCommandApart) {
  const TempFolder folder;
  write_file(folder / "more.rsp", "-I 'my dir'\r\n-DX=1");
  const auto args = CompilerArgs::parse(
      {"ccache", "/opt/arm-none-eabi-gcc", "@more.rsp", "-MD", "-MF", "a.d", "-oa.o", "-c", "a.c"},
      folder.path());
  EXPECT_THAT(args.flags_for_clang("a.c"),
              ElementsAre("--target=arm-none-eabi", "-I", "my dir", "-DX=1"));
  EXPECT_THAT(args.inputs, ElementsAre("a.c"));
  EXPECT_EQ(args.output, "a.o");
  EXPECT_TRUE(args.makes_object);
  EXPECT_FALSE(CompilerArgs::parse({"cc", "-c", "-E", "a.c"}, ".").makes_object);
}

TEST(Inputs, UnitsOfOneNameDoNotCollide) {
  const TempFolder folder;
  write_file(folder / "compile_commands.json", R"([
    {"directory": ".", "file": "a/x.c", "command": "cc -c a/x.c"},
    {"directory": "b", "file": "x.c", "arguments": ["cc", "-c", "x.c"]},
    {"directory": ".", "file": "y.c", "command": "cc -DONE -c y.c -o 1.o"},
    {"directory": ".", "file": "y.c", "command": "cc -DONE -c y.c -o 2.o"},
    {"directory": ".", "file": "y.c", "command": "cc -DTWO -c y.c"},
    {"directory": ".", "file": "boot.S", "command": "cc -c boot.S"}])");
  const auto inputs = gather_inputs({folder / "compile_commands.json"}, {}, {});
  ASSERT_EQ(inputs.size(), 5U);
  EXPECT_EQ(inputs[0].name, "a_x");
  EXPECT_EQ(inputs[1].name, "b_x");
  EXPECT_EQ(inputs[1].project_path, "b/x.c");
  EXPECT_NE(inputs[2].name, inputs[3].name);
  EXPECT_TRUE(inputs[4].skipped);
}

TEST(CompilerArgs, RefusesAResponseFileThatNamesItself) {
  const TempFolder folder;
  write_file(folder / "loop", "@loop @loop @loop @loop");
  EXPECT_THAT([&] { CompilerArgs::parse({"cc", "@loop"}, folder.path()); },
              fails_with("@loop: response files name each other"));
}

TEST(CompileCommands, NameTheEntryThatIsWrong) {
  const char* text = R"([{"file": "a.c", "command": "cc a.c"}, {"file": "b.c"}])";
  EXPECT_THAT([&] { read_compile_commands(text, "db.json", {}); },
              fails_with("entry 2: key 'command' not found"));
}

TEST(LeakCheck, TurnsTheExitStatusIntoFour) {
  EXPECT_EQ(leak_check({"1 still open at shutdown"}, 0), 4);
  EXPECT_EQ(leak_check({}, 3), 3);
}

}  // namespace
}  // namespace optswarm
