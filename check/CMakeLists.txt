add_subdirectory(audit)
add_subdirectory(ir)
add_subdirectory(proof)
