package faultproxy

import (
	"io"
	"slices"
	"sync"
	"time"
)

// packet is how much of one connection's traffic goes before the others get their turn.
const packet = 16 << 10

// Delay adds rtt to every round trip, without limiting how much is on its way. Zero ends it.
// The whole delay falls on what the server sends, since a timer is good to a millisecond at best.
func (p *Proxy) Delay(rtt time.Duration) { p.delay.Store(int64(rtt)) }

// Limit caps each direction's bandwidth, which all connections share. Zero ends it.
func (p *Proxy) Limit(bytesPerSecond int) {
	p.toServer.setRate(bytesPerSecond)
	p.toClient.setRate(bytesPerSecond)
}

// bandwidth is one direction of a link.
type bandwidth struct {
	mu   sync.Mutex
	rate int
	free time.Time // when all that was taken so far has passed
}

func (b *bandwidth) setRate(rate int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rate, b.free = rate, time.Time{}
}

// take returns how many of n bytes pass next, and how long that takes.
func (b *bandwidth) take(n int) (int, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rate == 0 {
		return n, 0
	}
	// A little credit makes up for sleeps that end late.
	now := time.Now()
	if earliest := now.Add(-3 * time.Millisecond); b.free.Before(earliest) {
		b.free = earliest
	}
	n = min(n, packet, max(b.rate/200, 1))
	b.free = b.free.Add(time.Duration(n) * time.Second / time.Duration(b.rate))
	return n, b.free.Sub(now)
}

// limitedWriter writes no faster than its share of a bandwidth.
type limitedWriter struct {
	to        io.Writer
	bandwidth *bandwidth
}

func (w limitedWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		n, takes := w.bandwidth.take(len(data) - written)
		time.Sleep(takes)
		n, err = w.to.Write(data[written : written+n])
		written += n
	}
	return written, err
}

// delayLine passes on what is written to it after the proxy's delay.
type delayLine struct {
	to    io.Writer
	proxy *Proxy

	mu      sync.Mutex
	pending []delayed
	moving  sync.WaitGroup
}

type delayed struct {
	data []byte
	due  time.Time
}

func (d *delayLine) Write(data []byte) (int, error) {
	delay := time.Duration(d.proxy.delay.Load())
	d.mu.Lock()
	if delay == 0 && len(d.pending) == 0 {
		d.mu.Unlock()
		return d.to.Write(data)
	}
	defer d.mu.Unlock()
	if d.pending = append(d.pending, delayed{slices.Clone(data), time.Now().Add(delay)}); len(d.pending) == 1 {
		first := d.pending[0]
		d.moving.Go(func() { d.deliver(first) })
	}
	return len(data), nil
}

// deliver runs until nothing is pending. What it is writing stays pending meanwhile.
func (d *delayLine) deliver(next delayed) {
	for more := true; more; {
		time.Sleep(time.Until(next.due))
		_, _ = d.to.Write(next.data) // the client may have left
		d.mu.Lock()
		d.pending[0] = delayed{}
		d.pending = d.pending[1:]
		if more = len(d.pending) > 0; more {
			next = d.pending[0]
		}
		d.mu.Unlock()
	}
}
