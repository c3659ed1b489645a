package cacheaside

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

// finding is what Redis had for an entry.
type finding struct {
	record
	err error
}

// readOne is readAll for one entry, which spares a hit without tags its allocations.
func (r *remote) readOne(ctx context.Context, entry string, tags []string) finding {
	if len(tags) > 0 {
		return r.readAll(ctx, []string{entry}, tags)[0]
	}
	asOf := r.now()
	reply, err := r.handle.Try(ctx, entry, r.read(entry).Request)
	found := [1]finding{r.found(transport.Result{Reply: reply, Err: err}, asOf)}
	if len(found[0].stamps) > 0 {
		r.verify(ctx, found[:], nil)
	}
	return found[0]
}

// readAll reads entries and verifies their tags. The versions of the tags that they are
// expected to have share their round trip, and any others take a second.
func (r *remote) readAll(ctx context.Context, entries, expected []string) []finding {
	if len(entries) == 0 {
		return nil
	}
	reads := make([]request, 0, len(entries)+len(expected))
	for _, entry := range entries {
		reads = append(reads, r.read(entry))
	}
	for _, tag := range expected {
		reads = append(reads, r.readVersion(tag))
	}
	asOf := r.now()
	results := r.tryAll(ctx, reads)

	found := make([]finding, len(entries))
	for i := range found {
		found[i] = r.found(results[i], asOf)
	}
	known := versions{}
	known.add(expected, results[len(entries):])
	r.verify(ctx, found, known)
	return found
}

func (r *remote) read(entry string) request {
	if r.needsAge {
		return request{r.reads.Call(1, []string{entry}).Learn(&r.valueSize), entry}
	}
	return request{transport.Command(transport.Repeatable, entry, "HMGET", entry, r.field, "timed").Learn(&r.valueSize), entry}
}

// found interprets the result of a read sent after asOf. What a plain read cannot
// judge counts as a miss, and is left to the claim that follows.
func (r *remote) found(result transport.Result, asOf time.Time) finding {
	if errors.Is(result.Err, errs.ErrUnreadable) { // a key of another type
		return finding{}
	}
	var rec record
	reply := lua.Read(result.Reply, result.Err).List()
	switch {
	case r.needsAge && reply.Len() > 0:
		rec = readRecord(reply, asOf)
	case r.needsAge, reply.Nil():
	default:
		if stored, timed := reply.Text(), !reply.Value().IsNil(); !timed {
			rec = parseStored(stored)
		}
	}
	return withError(rec, reply.Err())
}

// withError keeps a record only if its whole reply could be read.
func withError(rec record, err error) finding {
	if err != nil {
		return finding{err: err}
	}
	return finding{record: rec}
}

// now is the time to pass to found. Plain reads are spared the clock.
func (r *remote) now() time.Time {
	if r.needsAge {
		return time.Now()
	}
	return time.Time{}
}

func readRecord(reply *lua.Reply, asOf time.Time) record {
	rec := parseStored(reply.Text())
	rec.left, rec.asOf = time.Duration(reply.Int())*time.Millisecond, asOf
	return rec
}
