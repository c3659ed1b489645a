package ratelimit

import (
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// These bounds keep every figure in the scripts exact in a double.
const (
	maxCount    int64 = 1e12
	maxLogCount int64 = 100_000
	maxSpan           = 50 * 365 * 24 * time.Hour
	minWindow         = time.Millisecond
	maxDivisor  int64 = 1 << 52
)

type algorithm uint8

const (
	tokenBucket algorithm = iota + 1
	leakyBucket
	slidingWindow
	slidingLog
	fixedWindow
)

// Limit is an algorithm and its figures. Limits are comparable. A wrong figure is
// reported where the Limit is used, by [New] or by the calls on a view.
type Limit struct {
	algorithm algorithm
	count     int // for each period
	period    time.Duration
	quota     int
	queue     int
}

// TokenBucket admits burst at once and earns rate back in each per, continuously.
// It is the cheapest algorithm, and the one to pick unless another is called for.
func TokenBucket(rate int, per time.Duration, burst int) Limit {
	return Limit{algorithm: tokenBucket, count: rate, period: per, quota: burst}
}

// LeakyBucket spaces calls evenly, rate in each per, with no burst. Up to queue
// callers of [Limiter.Wait] line up for their turn.
func LeakyBucket(rate int, per time.Duration, queue int) Limit {
	return Limit{algorithm: leakyBucket, count: rate, period: per, quota: 1, queue: queue}
}

// SlidingWindow admits about limit in any window. It counts in fixed windows and
// weighs the previous one by how much of it the sliding window still covers.
func SlidingWindow(limit int, window time.Duration) Limit {
	return Limit{algorithm: slidingWindow, count: limit, period: window, quota: limit}
}

// SlidingLog admits at most limit in any window, exactly, by remembering each
// call. The limit can be up to 100,000.
func SlidingLog(limit int, window time.Duration) Limit {
	return Limit{algorithm: slidingLog, count: limit, period: window, quota: limit}
}

// FixedWindow admits limit in each window. Windows are counted from the Unix
// epoch, so one of 24 hours starts at midnight UTC. Twice the limit can pass in a
// moment, half on each side of a boundary.
func FixedWindow(limit int, window time.Duration) Limit {
	return Limit{algorithm: fixedWindow, count: limit, period: window, quota: limit}
}

// Quota returns the most that the limit admits at once: a bucket's burst, or a
// window's limit.
func (l Limit) Quota() int { return l.quota }

// Window returns the time in which [Limit.Quota] is earned: a window's length, or
// the time that an empty bucket takes to fill.
func (l Limit) Window() time.Duration { return l.timeFor(l.quota) }

// String returns the call that makes the limit, such as "FixedWindow(5, 1m0s)".
func (l Limit) String() string {
	switch l.algorithm {
	case tokenBucket:
		return fmt.Sprintf("TokenBucket(%d, %v, %d)", l.count, l.period, l.quota)
	case leakyBucket:
		return fmt.Sprintf("LeakyBucket(%d, %v, %d)", l.count, l.period, l.queue)
	case slidingWindow:
		return fmt.Sprintf("SlidingWindow(%d, %v)", l.count, l.period)
	case slidingLog:
		return fmt.Sprintf("SlidingLog(%d, %v)", l.count, l.period)
	case fixedWindow:
		return fmt.Sprintf("FixedWindow(%d, %v)", l.count, l.period)
	default:
		return "Limit{}"
	}
}

func (l Limit) isBucket() bool { return l.algorithm == tokenBucket || l.algorithm == leakyBucket }

// timeFor returns the time in which n is earned, rounded up. It saturates.
func (l Limit) timeFor(n int) time.Duration {
	if n <= 0 || l.count <= 0 || l.period <= 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(n), uint64(l.period))
	if high >= uint64(l.count) {
		return math.MaxInt64
	}
	quotient, remainder := bits.Div64(high, low, uint64(l.count))
	return time.Duration(min(quotient, math.MaxInt64-1) + min(remainder, 1))
}

// interval returns the time that a bucket takes to earn a token, in microseconds,
// as a fraction in its lowest terms.
func (l Limit) interval() (numerator, denominator int64) {
	numerator, denominator = int64(l.period), int64(l.count)*int64(time.Microsecond)
	divisor := numerator
	for rest := denominator; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	return numerator / divisor, denominator / divisor
}

func (l Limit) check() error {
	if problem := l.problem(); problem != "" {
		return errs.Invalidf("%v: %s", l, problem)
	}
	return nil
}

func (l Limit) problem() string {
	switch {
	case l.algorithm == 0:
		return "a limit must be made by TokenBucket or one of its siblings"
	case l.isBucket():
		return l.bucketProblem()
	case l.count < 1 || int64(l.count) > maxCount:
		return "the limit must be from 1 to 10^12"
	case l.algorithm == slidingLog && int64(l.count) > maxLogCount:
		return "a log's limit must be at most 100,000; use SlidingWindow for more"
	case l.period < minWindow || l.period > maxSpan:
		return "the window must be from 1ms to 50 years"
	}
	return ""
}

func (l Limit) bucketProblem() string {
	switch {
	case l.count < 1 || int64(l.count) > maxCount:
		return "the rate must be from 1 to 10^12"
	case l.period <= 0 || l.period > maxSpan:
		return "the period must be positive and at most 50 years"
	case l.quota < 1 || int64(l.quota) > maxCount:
		return "the burst must be from 1 to 10^12"
	case l.queue < 0:
		return "the queue must not be negative"
	case l.timeFor(max(l.quota, l.queue)) > maxSpan:
		return "the bucket must fill, and its queue drain, within 50 years"
	}
	if numerator, _ := l.interval(); numerator >= maxDivisor {
		return "a period this long must be a whole number of microseconds"
	}
	return ""
}

// microseconds rounds up to the resolution of Redis's clock.
func microseconds(d time.Duration) int64 { return ceilDiv(int64(d), int64(time.Microsecond)) }

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
