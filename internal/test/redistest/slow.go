package redistest

import "testing"

// Slow skips a test under -short. It is for one that takes more than about a second.
func Slow(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("too slow for -short")
	}
}
