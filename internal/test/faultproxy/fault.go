package faultproxy

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// patience is how long a test waits for a fault before it fails.
const patience = 30 * time.Second

// Match picks the request that a fault applies to, given its name and arguments.
// It is never shown a handshake, a test of a connection, a subscription or a topology query, and
// is called under the proxy's lock.
type Match func(args []string) bool

// Any matches every request.
func Any([]string) bool { return true }

// Command matches a plain command by its name in capitals.
func Command(name string) Match {
	return func(args []string) bool { return strings.ToUpper(args[0]) == name }
}

// Script matches a script by its file name, such as "release.lua". It relies on
// the client sending source while a fault is armed, as redistest's clients do.
func Script(file string) Match {
	return func(args []string) bool { return len(args) > 1 && strings.HasPrefix(args[1], "-- "+file+"\n") }
}

// OneIn matches a seeded random share of the requests, and always one of the first n: how
// many requests a test makes depends on how its calls happen to merge.
func OneIn(n int, seed uint64) Match {
	random := rand.New(rand.NewPCG(seed, 0))
	seen, matched := 0, false
	return func([]string) bool {
		seen++
		match := random.IntN(n) == 0 || seen == n && !matched
		matched = matched || match
		return match
	}
}

type action uint8

const (
	dropReply action = iota
	holdRequest
	holdReply
)

// Fault is something that will happen to the next matching request.
type Fault struct {
	action action
	match  Match
	repeat bool
	hits   atomic.Int64
	link   *link // set before struck is closed

	struck, released, answered chan struct{}
	strike, release            sync.Once
}

// DropReply lets the next matching request run, and cuts the connection in place
// of its reply.
func (p *Proxy) DropReply(match Match) *Fault {
	return p.arm(&Fault{action: dropReply, match: match})
}

// DropReplies is DropReply for every matching request, until Disarm.
func (p *Proxy) DropReplies(match Match) *Fault {
	return p.arm(&Fault{action: dropReply, match: match, repeat: true})
}

// HoldRequest keeps the next matching request, and what follows it on that
// connection, from Redis until Release. It is delivered even if the client has
// gone by then.
func (p *Proxy) HoldRequest(match Match) *Fault {
	return p.arm(&Fault{action: holdRequest, match: match})
}

// HoldReply lets the next matching request run, and keeps its reply, and those
// that follow on that connection, from the client until Release.
func (p *Proxy) HoldReply(match Match) *Fault {
	return p.arm(&Fault{action: holdReply, match: match})
}

func (p *Proxy) arm(f *Fault) *Fault {
	f.struck, f.released, f.answered = make(chan struct{}), make(chan struct{}), make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = append(p.armed, f)
	return f
}

// Armed reports whether a fault is waiting for a request.
func (p *Proxy) Armed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.armed) > 0
}

// Disarm removes the faults that are waiting for a request.
func (p *Proxy) Disarm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = nil
}

// claim returns the fault that applies to a request, if any.
func (p *Proxy) claim(args []string) *Fault {
	switch strings.ToUpper(args[0]) {
	case "HELLO", "AUTH", "CLIENT", "SELECT", "PING", "CLUSTER", "COMMAND", "INFO", "ASKING",
		"SUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE", "DISCARD", "PUBLISH", "QUIT":
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, f := range p.armed {
		if f.match(args) {
			if !f.repeat {
				p.armed = slices.Delete(p.armed, i, i+1)
			}
			return f
		}
	}
	return nil
}

func (f *Fault) hit(l *link) {
	f.hits.Add(1)
	f.strike.Do(func() {
		f.link = l
		close(f.struck)
	})
}

// Hits returns how often the fault has happened.
func (f *Fault) Hits() int64 { return f.hits.Load() }

// Wait returns once the fault has happened, and fails the test if it never does.
func (f *Fault) Wait(tb testing.TB) {
	tb.Helper()
	await(tb, f.struck, "no request met the fault")
}

// CutClient waits for the fault and closes the client's end of that connection, so
// that the client moves on while a held request is still under way.
func (f *Fault) CutClient(tb testing.TB) {
	tb.Helper()
	f.Wait(tb)
	_ = f.link.client.Close()
}

// Release lets a held request or reply go on, and returns once Redis has answered.
func (f *Fault) Release(tb testing.TB) {
	tb.Helper()
	f.Wait(tb)
	await(tb, f.LetGo(), "Redis did not answer the released request")
}

// LetGo is Release without the waiting. The channel is closed if Redis answers.
func (f *Fault) LetGo() <-chan struct{} {
	f.release.Do(func() { close(f.released) })
	return f.answered
}

func await(tb testing.TB, event <-chan struct{}, complaint string) {
	tb.Helper()
	select {
	case <-event:
	case <-time.After(patience):
		tb.Fatal("faultproxy: " + complaint)
	}
}
