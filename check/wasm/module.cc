#include "check/wasm/module.h"

#include <algorithm>

#include "check/wasm/bytes.h"
#include "check/wasm/instructions.h"
#include "system/name_set.h"

namespace optswarm::wasm {
namespace {

constexpr std::string_view kHeader("\0asm\1\0\0\0", 8);
constexpr uint8_t kFunctionType = 0x60;
/// Engines refuse a function with more.
constexpr uint64_t kMostLocals = 50'000;

enum SectionKind : uint8_t {
  kCustom = 0,
  kTypes = 1,
  kImports = 2,
  kFunctions = 3,
  kTables = 4,
  kMemories = 5,
  kGlobals = 6,
  kCode = 10,
};
enum ImportKind : uint8_t { kFunction, kTable, kMemory, kGlobal, kTag };

char read_type(Reader& in) {
  // Numbers, vectors, and references to functions, to the host's values and to exceptions.
  constexpr std::string_view kKnown = "\x7f\x7e\x7d\x7c\x7b\x70\x6f\x69";
  const char type = in.take(1)[0];
  if (kKnown.find(type) == std::string_view::npos) fail("the module has an unknown type of value");
  return type;
}

Types read_types(Reader& in) {
  Types types;
  for (uint64_t left = in.number(); left > 0; --left) types += read_type(in);
  return types;
}

void read_limits(Reader& in) {
  const uint8_t flags = in.byte();
  // The two lowest bits stand for a maximum, and for sharing between threads.
  if (flags > 3) fail("the module has 64-bit addresses");
  in.number();
  if ((flags & 1) != 0) in.number();
}

void read_import(Reader& in, Module& module) {
  in.counted();
  in.counted();
  switch (in.byte()) {
    case kFunction:
      return module.imports.push_back(in.number());
    case kTable:
      read_type(in);
      return read_limits(in);
    case kMemory:
      return read_limits(in);
    case kGlobal:
      module.globals += read_type(in);
      in.byte();
      return;
    case kTag:
      in.byte();
      in.number();
      return;
    default:
      fail("the module has an unknown kind of import");
  }
}

void read_global(Reader& in, Module& module) {
  module.globals += read_type(in);
  in.byte();
  while (read_instruction(in).opcode != kEnd) continue;
}

void read_body(Reader in, Function& function) {
  for (uint64_t left = in.number(); left > 0; --left) {
    const uint64_t count = in.number();
    if (count > kMostLocals - function.locals.size()) fail("a function has too many locals");
    function.locals.append(count, read_type(in));
  }
  function.code = in.rest();
}

void read_entry(uint8_t kind, uint64_t index, Reader& in, Module& module) {
  switch (kind) {
    case kTypes:
      if (in.byte() != kFunctionType) fail("the module has the types of garbage collection");
      return module.types.push_back({.parameters = read_types(in), .results = read_types(in)});
    case kImports:
      return read_import(in, module);
    case kFunctions:
      module.functions.emplace_back().type = in.number();
      return;
    case kTables:
      read_type(in);
      return read_limits(in);
    case kMemories:
      return read_limits(in);
    case kGlobals:
      return read_global(in, module);
    default:
      entry(module.functions, index);
      return read_body(Reader(in.counted()), module.functions[index]);
  }
}

void refuse_if_about_code(const std::string& name) {
  static const NameSet about_code(
      ".debug_* reloc.* linking sourceMappingURL external_debug_info metadata.code.*");
  if (about_code.contains(name)) fail("the module has the section {}", valid_utf8(name));
}

std::string body_of(const Function& function) {
  std::string runs;
  uint64_t count = 0;
  for (size_t start = 0; start < function.locals.size(); ++count) {
    const char type = function.locals[start];
    const size_t end =
        std::min(function.locals.find_first_not_of(type, start), function.locals.size());
    runs += number(end - start) + type;
    start = end;
  }
  return number(count) + runs + function.code;
}

std::string content_of(const Section& section, const Module& module) {
  if (!section.content.empty()) return section.content;
  if (section.kind == kTypes) {
    std::string content = number(module.types.size());
    for (const Signature& type : module.types)
      content += char{kFunctionType} + counted(type.parameters) + counted(type.results);
    return content;
  }
  std::string content = number(module.functions.size());
  for (const Function& function : module.functions)
    content += section.kind == kCode ? counted(body_of(function)) : number(function.type);
  return content;
}

}  // namespace

Module Module::read(std::string_view file) {
  if (!file.starts_with(kHeader)) fail("it is no WebAssembly module");
  Module module;
  for (Reader all(file.substr(kHeader.size())); !all.at_end();) {
    const uint8_t kind = all.byte();
    Reader in(all.counted());
    if (in.at_end()) fail("the module has an empty section");
    const bool is_rewritten = kind == kTypes || kind == kFunctions || kind == kCode;
    module.sections.push_back({kind, std::string(is_rewritten ? "" : in.rest())});
    if (kind == kCustom) {
      refuse_if_about_code(std::string(in.counted()));
    } else if (kind <= kGlobals || kind == kCode) {
      for (uint64_t index = 0, count = in.number(); index < count; ++index)
        read_entry(kind, index, in, module);
    }
  }
  return module;
}

std::string Module::write() const {
  std::string file(kHeader);
  for (const Section& section : sections)
    file += static_cast<char>(section.kind) + counted(content_of(section, *this));
  return file;
}

const Signature& Module::signature(uint64_t function) const {
  return entry(types, function < imports.size() ? imports[function]
                                                : entry(functions, function - imports.size()).type);
}

Types Module::locals_of(const Function& function) const {
  return entry(types, function.type).parameters + function.locals;
}

}  // namespace optswarm::wasm
