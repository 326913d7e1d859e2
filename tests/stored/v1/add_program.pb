Z0
v1*
(
f.ll: define i32 @f() {
  ret i32 1
}
