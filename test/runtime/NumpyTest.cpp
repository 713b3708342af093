// .npy and .npz files: what NumPy writes is read right, and anything else is refused.

#include "test/runtime/Fixtures.h"
#include "tools/ingot-run/Npy.h"
#include "tools/ingot-run/Npz.h"
#include "tools/ingot-run/Summary.h"

#include <cmath>
#include <minizip/zip.h>

namespace ingot::test {
namespace {

using namespace std::literals;
using cli::Array;
using cli::ElementType;

std::string npy(const std::string &dictionary, std::string_view data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary +
         std::string(data);
}

std::string npy(const std::string &type, const std::string &shape, std::string_view data,
                const std::string &fortran = "False") {
  return npy("{'descr': '" + type + "', 'fortran_order': " + fortran + ", 'shape': " + shape +
                 ", }",
             data);
}

std::string show(const cli::ArrayView &array) {
  return cli::typeAndShape(array.type, array.shape) + " " +
         std::string(reinterpret_cast<const char *>(array.bytes.data()), array.bytes.size());
}

class Numpy : public testing::Test {
protected:
  /// The array as "uint8[2] ab", or the reason for refusing it.
  std::string readNpy(const std::string &contents) {
    absl::StatusOr<Array> array = cli::readNpyFile(folder.write("a.npy", contents));
    return array.ok() ? show(array->view()) : cli::messageOf(array.status());
  }

  std::string readNpz(const std::string &contents) {
    absl::StatusOr<cli::Arrays> arrays = cli::readNpz(folder.write("a.npz", contents));
    if (!arrays.ok())
      return cli::messageOf(arrays.status());
    std::string text;
    for (const auto &[name, array] : *arrays)
      text += name + "=" + show(array.view()) + ";";
    return text;
  }

  std::string zip(const std::vector<std::string> &names, const std::string &contents, int method,
                  bool zip64 = false) {
    zipFile archive = zipOpen64((folder / "made.zip").c_str(), APPEND_STATUS_CREATE);
    for (const std::string &name : names) {
      zipOpenNewFileInZip64(archive, name.c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr, method,
                            Z_DEFAULT_COMPRESSION, zip64);
      zipWriteInFileInZip(archive, contents.data(), contents.size());
    }
    zipClose(archive, nullptr);
    return readFile(folder / "made.zip");
  }

