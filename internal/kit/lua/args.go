package lua

import (
	"strconv"
	"time"
)

// Int returns n in decimal.
func Int[T ~int | ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// Millis returns d in whole milliseconds, rounded towards zero.
func Millis(d time.Duration) string { return Int(d.Milliseconds()) }

// Micros returns d in whole microseconds, rounded towards zero.
func Micros(d time.Duration) string { return Int(d.Microseconds()) }

// Flag returns "1" or "0".
func Flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}
