// A plug-in for QEMU 7 that prints "instructions N" when its guest ends. Debian has no package
// with QEMU's header, so the few functions that it needs are declared here.
#include <stdint.h>
#include <stdio.h>

struct block;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block*));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void*), void*);
size_t qemu_plugin_tb_n_insns(const struct block*);

int qemu_plugin_version = 1;
static unsigned long long count;

static void ran(unsigned core, void* length) { count += (uintptr_t)length; }

static void translated(uint64_t id, struct block* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, ran, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void ended(uint64_t id, void* unused) { fprintf(stderr, "instructions %llu\n", count); }

int qemu_plugin_install(uint64_t id, const void* about, int argc, char** argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_atexit_cb(id, ended, NULL);
  return 0;
}
