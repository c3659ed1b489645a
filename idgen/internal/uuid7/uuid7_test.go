package uuid7_test

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/idgen/internal/uuid7"
)

// rfcTime is the moment of the example in RFC 9562, whose text opens 017f22e2-79b0.
var rfcTime = time.UnixMilli(1645557742000)

func millisecond(uuid [16]byte) int64 { return int64(binary.BigEndian.Uint64(uuid[:]) >> 16) }

func counter(uuid [16]byte) int64 {
	return int64(binary.BigEndian.Uint16(uuid[6:])&0xfff)<<4 | int64(uuid[8]>>2&0xf)
}

func TestLayoutIsTheRFCs(t *testing.T) {
	var g uuid7.Generator
	for range 100 {
		assert.Regexp(t, `^017f22e2-79b0-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, uuid7.String(g.At(rfcTime)))
	}
}

func TestIncreasesWhateverTheClockDoes(t *testing.T) {
	for name, clock := range map[string]func(i int) time.Time{
		"frozen":      func(int) time.Time { return rfcTime },
		"backwards":   func(i int) time.Time { return rfcTime.Add(-time.Duration(i) * time.Second) },
		"jittery":     func(i int) time.Time { return rfcTime.Add(time.Duration(i/10-i%3) * time.Millisecond) },
		"before 1970": func(i int) time.Time { return time.UnixMilli(int64(i - 5000)) },
	} {
		t.Run(name, func(t *testing.T) {
			var g uuid7.Generator
			var last [16]byte
			for i := range 10_000 {
				uuid := g.At(clock(i))
				require.Positive(t, slices.Compare(uuid[:], last[:]))
				require.Greater(t, uuid7.String(uuid), uuid7.String(last))
				last = uuid
			}
		})
	}
}

func TestAFullCounterCarriesIntoTheTime(t *testing.T) {
	var g uuid7.Generator
	last, count := g.At(rfcTime), 0
	for ; millisecond(last) == rfcTime.UnixMilli() && count <= 1<<16; count++ {
		uuid := g.At(rfcTime)
		require.Positive(t, slices.Compare(uuid[:], last[:]))
		last = uuid
	}
	assert.Greater(t, count, 1<<15)
	assert.Equal(t, rfcTime.UnixMilli()+1, millisecond(last))
}

func TestEveryRandomBitIsFresh(t *testing.T) {
	const count, bits = 10_000, 58
	var ones [bits]int
	seen := map[uint64]bool{}
	for range 2 {
		var g uuid7.Generator
		for range count / 2 {
			uuid := g.At(rfcTime)
			random := binary.BigEndian.Uint64(uuid[8:]) & (1<<bits - 1)
			seen[random] = true
			for bit := range ones {
				ones[bit] += int(random >> bit & 1)
			}
		}
	}
	assert.Len(t, seen, count)
	for bit, n := range ones {
		assert.InDelta(t, count/2, n, 500, "bit %d is off by ten standard deviations", bit)
	}
}

func TestOrderHoldsAcrossGoroutines(t *testing.T) {
	made := make([][]string, 8)
	var callers sync.WaitGroup
	for i := range made {
		callers.Go(func() {
			for range 2000 {
				made[i] = append(made[i], uuid7.NewString())
			}
		})
	}
	callers.Wait()

	after := uuid7.NewString()
	orders := map[string]bool{}
	for _, own := range made {
		assert.True(t, slices.IsSorted(append(own, after)))
		for _, text := range own {
			orders[text[:21]] = true // the time, the counter and 2 random bits
		}
	}
	assert.Len(t, orders, 8*2000)
}

func TestEachMillisecondsCounterStartsAtRandom(t *testing.T) {
	var g uuid7.Generator
	starts := map[int64]bool{}
	for i := range 100 {
		starts[counter(g.At(time.UnixMilli(rfcTime.UnixMilli()+int64(i))))] = true
	}
	assert.Greater(t, len(starts), 90)
}

func TestCallersThatRaceToANewMillisecondStayInOrder(t *testing.T) {
	const callers, each = 8, 20_000
	var (
		g               uuid7.Generator
		ticks, finished atomic.Int64 // finished is the order of some call that has returned
		descents        atomic.Int64
		all             sync.WaitGroup
	)
	orders := make([]int64, callers*each)
	for own := range slices.Chunk(orders, each) {
		all.Go(func() {
			for i := range own {
				before := finished.Load()
				uuid := g.At(time.UnixMilli(ticks.Add(1) / 3))
				if own[i] = millisecond(uuid)<<16 | counter(uuid); own[i] <= before {
					descents.Add(1)
				}
				finished.Store(own[i])
			}
		})
	}
	all.Wait()
	slices.Sort(orders)
	assert.Zero(t, descents.Load())
	assert.Zero(t, callers*each-len(slices.Compact(orders)), "orders that were repeated")
}
