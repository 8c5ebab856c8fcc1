"""The programs that users look at pyperfd's output with: a terminal, a browser and `go tool pprof`."""
