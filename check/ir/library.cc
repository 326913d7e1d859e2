// The functions of the C library that passes know, and so replace by each other or by plain code.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/Constants.h>

#include "check/ir/format.h"
#include "check/ir/machine.h"
#include "system/name_set.h"

namespace optswarm::check {
namespace {

/// Passes fold these too, and the check has no model of them.
const NameSet kUnmodelled(
    "__*_chk wcslen stpncpy strlcpy strlcat memccpy bcopy bzero strndup cabs* fls* ffs* sincos* "
    "__sincos* memset_pattern*");
/// Passes fold these only on constants.
const NameSet kParsers("atoi atol atoll strtol strtoll strtoul strtoull");
const NameSet kAllocators(
    "malloc calloc aligned_alloc _Zn[wa][jm]* *__rust_alloc *__rust_alloc_zeroed");
const NameSet kReleasers("free _Zd[la]Pv* *__rust_dealloc");

Cell moved(Cell pointer, uint64_t by) {
  pointer.bits += by;
  return pointer;
}

/// Whether the call has these arguments: p for a pointer, i for an integer, and . for any more.
bool takes(const llvm::CallBase& site, std::string_view kinds) {
  const bool more = kinds.ends_with('.');
  kinds.remove_suffix(more ? 1 : 0);
  if (more ? site.arg_size() < kinds.size() : site.arg_size() != kinds.size()) return false;
  for (unsigned i = 0; i < kinds.size(); ++i) {
    const llvm::Type* type = site.getArgOperand(i)->getType();
    if (kinds[i] == 'p' ? !type->isPointerTy() : !type->isIntegerTy()) return false;
  }
  return true;
}

/// Of which only the sign is settled.
Cell order_of(int difference) {
  return {.bits = static_cast<Bits>(difference < 0 ? -1 : std::min(difference, 1)),
          .own = difference != 0};
}

}  // namespace

uint64_t Machine::plain(const Cell& cell) const {
  require(cell.is_plain());
  return cell.word();
}

uint8_t Machine::character(const Cell& pointer, uint64_t index) {
  spend(1);
  const Leaf& leaf = code_.shape_of(llvm::Type::getInt8Ty(layout_.modules[0]->getContext()))[0];
  return plain(memory.read(memory.access(moved(pointer, index), 1, 1, /*writes=*/false), leaf));
}

std::string Machine::string_at(const Cell& pointer, uint64_t most) {
  std::string text;
  while (text.size() < most && character(pointer, text.size()) != 0)
    text += static_cast<char>(character(pointer, text.size()));
  return text;
}

void Machine::put_bytes(const Cell& pointer, std::string_view bytes) {
  if (bytes.empty()) return;
  uint64_t address = memory.access(pointer, bytes.size(), 1, /*writes=*/true);
  for (const char byte : bytes) memory.write(address++, {.bits = static_cast<uint8_t>(byte)}, 8);
}

bool Machine::call_allocator(const Call& call, llvm::StringRef name) {
  const std::string symbol = name.str();
  if (symbol.ends_with("__rust_no_alloc_shim_is_unstable_v2")) return true;
  // Passes remove allocations, so these never fail and are no events.
  if (takes(call.site, "i.") && call.site.getType()->isPointerTy() &&
      kAllocators.contains(symbol)) {
    Bits size = plain(call.argument(name == "aligned_alloc" ? call.site.arg_size() - 1 : 0));
    if (name == "calloc") size *= plain(call.argument(call.site.arg_size() - 1));
    *call.result() = memory.allocate(static_cast<uint64_t>(std::min<Bits>(size, UINT32_MAX)), 64,
                                     name == "calloc" || name.ends_with("zeroed"));
    return true;
  }
  const bool grows =
      name == "realloc" && takes(call.site, "pi") && call.site.getType()->isPointerTy();
  if (!grows && !(takes(call.site, "p.") && kReleasers.contains(symbol))) return false;
  const Cell& old = call.argument(0);
  require(old.is_defined());
  if (grows) {
    const uint64_t size = plain(call.argument(1));
    *call.result() = memory.allocate(size, 64);
    const uint64_t kept = old.bits == 0 ? 0 : std::min(size, memory.extent(old.word(), 64));
    spend(kept / 4);
    if (kept > 0)
      memory.copy(call.result()->word(), memory.access(old, kept, 1, /*writes=*/false), kept);
  }
  if (Local* local = memory.local_at(old.word())) {
    require(std::exchange(local->alive, false) && local->base == old.word());
  } else if (old.bits != 0) {
    Span* span = world_.span_at(old.word());
    require(span != nullptr && !span->freed && !span->read_only);
    require(!world_.has_crossed_spans);
    if (strict_) span->freed = world_.has_freed = true;
    if (span == nullptr || !span->temporary) {
      outside.show({.verb = "frees", .values = {{.cell = old, .leaf = call.step.given->data()}}});
    }
  }
  return true;
}

bool Machine::call_on_memory(const Call& call, llvm::StringRef name) {
  const bool copies =
      (name == "memcpy" || name == "memmove" || name == "mempcpy") && takes(call.site, "ppi.");
  const bool compares = (name == "memcmp" || name == "bcmp") && takes(call.site, "ppi");
  if (!copies && !compares &&
      !((name == "memset" || name == "memchr" || name == "memrchr") && takes(call.site, "pii.")))
    return false;
  const Cell& first = call.argument(0);
  const Cell& second = call.argument(1);
  const uint64_t size = plain(call.argument(2));
  Cell result = moved(first, name == "mempcpy" ? size : 0);
  constexpr uint64_t kShort = 16;
  if (strict_ && size > kShort)
    tape_.miss({tape_.term_of(call.argument(2), layout_.pointer_width), 1, kShort});
  if (name != "memchr" && size > 0) {
    spend(size / 4);
    memory.access(first, size, call.site.getParamAlign(0).valueOrOne().value(),
                  copies || name == "memset");
    if (copies || compares)
      memory.access(second, size, call.site.getParamAlign(1).valueOrOne().value(),
                    /*writes=*/false);
  }
  if (copies) {
    require(name == "memmove" || first.bits == second.bits ||
            std::max(first.bits, second.bits) - std::min(first.bits, second.bits) >= size);
    memory.copy(first.word(), second.word(), size);
  } else if (compares) {
    int difference = 0;
    for (uint64_t i = 0; i < size && difference == 0; ++i)
      difference = character(first, i) - character(second, i);
    result = order_of(difference);
    if (difference != 0) record_equality(call, size, /*ends_at_zero=*/false, result);
  } else if (name == "memset") {
    for (uint64_t i = 0; i < size; ++i) memory.write(first.word() + i, second, 8);
  } else {
    result = {};
    for (uint64_t i = 0; i < size && result.bits == 0; ++i) {
      const uint64_t at = name == "memchr" ? i : size - 1 - i;
      if (character(first, at) == static_cast<uint8_t>(plain(second))) result = moved(first, at);
    }
  }
  if (!call.step.shape->empty()) *call.result() = result;
  return true;
}

bool Machine::call_on_strings(const Call& call, llvm::StringRef name) {
  const auto is = [&](const char* one, const char* kinds) {
    return name == one && takes(call.site, kinds);
  };
  const auto text = [&](unsigned number) { return string_at(call.argument(number)); };
  const auto found = [&](size_t at) {
    return at == std::string::npos ? Cell() : moved(call.argument(0), at);
  };
  const auto limit = [&](unsigned number) {
    return call.site.arg_size() > number ? plain(call.argument(number)) : UINT64_MAX;
  };
  Cell result;
  if (is("strlen", "p") || is("strnlen", "pi")) {
    result.bits = string_at(call.argument(0), limit(1)).size();
  } else if (is("strcmp", "pp") || is("strncmp", "ppi")) {
    const std::string first = string_at(call.argument(0), limit(2));
    result = order_of(first.compare(string_at(call.argument(1), limit(2))));
    if (result.bits != 0) record_equality(call, limit(2), /*ends_at_zero=*/true, result);
  } else if (is("strchr", "pi") || is("strrchr", "pi")) {
    const auto wanted = static_cast<char>(plain(call.argument(1)));
    result =
        found(name == "strchr" ? (text(0) + '\0').find(wanted) : (text(0) + '\0').rfind(wanted));
  } else if (is("strstr", "pp") || is("strpbrk", "pp")) {
    const std::string first = text(0);
    result = found(name == "strstr" ? first.find(text(1)) : first.find_first_of(text(1)));
  } else if (is("strspn", "pp") || is("strcspn", "pp")) {
    const std::string first = text(0);
    result.bits = std::min(first.size(), name == "strspn" ? first.find_first_not_of(text(1))
                                                          : first.find_first_of(text(1)));
  } else if (is("strcpy", "pp") || is("stpcpy", "pp") || is("strcat", "pp") ||
             is("strncat", "ppi") || is("strncpy", "ppi")) {
    std::string source = string_at(call.argument(1), limit(2));
    result = moved(call.argument(0), name == "stpcpy" ? source.size() : 0);
    if (name == "strncpy") spend(limit(2) / 4);
    source.resize(name == "strncpy" ? limit(2) : source.size() + 1);
    require(memory.object_of(call.argument(0).word()) != memory.object_of(call.argument(1).word()));
    put_bytes(moved(call.argument(0), name.ends_with("cat") ? text(0).size() : 0), source);
  } else if (is("abs", "i") || is("labs", "i") || is("llabs", "i")) {
    const unsigned width = (*call.step.given)[0].width;
    const SignedBits value = signed_of(plain(call.argument(0)), width);
    result = {.bits = static_cast<Bits>(value < 0 ? -value : value),
              .poison = call.argument(0).bits == Bits{1} << (width - 1)};
  } else if (is("isdigit", "i") || is("isascii", "i") || is("toascii", "i")) {
    const uint64_t code = plain(call.argument(0));
    result.bits = name == "toascii"
                      ? code & 0x7F
                      : static_cast<uint64_t>(name == "isascii" ? code < 128 : code - '0' < 10);
  } else {
    return false;
  }
  if (!call.step.shape->empty()) *call.result() = result;
  return true;
}

std::string Machine::spelled_string(const Cell& pointer, uint64_t most, bool wide) {
  if (!wide) return '"' + string_at(pointer, most) + '"';
  const auto* flag = llvm::mdconst::extract_or_null<llvm::ConstantInt>(
      layout_.modules[0]->getModuleFlag("wchar_size"));
  const uint64_t size = flag != nullptr ? flag->getZExtValue() : 4;
  std::string text;
  for (uint64_t at = 0; at < most; ++at) {
    uint64_t bytes = 0;
    for (uint64_t i = 0; i < size; ++i)
      bytes |= uint64_t{character(pointer, at * size + i)} << 8 * i;
    if (bytes == 0) break;
    text += fmt::format("\\x{:x}", bytes);
  }
  return "L\"" + text + '"';
}

Machine::Formatted Machine::formatted(const Call& call, unsigned format) {
  const std::string pattern = string_at(call.argument(format));
  const unsigned first = format + 1;
  const auto leaf_of = [&](unsigned number) -> const Leaf* {
    if (number >= call.site.arg_size() - first) return nullptr;
    const Shape& shape = code_.shape_of(call.site.getArgOperand(first + number)->getType());
    return shape.size() == 1 ? shape.data() : nullptr;
  };
  Formatted result;
  std::vector<std::string> values;
  const auto add_value = [&](unsigned number) {
    const Cell& cell = call.argument(first + number);
    if (leaf_of(number)->type->isPointerTy()) {
      result.pointers.push_back({.cell = cell, .leaf = leaf_of(number)});
    } else {
      require(cell.is_plain());
      values.push_back(world_.describe(cell, *leaf_of(number)));
    }
  };
  unsigned next = 0;
  for (llvm::StringRef rest = pattern; !rest.empty();) {
    const size_t literal = std::min(rest.find('%'), rest.size());
    result.text += rest.take_front(literal);
    rest = rest.drop_front(literal);
    if (rest.empty()) break;
    const std::optional<Conversion> one = read_conversion(rest, next);
    if (!one ||
        llvm::any_of(std::array{one->argument, one->width_argument, one->precision_argument},
                     [&](auto number) { return number && leaf_of(*number) == nullptr; })) {
      // What it then prints is undefined.
      require(false);
      result.text += rest;
      break;
    }
    if (one->letter == 'n') unsupported("a format with %n");
    rest = rest.drop_front(one->spelling.size());
    if (one->spelling == "%%") {
      result.text += '%';
    } else if (one->spelling == "%c") {
      result.text += static_cast<char>(plain(call.argument(first + *one->argument)));
    } else if (one->spelling == "%s") {
      result.text += string_at(call.argument(first + *one->argument));
    } else {
      result.text += one->spelling;
      result.complete = false;
      uint64_t most = one->precision.value_or(UINT64_MAX);
      if (one->width_argument) add_value(*one->width_argument);
      if (const auto number = one->precision_argument) {
        add_value(*number);
        // A negative one counts as none.
        most = static_cast<uint64_t>(
            signed_of(call.argument(first + *number).bits, leaf_of(*number)->width));
      }
      if (one->letter == 's') {
        values.push_back(spelled_string(call.argument(first + *one->argument), most, one->wide));
      } else if (one->argument) {
        add_value(*one->argument);
      }
    }
  }
  if (!values.empty()) result.text += fmt::format(" of {}", fmt::join(values, ", "));
  return result;
}

bool Machine::call_for_output(const Call& call, llvm::StringRef name) {
  const auto is = [&](const char* one, const char* kinds) {
    return name == one && takes(call.site, kinds);
  };
  std::string text;
  std::optional<unsigned> stream;
  if (is("sprintf", "pp.") || is("siprintf", "pp.") || is("snprintf", "pip.")) {
    Formatted made = formatted(call, name == "snprintf" ? 2 : 1);
    text = made.text;
    const uint64_t room = name == "snprintf" ? plain(call.argument(1)) : UINT64_MAX;
    // Passes leave other conversions alone. Those are an event, and give one character.
    if (!made.complete) {
      outside.show(
          {.verb = "formats", .subject = '"' + text + '"', .values = std::move(made.pointers)});
      text = "0";
    }
    if (room > 0) put_bytes(call.argument(0), text.substr(0, room - 1) + '\0');
    if (!call.step.shape->empty()) *call.result() = {.bits = text.size()};
    return true;
  }
  Event event{.verb = "prints"};
  if (is("printf", "p.") || is("iprintf", "p.") || is("fprintf", "pp.") || is("fiprintf", "pp.")) {
    if (name.starts_with("f")) stream = 0;
    Formatted made = formatted(call, stream ? 1 : 0);
    text = made.text;
    event.values = std::move(made.pointers);
  } else if (is("puts", "p") || is("fputs", "pp")) {
    text = string_at(call.argument(0)) + (name == "puts" ? "\n" : "");
  } else if (is("putchar", "i") || is("fputc", "ip")) {
    text = static_cast<char>(plain(call.argument(0)));
  } else if (is("fwrite", "piip")) {
    const Bits size = Bits{plain(call.argument(1))} * plain(call.argument(2));
    while (text.size() < size) text += static_cast<char>(character(call.argument(0), text.size()));
  } else {
    return false;
  }
  if (!stream && name.starts_with("f")) stream = call.site.arg_size() - 1;
  event.subject = '"' + text + '"';
  if (stream)
    event.values.push_back(
        {.cell = call.argument(*stream),
         .leaf = code_.shape_of(call.site.getArgOperand(*stream)->getType()).data()});
  if (!text.empty()) {
    outside.show(std::move(event));
    settle();
  }
  if (call.step.shape->empty()) return true;
  // A pass may fold the answer for no text, or for one byte, so it is the usual one.
  *call.result() = {.bits =
                        name == "fwrite" && !text.empty() ? call.argument(2).bits : text.size()};
  return true;
}

bool Machine::call_library(const Call& call) {
  const llvm::StringRef name = call.callee->getName();
  if (call.step.shape->size() > 1) return false;
  if (call.site.getType()->isFloatingPointTy()) {
    const bool narrow = call.site.getType()->isFloatTy() && name.ends_with("f");
    if (call_on_lanes(call, narrow ? name.drop_back() : name)) return true;
  }
  if (!call_allocator(call, name) && !call_on_memory(call, name) && !call_on_strings(call, name) &&
      !call_for_output(call, name)) {
    const bool parses = takes(call.site, "p.") && kParsers.contains(name.str());
    const bool folds = parses && layout_.at(call.argument(0).word()) != nullptr;
    if (folds || kUnmodelled.contains(name.str())) unsupported("a call of " + name.str());
    call.step.unmodelled = !parses && call.site.getCalledFunction() != nullptr;
    return false;
  }
  if (!call.step.shape->empty()) call.result()->bits &= mask_of((*call.step.shape)[0].width);
  return true;
}

}  // namespace optswarm::check
