#include "formats/npy/npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "core/fail.h"
#include "formats/atomic_file.h"
#include "formats/inflation.h"
#include "formats/npy/npy.h"
#include "formats/open_files.h"

namespace tensorgraft {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kLongestName = 0xffff;
constexpr size_t kChunk = size_t{1} << 20;

[[noreturn]] void damaged(const std::filesystem::path& path) {
  fail(ErrorKind::kFile, "{} is truncated or damaged", path.string());
}

/// The current member's bytes. They grow as they come, whatever size the archive claims.
std::string read_member(unzFile archive, const std::filesystem::path& path, Inflation& inflation) {
  if (unzOpenCurrentFile(archive) != UNZ_OK) damaged(path);
  std::string bytes;
  int count = 0;
  do {
    const size_t size = bytes.size();
    const size_t room = std::clamp<size_t>(size, 256, kChunk);
    bytes.resize(size + room);
    count = unzReadCurrentFile(archive, &bytes[size], room);
    // Only members that overlap can unpack to so much.
    if (count < 0 || !inflation.can_take(count)) damaged(path);
    inflation.take(count);
    bytes.resize(size + count);
  } while (count > 0);
  // Closing compares the checksum.
  if (unzCloseCurrentFile(archive) != UNZ_OK) damaged(path);
  return bytes;
}

int close_archive(zipFile archive) { return zipClose(archive, nullptr); }

/// Starts a stored member that may pass 4 GB, with its name marked as UTF-8.
int open_member(zipFile archive, const std::string& name) {
  constexpr uLong kUtf8Flag = 1 << 11;
  const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  return zipOpenNewFileInZip4_64(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                                 /*level=*/0, /*raw=*/0, -MAX_WBITS, DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY,
                                 /*password=*/nullptr, 0, /*versionMadeBy=*/0, kUtf8Flag, /*zip64=*/1);
}

NamedTensors read_members(const FileContents& file, const std::filesystem::path& path) {
  refuse_placeholder(file.bytes(), path.string(), "an archive of arrays");
  if (!file.bytes().starts_with("PK")) {
    fail(ErrorKind::kFile, "{} is not an .npz file; write it with numpy.savez", path.string());
  }
  // minizip cannot open an archive without members, which starts with its end record.
  if (file.bytes().starts_with("PK\x05\x06")) return {};
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) damaged(path);

  NamedTensors arrays;
  Inflation inflation(file.bytes().size());
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    std::string name(kLongestName, '\0');
    unz_file_info64 info{};
    if (status != UNZ_OK || unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(), nullptr,
                                                    0, nullptr, 0) != UNZ_OK) {
      damaged(path);
    }
    name.resize(info.size_filename);
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    const std::string label = fmt::format("'{}' in {}", name, path.string());
    arrays.emplace_back(name, decode_npy(read_member(archive.get(), path, inflation), label));
  }
  return arrays;
}

}  // namespace

NamedTensors read_npz(const std::filesystem::path& path) {
  NamedTensors arrays;
  read_steadily(path, [&](OpenFiles& files) { arrays = read_members(files.open(path), path); });
  return arrays;
}

void write_npz(const std::filesystem::path& path, const NamedTensors& arrays) {
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    const char* reason = std::strerror(errno);
    fail(ErrorKind::kFile, "cannot write {}: {}", path.string(), reason);
  };
  AtomicFile file(path);
  std::unique_ptr<void, int (*)(zipFile)> archive(zipOpen64(file.temporary().c_str(), APPEND_STATUS_CREATE),
                                                  close_archive);
  check(archive != nullptr);
  for (const auto& [name, tensor] : arrays) {
    if (name.size() + kSuffix.size() > kLongestName || name.find('\0') != std::string::npos) {
      fail("an array in {} cannot have a name that holds a NUL or is over 64 KB long", path.string());
    }
    check(open_member(archive.get(), name + std::string(kSuffix)) == ZIP_OK);
    encode_npy(tensor, [&](std::string_view bytes) {
      for (size_t at = 0; at < bytes.size(); at += kChunk) {
        const std::string_view chunk = bytes.substr(at, kChunk);
        check(zipWriteInFileInZip(archive.get(), chunk.data(), chunk.size()) == ZIP_OK);
      }
    });
    check(zipCloseFileInZip(archive.get()) == ZIP_OK);
  }
  check(close_archive(archive.release()) == ZIP_OK);
  file.adopt_contents();
  file.commit();
}

}  // namespace tensorgraft
