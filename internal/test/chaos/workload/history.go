package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/redrally/redrally"
)

type rawCall = Call[json.RawMessage, json.RawMessage]

// History is what one workload's processes did, and what was done to them.
type History struct {
	Span             // from before the first client until the last had gone
	Faults   []Fault // in the order of their starts
	Replicas int     // as in Env

	calls map[string][]rawCall
}

// Read adds the journal of a process, which was gone at the given time.
func (h *History) Read(path string, process int, gone time.Time) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if h.calls == nil {
		h.calls = map[string][]rawCall{}
	}
	type place struct {
		op    string
		index int
	}
	places := map[int64]place{}
	// A kill can cut the last line short, and then what it announces never began.
	for text := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var l line
		if err := json.Unmarshal(text, &l); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if l.Op != "" {
			places[l.Call] = place{l.Op, len(h.calls[l.Op])}
			h.calls[l.Op] = append(h.calls[l.Op], rawCall{Process: process, Span: Span{l.At, gone}, In: l.Value, Err: ErrUnfinished})
			continue
		}
		call := &h.calls[places[l.Call].op][places[l.Call].index]
		call.End, call.Out, call.Err = l.At, l.Value, nil
		if l.Error != "" {
			call.Err = recordedError{l}
		}
	}
	for _, calls := range h.calls {
		slices.SortStableFunc(calls, func(a, b rawCall) int { return a.Start.Compare(b.Start) })
	}
	return nil
}

// Include adds what a Check has journaled itself, as process 0. Call it once.
func (h *History) Include(j *Journal) error { return h.Read(j.file.Name(), 0, time.Now()) }

// Of returns the faults of the given kinds.
func (h *History) Of(kinds ...Kind) []Fault {
	return slices.DeleteFunc(slices.Clone(h.Faults), func(f Fault) bool { return !slices.Contains(kinds, f.Kind) })
}

// Lossless reports whether Redis kept all its data throughout.
func (h *History) Lossless() bool { return !h.MayForget(h.Span, h.End) }

// UnexplainedLosses describes the calls that met ErrDataLost before any fault could have
// lost data. That error matches ErrUnavailable too, so workloads take it for an outage.
func (h *History) UnexplainedLosses() error {
	var findings Findings
	for op, calls := range h.calls {
		for _, call := range calls {
			if errors.Is(call.Err, redrally.ErrDataLost) && !h.MayForget(h.Span, call.End) {
				findings.Addf("%s met a loss that no fault explains (%v): %v", op, call.Span, call.Err)
			}
		}
	}
	return findings.Err()
}

// MayForget reports whether a write that Redis made within the span could be missing by
// the given time. If not, the strict guarantee applies to it.
func (h *History) MayForget(write Span, by time.Time) bool { return h.mayForget(write, by, false) }

// MayForgetAcknowledged is MayForget for a call that honours WaitReplicas and returned
// no error. In a run that waits for replicas, a failover is no excuse for losing it.
func (h *History) MayForgetAcknowledged(write Span, by time.Time) bool {
	return h.mayForget(write, by, h.Replicas > 0)
}

func (h *History) mayForget(write Span, by time.Time, replicated bool) bool {
	return slices.ContainsFunc(h.Faults, func(f Fault) bool {
		if f.Start.After(by) {
			return false
		}
		switch f.Kind.Loss() {
		case LosesTail:
			return !replicated && f.Overlaps(write)
		case LosesAny:
			return !write.Start.After(f.End)
		default:
			return false
		}
	})
}

// Effect returns the span within which a call took effect, if it did. The request of one
// that failed may have been under way for as long as the run lasted.
func (h *History) Effect(call Span, err error) Span {
	if err != nil {
		call.End = h.End
	}
	return call
}

// Only returns the history as if it had had no faults but those with this loss.
func (h *History) Only(loss Loss) *History {
	only := *h
	only.Faults = slices.DeleteFunc(slices.Clone(h.Faults), func(f Fault) bool { return f.Kind.Loss() != loss })
	return &only
}
