package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/redrally/redrally/stream"
)

// redriven is the result of either redrive.
type redriven struct {
	Redriven int        `json:"redriven"`
	Missing  missingIDs `json:"missing"`
}

func (r redriven) print(p *page) {
	p.linef("Redriven: %d", r.Redriven)
	r.Missing.print(p)
}

type purged struct {
	Purged  int        `json:"purged"`
	Missing missingIDs `json:"missing"`
}

func (r purged) print(p *page) {
	p.linef("Purged: %d", r.Purged)
	r.Missing.print(p)
}

// missingIDs were asked for and not found.
type missingIDs []string

func (ids missingIDs) print(p *page) {
	for _, id := range ids {
		p.line("Not found: " + stored(id))
	}
}

// checkSelection makes sure that a change was asked for in so many words.
func (o *options) checkSelection(verb string, ids []string) error {
	if o.all == (len(ids) > 0) {
		return usagef("give either the IDs to %s or -all", verb)
	}
	return nil
}

// selection is the IDs that a redrive or a purge was given, and whether each has been found.
type selection map[string]bool

func selectIDs(ids []string) selection {
	chosen := selection{}
	for _, id := range ids {
		chosen[id] = false
	}
	return chosen
}

// takes reports whether id is among them. No IDs stand for all.
func (s selection) takes(id string) bool {
	_, listed := s[id]
	if listed {
		s[id] = true
	}
	return listed || len(s) == 0
}

func (s selection) takesLetter(letter stream.DeadLetter) bool { return s.takes(letter.ID) }

func (s selection) redriven(count int, err error) (result, error) {
	missing, err := s.missing(err)
	return redriven{count, missing}, err
}

func (s selection) purged(count int, err error) (result, error) {
	missing, err := s.missing(err)
	return purged{count, missing}, err
}

// missing lists what a search did not find. If the search failed, that is unknown.
func (s selection) missing(failure error) (missingIDs, error) {
	ids := missingIDs{}
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if failure == nil && !s[id] {
			ids = append(ids, id)
		}
	}
	if len(ids) > 0 {
		return ids, fmt.Errorf("%d of the IDs were %w", len(ids), errNotFound)
	}
	return ids, failure
}
