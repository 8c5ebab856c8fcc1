// A library whose calls from C run on a goroutine's stack, and go back to the thread's for more C.
package main

/*
static __attribute__((noinline)) long c_leaf(long rounds)
{
	volatile long sum = 0;

	while (rounds--)
		sum += rounds;
	return sum;
}
*/
import "C"

import "time"

// It has no frame, so a walk by frame pointers would miss its caller.
//
//go:noinline
func leaf(rounds int) int {
	value := 1
	for ; rounds > 0; rounds-- {
		// This becomes a computed jump.
		switch rounds & 7 {
		case 0:
			value = value*5 + rounds
		case 1:
			value = value*7 - rounds
		case 2:
			value = value ^ rounds<<1
		case 3:
			value = value*3 + 11
		case 4:
			value = value - rounds>>2
		case 5:
			value = value*9 ^ rounds
		case 6:
			value = value + rounds*13
		case 7:
			value = value ^ 1234
		}
	}
	return value
}

//go:noinline
func middle(rounds int) int {
	return leaf(rounds) ^ rounds
}

//export StayInGo
func StayInGo(rounds C.long) C.long {
	return C.long(middle(int(rounds)))
}

//go:noinline
func deepen(depth int) int {
	var filler [64]int
	if depth > 0 {
		filler[depth&63] = deepen(depth - 1)
	}
	return filler[(depth+1)&63] + depth
}

// The runtime copies the growing stack from the thread's own.
//
//export Grow
func Grow(depth C.long) C.long {
	return C.long(deepen(int(depth)))
}

// The kernel's clock code runs on the thread's stack.
//
//export ReadClock
func ReadClock(rounds C.long) {
	for ; rounds > 0; rounds-- {
		time.Now()
	}
}

//export ReturnToC
func ReturnToC(rounds C.long) C.long {
	return C.c_leaf(rounds) ^ rounds
}

// The caller's thread is locked to its goroutine, so one of Go's own threads does the work.
//
//export HandOver
func HandOver(rounds C.long) C.long {
	result := make(chan int)
	go worker(int(rounds), result)
	return C.long(<-result)
}

//go:noinline
func worker(rounds int, result chan int) {
	result <- middle(rounds)
}

func main() {}
