package cacheaside

import (
	"cmp"
	"context"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
)

// keepLeases renews the flights' leases until stop is called. stop neither waits for a
// renewal nor cancels it: one that comes after the lease has ended changes nothing.
func (b *loadBatch[V]) keepLeases(ctx context.Context, held []*flight) (stop func()) {
	if len(held) == 0 {
		return func() {}
	}
	every, allRenewed := b.cfg.Lease/3, time.Now()
	lease := run.Lease{Every: every, Lost: run.Never, Wake: watch(held), Renew: func(context.Context) error {
		sent, due := time.Now(), takeCheckWanted(held)
		if sent.Sub(allRenewed) >= every/4 { // a check puts off the next renewal
			due = held
		}
		err := b.renew(ctx, due)
		if err == nil && len(due) == len(held) {
			allRenewed = sent
		}
		if held = filter(held, func(f *flight) bool { return !isClosed(f.revoked) }); len(held) == 0 {
			return run.Stop
		}
		return err
	}}
	keeping, stop := context.WithCancel(ctx)
	b.loads.Go(func() { _ = lease.Keep(keeping) }) // the store finds out whether the leases stand
	return stop
}

// renew revokes the flights whose leases are gone, and fails if it cannot ask about one. It
// also gives up the lease of a load whose tag has been invalidated, so that nobody waits for it.
func (b *loadBatch[V]) renew(ctx context.Context, flights []*flight) (err error) {
	renewals := make([]request, len(flights))
	for i, f := range flights {
		renewals[i] = b.remote.renew(f.entry, f.token)
	}
	results := b.remote.tryAll(ctx, renewals)
	known := b.remote.recheck(ctx, flights)

	var gone []*flight
	var releases []request
	for i, f := range flights {
		stands, failure := readFlag(results[i].Reply, results[i].Err)
		err = cmp.Or(err, failure)
		switch invalidated, _ := known.judge(f.stamps); { // the store looks again
		case f.ending.Load(): // its own store may have ended the lease
		case invalidated:
			gone, releases = append(gone, f), append(releases, b.remote.release(f.entry, f.token))
		case failure == nil && !stands:
			gone = append(gone, f)
		}
	}
	b.remote.tryAll(ctx, releases) // a lease that is left runs out
	for _, f := range gone {
		b.flights.revoke(f)
	}
	return err
}
