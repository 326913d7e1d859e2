add_subdirectory(audit)
add_subdirectory(bytes)
add_subdirectory(ir)
add_subdirectory(proof)
