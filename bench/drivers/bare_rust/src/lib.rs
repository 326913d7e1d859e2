//! A board under QEMU: start-up code, a vector table, a heap, a console and a log.
#![no_std]

use core::alloc::{GlobalAlloc, Layout};
use core::arch::{asm, global_asm};
use core::fmt::{self, Write};
use core::ptr::{addr_of, addr_of_mut};

extern "C" {
    static mut data_start: u32;
    static mut data_end: u32;
    static mut bss_end: u32;
    static data_source: u32;
    #[cfg(target_arch = "arm")]
    fn reset();
    fn main();
}

static mut TRAPS: u32 = 0;

#[cfg(target_arch = "arm")]
mod chip {
    use super::*;

    global_asm!(
        ".section .text.reset; .globl reset; .type reset, %function; .thumb_func",
        "reset: ldr r0, =stack_top; mov sp, r0; bl start"
    );

    unsafe extern "C" fn on_service_call() {
        TRAPS += 1;
    }

    unsafe extern "C" fn on_fault() {
        leave(2);
    }

    extern "C" {
        fn stack_top();
    }

    #[no_mangle]
    #[link_section = ".vectors"]
    static VECTORS: [Option<unsafe extern "C" fn()>; 12] = {
        let mut table: [Option<unsafe extern "C" fn()>; 12] = [Some(on_fault); 12];
        table[0] = Some(stack_top);
        table[1] = Some(reset);
        table[11] = Some(on_service_call);
        table
    };

    pub unsafe fn trap() {
        asm!("svc 0");
    }

    pub unsafe fn host(service: usize, argument: usize) {
        asm!("bkpt 0xab", inout("r0") service => _, in("r1") argument);
    }
}

#[cfg(target_arch = "riscv32")]
mod chip {
    use super::*;

    global_asm!(
        ".section .vectors, \"ax\"; .globl reset, VECTORS",
        "reset: la sp, stack_top; la t0, VECTORS; csrw mtvec, t0; tail start",
        ".balign 4",
        "VECTORS: csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; call {handler}; mret",
        handler = sym on_trap
    );

    unsafe extern "C" fn on_trap() {
        TRAPS += 1;
    }

    pub unsafe fn trap() {
        asm!("ecall", clobber_abi("C"));
    }

    #[inline(never)]
    pub unsafe fn host(service: usize, argument: usize) {
        asm!(
            ".balign 16; .option push; .option norvc",
            "slli zero, zero, 31; ebreak; srai zero, zero, 7; .option pop",
            inout("a0") service => _, in("a1") argument
        );
    }
}

#[no_mangle]
unsafe extern "C" fn start() -> ! {
    let (mut to, mut from) = (addr_of_mut!(data_start), addr_of!(data_source));
    while to < addr_of_mut!(bss_end) {
        to.write_volatile(if to < addr_of_mut!(data_end) { from.read_volatile() } else { 0 });
        (to, from) = (to.wrapping_add(1), from.wrapping_add(1));
    }
    chip::trap();
    log!("traps taken", addr_of!(TRAPS).read_volatile());
    main();
    leave(0)
}

fn leave(status: usize) -> ! {
    let ending = [0x20026, status];
    loop {
        unsafe { chip::host(0x20, ending.as_ptr() as usize) }
    }
}

pub struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| unsafe { chip::host(3, addr_of!(byte) as usize) });
        Ok(())
    }
}

#[macro_export]
macro_rules! say {
    ($($part:tt)*) => {{ let _ = core::fmt::Write::write_fmt(
        &mut $crate::Console, format_args!("{}\n", format_args!($($part)*))); }};
}

/// Sends only a number. The text is the name of a symbol, which the host looks up.
#[macro_export]
macro_rules! log {
    ($text:literal, $value:expr) => {{
        #[link_section = concat!(".log.", $text)]
        #[export_name = concat!("{\"log\": \"", $text, "\"}")]
        static MESSAGE: u8 = 0;
        $crate::send(core::ptr::addr_of!(MESSAGE) as u16, $value as u32)
    }};
}

pub fn send(message: u16, value: u32) {
    say!("log {message} {value}");
}

#[panic_handler]
fn stop(reason: &core::panic::PanicInfo) -> ! {
    say!("{reason}");
    leave(1)
}

const HEAP_BYTES: usize = 1 << 20;
static mut HEAP: [u64; HEAP_BYTES / 8] = [0; HEAP_BYTES / 8];
static mut TAKEN: usize = 0;

struct Heap;

unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let place = TAKEN.next_multiple_of(layout.align());
        TAKEN = place + layout.size();
        if TAKEN > HEAP_BYTES {
            return core::ptr::null_mut();
        }
        addr_of_mut!(HEAP).cast::<u8>().add(place)
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Heap = Heap;
