package transport

import (
	"sync"
	"time"
)

// watchdog expires the batches whose time is up, with one timer for them all.
// Starting a timer can wake another of the runtime's threads, which a lone caller
// would otherwise pay for on every call.
type watchdog struct {
	mu      sync.Mutex
	watched map[*batch]struct{}
	timer   *time.Timer // nil unless running; due no later than any watched deadline
	closed  bool
}

// watch reports false after close. Deadlines must arrive in about rising order.
func (w *watchdog) watch(b *batch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	w.watched[b] = struct{}{}
	if w.timer == nil {
		w.timer = time.AfterFunc(time.Until(b.deadline), w.patrol)
	}
	return true
}

// release reports true if b has not expired, and now never will.
func (w *watchdog) release(b *batch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, watched := w.watched[b]
	delete(w.watched, b)
	return watched
}

// close expires every batch.
func (w *watchdog) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.patrol()
}

func (w *watchdog) patrol() {
	// A lane calls watch under its own lock, which expire takes too.
	for _, b := range w.overdue() {
		b.expire()
	}
}

// overdue removes the batches that must expire, and sets the timer for the rest.
func (w *watchdog) overdue() (due []*batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var next time.Duration
	for b := range w.watched {
		if left := time.Until(b.deadline); left <= 0 || w.closed {
			due = append(due, b)
			delete(w.watched, b)
		} else if next == 0 || left < next {
			next = left
		}
	}
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	if next > 0 {
		w.timer = time.AfterFunc(next, w.patrol)
	}
	return due
}
