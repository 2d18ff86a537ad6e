// Writes Go's own CPU and heap profiles of itself, as cpu.pprof and heap.pprof. After it has
// replaced its memory, it writes later.pprof, and legacy.txt in the legacy text format.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte
var sum uint64

func inlined(value uint64) uint64 {
	return value * value % 1000003
}

//go:noinline
func work(rounds uint64) {
	for i := uint64(0); i < rounds; i++ {
		sum = inlined(sum + i)
	}
	kept = append(kept, make([]byte, rounds/10))
}

//go:noinline
func replace() {
	kept = [][]byte{make([]byte, 32<<20)}
}

func main() {
	runtime.MemProfileRate = 4096
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	for start := time.Now(); len(kept) < 50 || time.Since(start) < 500*time.Millisecond; {
		work(1000000)
	}
	pprof.StopCPUProfile()
	heap, _ := os.Create("heap.pprof")
	runtime.GC()
	pprof.WriteHeapProfile(heap)

	replace()
	runtime.GC()
	later, _ := os.Create("later.pprof")
	pprof.WriteHeapProfile(later)
	legacy, _ := os.Create("legacy.txt")
	pprof.Lookup("heap").WriteTo(legacy, 1)
}
