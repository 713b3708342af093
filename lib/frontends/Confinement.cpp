// Follows a name's links, and compares where they end with the folders that a model may read.

#include "lib/frontends/Confinement.h"
#include "lib/frontends/Problem.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::frontends {
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

static bool isInside(StringRef file, StringRef folder) {
  return file.consume_front(folder) && (folder.ends_with("/") || file.starts_with("/"));
}

/// No link is left in any of them. A cache has this form:
///
///   REPOSITORY/snapshots/REVISION/[sub/]file -> REPOSITORY/blobs/HASH [-> blobs/PREFIX/HASH]
///
/// A `blobs` that is itself a link is not followed, since it could have come with the model.
static SmallVector<std::string> readableFolders(StringRef owner, StringRef folder) {
  SmallVector<std::string> folders;
  SmallString<128> real;
  if (!owner.ends_with("/") && !fs::real_path(owner, real))
    folders.emplace_back(path::parent_path(real));
  if (fs::real_path(folder, real))
    return folders;
  folders.emplace_back(real);
  for (StringRef above = path::parent_path(real); !above.empty(); above = path::parent_path(above))
    if (path::filename(above) == "snapshots") {
      StringRef repository = path::parent_path(above);
      folders.push_back((repository + "/blobs").str());
      std::string shared = (path::parent_path(repository) + "/blobs").str();
      if (fs::exists(shared + "/.huggingface-shared-blobs"))
        folders.push_back(shared);
    }
  return folders;
}

llvm::Expected<std::shared_ptr<MappedFile>> openBeside(StringRef owner, StringRef name) {
  SmallString<128> normal = name, target;
  path::remove_dots(normal, /*remove_dot_dot=*/true);
  if (name.contains('\0'))
    return problem("its name holds a zero byte");
  if (normal.empty() || path::is_absolute(normal) || *path::begin(normal) == "..")
    return problem("it must lie in the model's folder");

  std::string folder = owner.contains('/') ? owner.rsplit('/').first.str() + "/" : "./";
  // A chain of links that is too long to spell out can still be opened, so this is final.
  if (std::error_code error = fs::real_path(folder + normal, target))
    return llvm::errorCodeToError(error);
  if (llvm::none_of(readableFolders(owner, folder),
                    [&](StringRef readable) { return isInside(target, readable); }))
    return problem("a link leads to '{0}', outside the model's folder; copy the file there instead",
                   target);
  return MappedFile::open(target);
}

} // namespace ingot::frontends
