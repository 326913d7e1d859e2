// Debian's CAF is not instrumented, so ThreadSanitizer misses the order that its lock-free
// mailboxes and reference counts give. These stand in front of CAF's own functions and state just
// that order.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <caf/scheduled_actor.hpp>

namespace {

template <class Function>
Function* cafs_own(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

}  // namespace

namespace caf {

void scheduled_actor::enqueue(mailbox_element_ptr ptr, execution_unit* eu) {
  static auto* const own = cafs_own<void(scheduled_actor*, mailbox_element_ptr, execution_unit*)>(
      "_ZN3caf15scheduled_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_"
      "6detail8disposerEEPNS_"
      "14execution_unitE");
  __tsan_release(ptr.get());
  // For a message that is thrown away unread when the actor ends.
  __tsan_release(&mailbox_);
  own(this, std::move(ptr), eu);
}

invoke_message_result scheduled_actor::consume(mailbox_element& x) {
  static auto* const own = cafs_own<invoke_message_result(scheduled_actor*, mailbox_element&)>(
      "_ZN3caf15scheduled_actor7consumeERNS_15mailbox_elementE");
  __tsan_acquire(&x);
  return own(this, x);
}

bool scheduled_actor::cleanup(error&& fail_state, execution_unit* host) {
  static auto* const own = cafs_own<bool(scheduled_actor*, error&&, execution_unit*)>(
      "_ZN3caf15scheduled_actor7cleanupEONS_5errorEPNS_14execution_unitE");
  __tsan_acquire(&mailbox_);
  return own(this, std::move(fail_state), host);
}

void intrusive_ptr_release(actor_control_block* x) {
  static auto* const own = cafs_own<void(actor_control_block*)>(
      "_ZN3caf21intrusive_ptr_releaseEPNS_19actor_control_blockE");
  __tsan_release(x);
  if (x->strong_refs.load(std::memory_order_relaxed) == 1) __tsan_acquire(x);
  own(x);
}

}  // namespace caf
