target triple = "x86_64-pc-linux-gnu"

declare void @use(i32)

define void @count(i32 %n) uwtable {
entry:
  %slot = alloca i32
  store i32 0, ptr %slot
  br label %loop
loop:
  %i = load i32, ptr %slot
  call void @use(i32 %i)
  call void @use(i32 1)
  %next = add i32 %i, 1
  store i32 %next, ptr %slot
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %out
out:
  ret void
}