  TemporaryFolder folder;
};

TEST_F(Numpy, ReadsScalarsEmptyArraysAndOlderSpellings) {
  EXPECT_EQ(readNpy(npy("<f4", "()", "abcd")), "float32[] abcd");
  EXPECT_EQ(readNpy(npy("<i8", "(2, 0)", "", "True")), "int64[2, 0] ");
  EXPECT_EQ(readNpy(npy("|V2", "(1,)", "ab")), "bfloat16[1] ab");
  EXPECT_EQ(readNpy(npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "ab")),
            "uint8[1, 2] ab");
}

TEST_F(Numpy, ConvertsByteOrderFortranOrderAndBooleans) {
  EXPECT_EQ(readNpy(npy(">i4", "(2,)", "abcdefgh")), "int32[2] dcbahgfe");
  EXPECT_EQ(readNpy(npy("|u1", "(2, 3, 2)", "agciekbhdjfl", "True")),
            "uint8[2, 3, 2] abcdefghijkl");
  EXPECT_EQ(readNpy(npy(">u2", "(2, 2)", "AaCcBbDd", "True")), "uint16[2, 2] aAbBcCdD");
  EXPECT_EQ(readNpy(npy("|b1", "(3,)", "\0\1\xff"s)), "bool[3] \0\1\1"s);
}

TEST_F(Numpy, RefusesWhatItWouldMisread) {
  for (const char *type : {"<c8", "<U3", "<f16", "<M8[s]", ""})
    EXPECT_THAT(readNpy(npy(type, "(0,)", "")), HasSubstr("is not supported")) << type;
  EXPECT_THAT(readNpy(npy("{'descr': [('a', '<f4')]}", "")), HasSubstr("structured"));
  EXPECT_THAT(readNpy(npy("|O", "()", "")), HasSubstr("pickled Python objects"));
  for (const char *shape : {"(-1,)", "(1 2)", "(,)", "(99999999999999999999,)", "2", "(1,"})
    EXPECT_THAT(readNpy(npy("|u1", shape, "a")), HasSubstr("malformed")) << shape;
  EXPECT_THAT(readNpy(npy("{'descr': '|u1', 'shape': ()}", "a")), HasSubstr("malformed"));
  EXPECT_THAT(readNpy(npy("<f8", "(4611686018427387904, 4)", "")), HasSubstr("overflows"));
  EXPECT_THAT(readNpy(npy("|u1", "(2,)", "abc")), HasSubstr("more data than uint8[2]"));
  EXPECT_THAT(readNpy("PK\3\4 and so on"), HasSubstr("looks like a .npz"));
}

TEST_F(Numpy, EveryTruncationIsRefused) {
  std::string array = npy("<u2", "(2,)", "abcd"), archive = zip({"x.npy"}, array, Z_DEFLATED);
  for (size_t size = 1; size < array.size(); ++size)
    EXPECT_THAT(readNpy(array.substr(0, size)), HasSubstr("truncated")) << size;
  for (size_t size = 2; size < archive.size(); ++size)
    EXPECT_THAT(readNpz(archive.substr(0, size)), HasSubstr("truncated")) << size;
}

TEST_F(Numpy, ReadsStoredDeflatedAndZip64Archives) {
  for (int method : {0, Z_DEFLATED})
    for (bool zip64 : {false, true})
      EXPECT_EQ(readNpz(zip({"a/b.npy", "c.npy"}, npy("|i1", "(2,)", "xy"), method, zip64)),
                "a/b=int8[2] xy;c=int8[2] xy;");
}

TEST_F(Numpy, ReadsSizesAndOffsetsFromZip64Records) {
  auto field = [](uint64_t value, size_t size) {
    return std::string(reinterpret_cast<const char *>(&value), size);
  };
  // Rewrites a small archive's directory as it would be in a huge one.
  std::string array = npy("|u1", "(4,)", "data"), archive = zip({"x.npy"}, array, 0);
  size_t directory = archive.find("PK\1\2");
  archive.resize(archive.find("PK\5\6"));
  archive.replace(directory + 20, 8, 8, '\xff').replace(directory + 42, 4, 4, '\xff');
  archive.replace(directory + 30, 2, field(28, 2));
  archive +=
      field(1, 2) + field(24, 2) + field(array.size(), 8) + field(array.size(), 8) + field(0, 8);
  size_t end = archive.size();
  archive += "PK\6\6" + field(44, 8) + std::string(12, '\0') + field(1, 8) + field(1, 8) +
             field(end - directory, 8) + field(directory, 8);
  archive += "PK\6\7" + field(0, 4) + field(end, 8) + field(1, 4);
  archive += "PK\5\6" + std::string(16, '\xff') + field(0, 2);
  EXPECT_EQ(readNpz(archive), "x=uint8[4] data;");
}

TEST_F(Numpy, DamagedArchiveIsNeverMisread) {
  for (int method : {0, Z_DEFLATED}) {
    const std::string original = zip({"x.npy"}, npy("|u1", "(4,)", "data"), method);
    for (size_t index = 0; index < original.size(); ++index)
      for (char flip : {'\x01', '\xff'}) {
        std::string archive = original;
        archive[index] ^= flip;
        EXPECT_THAT(readNpz(archive),
                    testing::AnyOf("x=uint8[4] data;", testing::StartsWith("cannot read")))
            << index;
      }
  }
}

TEST_F(Numpy, RefusesDamagedAndAmbiguousArchives) {
  std::string array = npy("|u1", "(4,)", "data"), archive = zip({"x.npy"}, array, 0);
  archive[archive.find("data")] = 'D';
  EXPECT_THAT(readNpz(archive), HasSubstr("array 'x': its data does not match its checksum"));
  EXPECT_THAT(readNpz(zip({"x.npy", "x"}, array, 0)), HasSubstr("two arrays named 'x'"));
  EXPECT_THAT(readNpz(array), HasSubstr("not a .npz file, but a .npy"));
}

TEST_F(Numpy, HeaderIsWhatNumPyWouldAccept) {
  std::array<int64_t, 1> shape = {3};
  EXPECT_EQ(
      cli::npyHeader({ElementType::F32, shape, {}}),
      npy("{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }" + std::string(60, ' ') + "\n",
          ""));
}

TEST_F(Numpy, EveryTypeSurvivesARoundTrip) {
  std::array<int64_t, 2> shape = {2, 1};
  std::string data = "\1\0abcdefghijklmn"s;
  for (int number = 0; number < artifact::kElementTypeCount; ++number) {
    auto type = static_cast<ElementType>(number);
    cli::NamedView entry{"é/0", {type, shape, bytesOf(data).first(2 * elementSize(type))}};
    ASSERT_TRUE(cli::writeNpz(folder / "out.npz", {&entry, 1}).ok());
    EXPECT_EQ(readNpz(readFile(folder / "out.npz")), "é/0=" + show(entry.array) + ";");
  }
}

TEST_F(Numpy, ArchiveMayBeEmpty) {
  ASSERT_TRUE(cli::writeNpz(folder / "out.npz", {}).ok());
  EXPECT_EQ(readNpz(readFile(folder / "out.npz")), "");
}

template <typename Element>
std::string summary(ElementType type, std::vector<int64_t> shape,
                    const std::vector<Element> &values) {
  return cli::summarize({"y", {type, shape, bytesOf(values)}});
}

TEST(Summary, ShowsTheLargestScoresWithNanFirst) {
  EXPECT_EQ(summary<float>(ElementType::F32, {1, 11}, {0, 9, 2, NAN, 4, 5, 6, -7, 8, 1.5, 10}),
            "y: float32[1, 11]\n"
            "  values:  0 9 2 nan 4 5 6 -7 8 1.5 ...\n"
            "  largest: [3] nan, [10] 10, [1] 9, [8] 8, [6] 6\n");
}

TEST(Summary, DecodesNarrowAndWideTypes) {
  EXPECT_THAT(summary<uint16_t>(ElementType::F16, {3}, {0xc100, 0x0001, 0x7c00}),
              HasSubstr(" -2.5 5.96046e-08 inf\n"));
  EXPECT_THAT(summary<uint16_t>(ElementType::BF16, {}, {0x3fc0}), HasSubstr(" 1.5\n"));
  EXPECT_EQ(summary<int8_t>(ElementType::I8, {2}, {-128, 5}), "y: int8[2]\n  values:  -128 5\n");
  EXPECT_THAT(summary<uint64_t>(ElementType::U64, {}, {UINT64_MAX}),
              HasSubstr(" 18446744073709551615\n"));
  EXPECT_EQ(summary<float>(ElementType::F32, {2, 0}, {}), "y: float32[2, 0]\n");
}

} // namespace
} // namespace ingot::test
