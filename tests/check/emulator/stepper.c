// Runs single instructions under qemu-user, for instructions_test.cc. Each case is put among
// undefined instructions, so a signal ends it wherever it goes. The handler writes out what the
// case has left, and returns into the next one.

typedef unsigned long Word;
typedef unsigned long long Wide;

enum { kCode = 0x20000000, kCodeBytes = 0x4000, kData = 0x30000000, kDataBytes = 256 };

struct State {
  Wide registers[64];
  Wide pc;
  unsigned char code[16];
  unsigned char data[kDataBytes];
};

__asm__(".data\n.balign 8\ncases: .incbin \"cases.bin\"\ncases_end:\n.text");
extern struct State cases[], cases_end[];

#ifdef __arm__
enum { kExit = 1, kWrite = 4, kMap = 192, kOnSignal = 174, kSignalStack = 186 };
#define REGISTER(n) "r" #n
#define NUMBER "r7"
#define CALL "svc 0"
#else
enum { kExit = 93, kWrite = 64, kMap = 222, kOnSignal = 134, kSignalStack = 132 };
#define REGISTER(n) "a" #n
#define NUMBER "a7"
#define CALL "ecall"
#endif

static void call(Word number, Word a, Word b, Word c, Word d) {
  register Word r0 __asm__(REGISTER(0)) = a, r1 __asm__(REGISTER(1)) = b;
  register Word r2 __asm__(REGISTER(2)) = c, r3 __asm__(REGISTER(3)) = d;
  register Word r4 __asm__(REGISTER(4)) = -1, r5 __asm__(REGISTER(5)) = 0;
  register Word which __asm__(NUMBER) = number;
  __asm__ volatile(CALL
                   : "+r"(r0)
                   : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(which)
                   : "memory");
}

static void move(Word* word, Wide* kept, int saves) {
  if (saves) *kept = *word;
  if (!saves) *word = *kept;
}

// The indexes are those of Linux's ucontext.
static void exchange(Word* context, struct State* state, int saves) {
  Wide* kept = state->registers;
#ifdef __arm__
  for (int i = 0; i < 15; ++i) move(&context[8 + i], &kept[i], saves);
  for (int i = 0; i < 32; ++i) move(&context[60 + i], &kept[32 + i], saves);
  move(&context[23], &state->pc, saves);
  Word *flags = &context[24], *float_flags = &context[124];
  if (saves) {
    for (int i = 0; i < 4; ++i) kept[16 + i] = *flags >> (31 - i) & 1;
    kept[20] = 0;
    for (int i = 0; i < 4; ++i) kept[20] |= (*flags >> (16 + i) & 1) * 0xff << 8 * i;
    kept[21] = *float_flags >> 28;
  } else {
    *flags = 0x30;  // Thumb, in user mode.
    for (int i = 0; i < 4; ++i)
      *flags |= kept[16 + i] << (31 - i) | (kept[20] >> 8 * i & 1) << (16 + i);
    *float_flags = kept[21] << 28;
  }
#else
  Word* registers = context + (sizeof(Word) == 8 ? 22 : 40);
  move(registers, &state->pc, saves);
  for (int i = 1; i < 32; ++i) move(&registers[i], &kept[i], saves);
#endif
}

static void copy(volatile unsigned char* to, const volatile unsigned char* from, int bytes) {
  while (bytes-- > 0) *to++ = *from++;
}

static void on_signal(int number, void* info, void* context) {
  static struct State* current;
  if (current) {
    exchange(context, current, 1);
    copy(current->data, (void*)kData, kDataBytes);
    call(kWrite, 1, (Word)current, sizeof *current, 0);
  }
  current = current ? current + 1 : cases;
  if (current == cases_end) call(kExit, 0, 0, 0, 0);
  copy((void*)kData, current->data, kDataBytes);
  copy((void*)(Word)current->pc, current->code, sizeof current->code);
  exchange(context, current, 0);
}

void _start(void) {
  static char stack[1 << 16];
  static Word signal_stack[] = {(Word)stack, 0, sizeof stack};
  // SA_SIGINFO and SA_ONSTACK, for SIGILL, SIGTRAP, SIGBUS and SIGSEGV.
  static Word action[8] = {(Word)on_signal, 0x08000004};
  call(kSignalStack, (Word)signal_stack, 0, 0, 0);
  for (int number = 4; number <= 11; ++number) call(kOnSignal, number, (Word)action, 0, 8);
  call(kMap, kCode, kCodeBytes, 7, 0x32);
  call(kMap, kData, kDataBytes, 3, 0x32);
#ifdef __arm__
  for (volatile unsigned short* half = (void*)kCode; half < (unsigned short*)(kCode + kCodeBytes);
       ++half)
    *half = 0xde80 | ((Word)half & 0x7e);
#endif
  __builtin_trap();
}
