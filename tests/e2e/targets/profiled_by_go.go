package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"sync"
	"time"
)

var kept [][]byte

func work() {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		numbers := make([]int, 10000)
		for i := range numbers {
			numbers[i] = i * 7919 % 10007
		}
		sort.Ints(numbers) // sorts
	}
}

func hold() {
	for i := 0; i < 100; i++ {
		kept = append(kept, make([]byte, 1<<16)) // keeps
	}
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			lock.Lock()
			time.Sleep(5 * time.Millisecond)
			lock.Unlock() // releases
		}()
	}
	group.Wait()
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu"))
	work()
	pprof.StopCPUProfile()
	hold()
	contend()
	for i := 0; i < 1200; i++ {
		go func() { time.Sleep(time.Hour) }()
	}
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "mutex", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
