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

// It has no frame, so a walk by frame pointers would miss its caller.
//
//go:noinline
func leaf(rounds int) int {
	value := 1
	for ; rounds > 0; rounds-- {
		value = value*5 + rounds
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
