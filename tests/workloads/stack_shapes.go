// Spends half of its time in a leaf without a frame that it calls directly, and half through a pointer.
package main

import "os"

var sum int
var pointer = leaf

// The work is in a register: on some CPUs the speed of a loop through memory depends on its caller.
//
//go:noinline
func leaf() {
	value := sum
	for i := 0; i < 1000000; i++ {
		value = value*value + i
	}
	sum = value
}

//go:noinline
func direct() {
	leaf()
}

//go:noinline
func indirect() {
	pointer()
}

//go:noinline
func large(index int) int {
	var padding [512]int
	padding[index&511] = index
	return padding[(index+1)&511]
}

//go:noinline
func last() int {
	return large(sum) + 1
}

// Its frames fit in a new goroutine's stack, and that of `large` does not.
//
//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return last()
	}
	return recurse(depth-1) + 1
}

//go:noinline
func grow(done chan int) {
	done <- recurse(25)
}

func main() {
	// With an argument, it grows the stacks of new goroutines until it is killed.
	for done := make(chan int); len(os.Args) > 1; sum += <-done {
		go grow(done)
	}
	for i := 0; i < 300; i++ {
		direct()
		indirect()
	}
}
