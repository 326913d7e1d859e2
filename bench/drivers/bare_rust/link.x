/* memory.x has the regions FLASH and RAM. */
INCLUDE memory.x
ENTRY(reset)
EXTERN(VECTORS)
PROVIDE(stack_top = ORIGIN(RAM) + LENGTH(RAM));
SECTIONS {
  .vectors : { KEEP(*(.vectors)) } >FLASH
  .text : { *(.text .text.*) } >FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } >FLASH
  .data : ALIGN(8) { data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(8); data_end = .; } >RAM AT>FLASH
  .bss (NOLOAD) : { *(.sbss .sbss.* .bss .bss.*) . = ALIGN(8); bss_end = .; } >RAM
  data_source = LOADADDR(.data);
  /* It is never loaded. A message's number is its symbol's address. */
  .log 1 (INFO) : { *(.log.*) }
  /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame) }
}
