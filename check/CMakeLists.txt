add_subdirectory(audit)
add_subdirectory(emulator)
add_subdirectory(ir)
