// Copies the segments, applies the relocations, and then protects the pages. The file has matched
// its checksum, and is trusted as its code is.

#include "runtime/ElfImage.h"

#include "runtime/Abi.h"
#include "runtime/Decoding.h"

#include <array>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ingot::runtime {

#if defined(__x86_64__)
enum : uint16_t {
  Relative = R_X86_64_RELATIVE,
  Absolute = R_X86_64_64,
  Data = R_X86_64_GLOB_DAT,
  Call = R_X86_64_JUMP_SLOT
};
#else
enum : uint16_t {
  Relative = R_AARCH64_RELATIVE,
  Absolute = R_AARCH64_ABS64,
  Data = R_AARCH64_GLOB_DAT,
  Call = R_AARCH64_JUMP_SLOT
};
#endif

static Error needsProc() {
  return Error(INGOT_SYSTEM_ERROR, "loading this module needs /proc to be mounted");
}

void ElfImage::Close::operator()(void *library) const { dlclose(library); }

void ElfImage::link(size_t dynamicOffset) {
  std::byte *base = pages.data();
  std::array<uint64_t, DT_NUM> tags{};
  for (auto *entry = reinterpret_cast<Elf64_Dyn *>(base + dynamicOffset); entry->d_tag; ++entry)
    if (entry->d_tag < DT_NUM)
      tags[entry->d_tag] = entry->d_un.d_val;
  if (tags[DT_INIT] || tags[DT_INIT_ARRAY] || !tags[DT_HASH])
    throw needsProc();
  const auto *symbols = reinterpret_cast<const Elf64_Sym *>(base + tags[DT_SYMTAB]);
  const auto *names = reinterpret_cast<const char *>(base + tags[DT_STRTAB]);
  auto addressOf = [&](const Elf64_Sym &symbol) {
    // A search of libm goes on into libc.
    void *found = symbol.st_shndx != SHN_UNDEF ? base + symbol.st_value
                  : libm                       ? dlsym(libm.get(), names + symbol.st_name)
                                               : nullptr;
    if (!found)
      throw needsProc();
    return static_cast<std::byte *>(found);
  };

  for (auto [table, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)})
    for (const Elf64_Rela &each : std::span(reinterpret_cast<Elf64_Rela *>(base + tags[table]),
                                            tags[size] / sizeof(Elf64_Rela))) {
      uint32_t type = ELF64_R_TYPE(each.r_info);
      if (type != Relative && type != Absolute && type != Data && type != Call)
        throw needsProc();
      *reinterpret_cast<std::byte **>(base + each.r_offset) =
          (type == Relative ? base : addressOf(symbols[ELF64_R_SYM(each.r_info)])) + each.r_addend;
    }
  // The second word of the hash table counts the symbols.
  for (const Elf64_Sym &symbol :
       std::span(symbols, reinterpret_cast<const uint32_t *>(base + tags[DT_HASH])[1]))
    if (std::strcmp(names + symbol.st_name, abi::kProgramSymbol) == 0)
      program = addressOf(symbol);
}

ElfImage::ElfImage(Bytes file) : libm(dlopen("libm.so.6", RTLD_NOW)) {
  if (file.size() < sizeof(Elf64_Ehdr) || std::memcmp(file.data(), ELFMAG, SELFMAG) != 0)
    throw damaged("its code is not an ELF file");
  auto header = load<Elf64_Ehdr>(file);
  auto forEach = [&](uint32_t type, auto visit) {
    for (size_t index = 0; index < header.e_phnum; ++index)
      if (auto segment =
              load<Elf64_Phdr>(file.subspan(header.e_phoff + index * header.e_phentsize));
          segment.p_type == type)
        visit(segment);
  };

  size_t size = 0;
  forEach(PT_LOAD, [&](const Elf64_Phdr &last) { size = last.p_vaddr + last.p_memsz; });
  pages = Mapping::anonymous(size);
  forEach(PT_LOAD, [&](const Elf64_Phdr &segment) {
    std::memcpy(pages.data() + segment.p_vaddr, file.data() + segment.p_offset, segment.p_filesz);
  });
  forEach(PT_DYNAMIC, [&](const Elf64_Phdr &segment) { link(segment.p_vaddr); });
  forEach(PT_LOAD, [&](const Elf64_Phdr &segment) {
    char *start = reinterpret_cast<char *>(pages.data()) + segment.p_vaddr;
    size_t lead = segment.p_vaddr % sysconf(_SC_PAGESIZE);
    // Linux brings the instruction cache up to date when a page first becomes executable.
    if (mprotect(start - lead, lead + segment.p_memsz,
                 PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0)) != 0)
      throw systemError(errno, "cannot make the module's code executable");
  });
}

} // namespace ingot::runtime
