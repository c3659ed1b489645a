package main

import (
	"sync"
	"time"
)

const journalSize = 20

// journal is the latest things that went wrong or were put right.
type journal struct {
	mu    sync.Mutex
	notes []note // oldest first
	count int
}

type note struct {
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	Text   string    `json:"text"`
	Mended bool      `json:"mended"`
}

func (j *journal) broke(text string)  { j.add(note{Text: text}) }
func (j *journal) mended(text string) { j.add(note{Text: text, Mended: true}) }

func (j *journal) add(n note) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.count++
	n.Number, n.At = j.count, time.Now()
	j.notes = keepLast(journalSize, j.notes, n)
}

func (j *journal) recent() []note {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]note{}, j.notes...)
}
