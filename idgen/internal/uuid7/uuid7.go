// Package uuid7 makes the time-ordered UUIDs of RFC 9562.
//
// Besides its version and variant, each holds 48 bits of Unix milliseconds, a
// 16-bit counter that starts at a random value in every millisecond, and 58 bits
// from ChaCha8 generators that crypto/rand seeds.
package uuid7

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// TextLen is the length of a UUID's canonical text.
const TextLen = 36

const (
	counterBits = 16
	randomBits  = 58
	version     = 0x7 << 12
	variant     = 0b10 << 62

	cacheLine = 128 // bytes, on the processors with the longest
)

var process Generator

// New returns a UUID greater than every one that this process has made before.
func New() [16]byte {
	s := takeSupply()
	uuid := process.next(s.clock.unixMilli(), s)
	supplies.Put(s)
	return uuid
}

// NewString is [New] as canonical text, which sorts as the bytes do.
func NewString() string { return String(New()) }

// Generator makes strictly increasing UUIDs. The zero value is ready to use, and
// safe for concurrent use.
type Generator struct {
	// last is the latest millisecond and counter, as one number. It is all that callers
	// share, and has its cache line to itself.
	_    [cacheLine]byte
	last atomic.Uint64
	_    [cacheLine]byte
}

// At returns the next UUID, given the time. If the clock has stood still or gone
// back it counts on from the last one, and a full counter carries into the time.
func (g *Generator) At(now time.Time) [16]byte {
	s := takeSupply()
	defer supplies.Put(s)
	return g.next(now.UnixMilli(), s)
}

func (g *Generator) next(millisecond int64, s *supply) [16]byte {
	start := uint64(max(millisecond, 0)) << counterBits
	for {
		order := g.last.Add(1)
		if order >= start {
			return compose(order, s.random.Uint64())
		}
		// Starting in the lower half leaves room for at least 32,768.
		first := start | s.random.Uint64()>>(64-counterBits+1)
		for ; order < start; order = g.last.Load() {
			if g.last.CompareAndSwap(order, first) {
				return compose(first, s.random.Uint64())
			}
		}
	}
}

// supply is a source of time and randomness that one caller has to itself.
type supply struct {
	clock  clock
	random mathrand.ChaCha8
}

var supplies sync.Pool

func takeSupply() *supply {
	if s, ok := supplies.Get().(*supply); ok {
		return s
	}
	var seed [32]byte
	_, _ = rand.Read(seed[:]) // documented never to fail
	s := new(supply)
	s.random.Seed(seed)
	return s
}

// clock reads the wall clock once a millisecond, and in between only the monotonic
// one, which halves the cost.
type clock struct {
	read        time.Time
	millisecond int64         // of read
	left        time.Duration // from read to the end of its millisecond
}

func (c *clock) unixMilli() int64 {
	if age := time.Since(c.read); age < 0 || age >= c.left {
		c.read = time.Now()
		c.millisecond = c.read.UnixMilli()
		c.left = time.Millisecond - time.Duration(c.read.Nanosecond())%time.Millisecond
	}
	return c.millisecond
}

func compose(order, random uint64) [16]byte {
	// The version and the variant cut the counter into its high 12 and low 4 bits.
	millisecond, counter := order>>counterBits, order&(1<<counterBits-1)
	var uuid [16]byte
	binary.BigEndian.PutUint64(uuid[:8], millisecond<<16|version|counter>>4)
	binary.BigEndian.PutUint64(uuid[8:], variant|(counter&0xf)<<randomBits|random>>(64-randomBits))
	return uuid
}

// String returns the canonical text of a UUID of any version.
func String(uuid [16]byte) string {
	return string(Append(make([]byte, 0, TextLen), uuid))
}

// Append appends what [String] returns.
func Append(text []byte, uuid [16]byte) []byte {
	text = append(hex.AppendEncode(text, uuid[:4]), '-')
	text = append(hex.AppendEncode(text, uuid[4:6]), '-')
	text = append(hex.AppendEncode(text, uuid[6:8]), '-')
	text = append(hex.AppendEncode(text, uuid[8:10]), '-')
	return hex.AppendEncode(text, uuid[10:])
}
