#include "compiler/gcc/link_units.h"

#include <llvm/Object/ArchiveWriter.h>

#include <deque>

#include "check/audit/checked.h"
#include "check/audit/link_map.h"
#include "compiler/gcc/comparison.h"
#include "proto/digest.h"
#include "system/any_bytes.h"
#include "system/text.h"

namespace optswarm::gcc {
namespace {

using audit::checked;

std::string_view content_of(const pb::Link& link, const pb::LinkPath& path) {
  return link.contents(static_cast<int>(path.content()));
}

std::string name_in_map(const std::string& path, const Member& member) {
  return member.name.empty() ? path : fmt::format("{}({})", path, member.name);
}

std::string archive_of(const std::vector<Member>& members) {
  std::vector<llvm::NewArchiveMember> entries;
  entries.reserve(members.size());
  for (const Member& member : members)
    entries.emplace_back(llvm::MemoryBufferRef(member.content, member.name));
  return checked(llvm::writeArchiveToBuffer(entries, llvm::SymtabWritingMode::NormalSymtab,
                                            llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                            /*Thin=*/false))
      ->getBuffer()
      .str();
}

std::optional<size_t> argument_for_file(const pb::Link& link, const std::string& path) {
  const std::string file = fs::path(path).filename();
  for (int i = 0; i < link.arguments_size(); ++i) {
    std::string word = from_utf8(link.arguments(i));
    if (word == "--library" || word.starts_with("--library="))
      word.replace(0, sizeof "--library", "-l");
    if (word == "-l" && i + 1 < link.arguments_size()) word += from_utf8(link.arguments(i + 1));
    if (word == path || word == "-l:" + file ||
        (word.starts_with("-l") && file == "lib" + word.substr(2) + ".a"))
      return i;
  }
  return std::nullopt;
}

}  // namespace

void Unit::keep(const std::string& why) {
  if (!stays()) reason = valid_utf8(why);
}

std::vector<Unit*> searched(std::vector<Unit>& units) {
  std::vector<Unit*> some;
  for (Unit& unit : units) {
    if (!unit.stays()) some.push_back(&unit);
  }
  return some;
}

std::optional<size_t> argument_naming(const pb::Link& link, const std::string& path) {
  if (const auto own = argument_for_file(link, path)) return own;
  // A thin archive has only the paths of its members, from its own folder on.
  for (const pb::LinkPath& other : link.paths()) {
    const std::string_view archive = content_of(link, other);
    const std::string folder = other.path().substr(0, other.path().rfind('/') + 1);
    const std::string listed = path.starts_with(folder) ? path.substr(folder.size()) : path;
    if (archive.starts_with(llvm::object::ThinArchiveMagic) &&
        archive.find("\n" + listed + "/\n") != std::string_view::npos)
      return argument_for_file(link, other.path());
  }
  return std::nullopt;
}

void UnitFinder::add(std::string_view object, StoredUnit stored) {
  added_.insert_or_assign(digest_of(object), std::move(stored));
}

std::optional<StoredUnit> UnitFinder::find(std::string_view object,
                                           const std::string& holder) const {
  const auto added = added_.find(digest_of(object));
  return added != added_.end() ? added->second : find_unit(object, directory_ / holder);
}

bool UnitFinder::replace_slim_objects(const pb::Link& link, const LinkFolder& folder) {
  std::deque<StoredUnit> stored;
  std::vector<UnitAndObject> slim;
  std::map<std::string, std::vector<Member>> files;
  for (const pb::LinkPath& path : link.paths()) {
    if (content_of(link, path).find("__gnu_lto_slim") == std::string_view::npos) continue;
    for (const Member& member : files[path.path()] = members_of(content_of(link, path))) {
      if (!is_slim(member.content)) continue;
      std::optional<StoredUnit> unit = find(member.content, path.path());
      if (!unit) {
        refuse(
            "{} holds only GCC's own IR\n  compile it again, with `optswarm cc --lto` before GCC",
            name_in_map(path.path(), member));
      }
      slim.push_back({&stored.emplace_back(std::move(*unit)), member.content});
    }
  }
  compare_units(slim);
  for (const UnitAndObject& one : slim) add(one.stored->unit.gcc_object(), *one.stored);
  for (auto& [path, members] : files) {
    for (Member& member : members) {
      const auto one = std::ranges::find(slim, member.content.data(),
                                         [](const auto& entry) { return entry.object.data(); });
      if (one != slim.end()) member.content = one->stored->unit.gcc_object();
    }
    if (members.empty()) continue;
    write_scratch(folder.stand_in(path),
                  members[0].name.empty() ? std::string(members[0].content) : archive_of(members));
  }
  return !slim.empty();
}

std::vector<Unit> UnitFinder::units_of(const pb::Link& link, std::string_view map) const {
  std::set<std::string> linked;
  for (const audit::MapRow& row : audit::read_map(map)) linked.insert(row.file);
  std::vector<Unit> units;
  for (const pb::LinkPath& path : link.paths()) {
    const std::vector<Member> members = members_of(content_of(link, path));
    for (const Member& member : members) {
      const std::string name = name_in_map(path.path(), member);
      std::optional<StoredUnit> stored;
      if (linked.contains(name)) stored = find(member.content, path.path());
      if (!stored) continue;
      const std::optional<size_t> argument = argument_naming(link, path.path());
      Unit& unit = units.emplace_back(Unit{.stored = std::move(*stored),
                                           .object = {},
                                           .argument = argument.value_or(0),
                                           .gccs = ObjectSymbols::of(member.content)});
      unit.object.set_path(path.path());
      unit.object.set_offset(member.offset);
      unit.object.set_name(to_utf8(name));
      unit.object.set_content(std::string(member.content));
      if (!argument) unit.keep("the link's command does not name it");
      if (std::ranges::count(members, member.name, &Member::name) > 1)
        unit.keep("its archive has several members of that name");
    }
  }
  // A map names an archive's members first in the order in which they came in.
  std::map<std::string, size_t> first_named;
  for (const Unit& unit : units)
    first_named[unit.object.name()] = map.find(from_utf8(unit.object.name()));
  std::ranges::stable_sort(units, {}, [&](const Unit& unit) {
    return std::pair(unit.argument, first_named[unit.object.name()]);
  });
  return units;
}

}  // namespace optswarm::gcc
