#include "compiler/checks/byte_proof.h"

#include <llvm/CodeGen/MachineFunctionPass.h>

#include "check/bytes/proof.h"
#include "compiler/checks/recorder.h"

namespace optswarm {
namespace {

/// Nothing is written until the assembler has laid out every section.
class WatchedStream final : public llvm::raw_pwrite_stream {
 public:
  WatchedStream(llvm::raw_pwrite_stream& stream, std::function<void()> before_first_write)
      : raw_pwrite_stream(/*Unbuffered=*/true),
        stream_(stream),
        before_first_write_(std::move(before_first_write)) {}

 private:
  void write_impl(const char* data, size_t size) override {
    if (before_first_write_) std::exchange(before_first_write_, nullptr)();
    stream_.write(data, size);
  }
  void pwrite_impl(const char* data, size_t size, uint64_t offset) override {
    stream_.pwrite(data, size, offset);
  }
  [[nodiscard]] uint64_t current_pos() const override { return stream_.tell(); }

  llvm::raw_pwrite_stream& stream_;
  std::function<void()> before_first_write_;
};

class RecordCode final : public llvm::MachineFunctionPass {
 public:
  explicit RecordCode(std::shared_ptr<Recorder> recorder)
      : MachineFunctionPass(id), recorder_(std::move(recorder)) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    recorder_->add(function);
    return false;
  }

 private:
  static inline char id = 0;
  std::shared_ptr<Recorder> recorder_;
};

}  // namespace

struct ByteProof::State {
  /// The pass owns it, since it points into the code generator.
  std::weak_ptr<Recorder> recorder;
  std::unique_ptr<WatchedStream> stream;
  Record record;
};

ByteProof::ByteProof() : state_(std::make_shared<State>()) {}

llvm::Pass* ByteProof::pass_before(llvm::Pass& printer) {
  auto recorder = std::make_shared<Recorder>(printer);
  state_->recorder = recorder;
  return new RecordCode(std::move(recorder));
}

llvm::raw_pwrite_stream& ByteProof::watch(llvm::raw_pwrite_stream& object) {
  state_->record = {};
  state_->stream = std::make_unique<WatchedStream>(object, [&state = *state_] {
    if (const auto recorder = state.recorder.lock()) state.record = recorder->finish();
  });
  return *state_->stream;
}

std::vector<ByteProof::Function> ByteProof::check(std::string_view linked, std::string_view map,
                                                  std::string_view object) const {
  const Record& record = state_->record;
  std::vector<bytes::Verdict> verdicts = bytes::prove(record.listing, object, linked, map);
  Encodings encodings(record.triple);
  std::vector<Function> functions;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const bytes::Function& function = record.listing.functions[i];
    bytes::Verdict& verdict = verdicts[i];
    if (verdict.doubt.empty() && !verdict.code.empty())
      verdict.doubt = encodings.doubt(function, record.operations[i], verdict.code);
    functions.push_back({function.name, verdict.bytes, std::move(verdict.doubt)});
  }
  return functions;
}

}  // namespace optswarm
