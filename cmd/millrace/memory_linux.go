package main

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseStartUpCode unmaps the program's code, most of which was mapped only because some library's initializer lies
// near it. What runs again comes back from the system's file cache.
func releaseStartUpCode() {
	mappings, _ := os.ReadFile("/proc/self/maps") // without it, the code stays mapped
	here := reflect.ValueOf(releaseStartUpCode).Pointer()
	for line := range strings.Lines(string(mappings)) {
		var start, end uintptr
		// A packed executable's code has no file to come back from.
		if _, err := fmt.Sscanf(line, "%x-%x r-xp", &start, &end); err == nil && start <= here && here < end && strings.Contains(line, "/") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
