# Parsing the same headers again for each file would be much of the build's time.
set(common_headers <algorithm> <chrono> <filesystem> <functional> <iostream> <map> <memory>
  <optional> <set> <thread> <fmt/format.h> <google/protobuf/generated_message_reflection.h>
  <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)
set(ir_headers ${common_headers} <llvm/IR/InstIterator.h> <llvm/IR/Instructions.h> <llvm/IR/Module.h>
  <llvm/IR/PassManager.h> <llvm/Target/TargetMachine.h>)
set(machine_headers <algorithm> <map> <set> <llvm/CodeGen/MachineInstrBuilder.h>
  <llvm/CodeGen/MachineModuleInfo.h> <llvm/CodeGen/TargetInstrInfo.h> <llvm/IR/Module.h>
  <llvm/Target/TargetMachine.h>)
file(CONFIGURE OUTPUT no_code.cc CONTENT "")
foreach(kind common ir machine)
  add_library(${kind}_headers OBJECT ${PROJECT_BINARY_DIR}/no_code.cc)
  target_link_libraries(${kind}_headers PRIVATE fmt::fmt Threads::Threads)
  target_precompile_headers(${kind}_headers PRIVATE ${${kind}_headers})
endforeach()
optswarm_use_llvm(ir_headers)
optswarm_use_llvm(machine_headers)
