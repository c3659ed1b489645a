package queue

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// maxReason is how many bytes of an error's text are stored.
const maxReason = 2 << 10

// ErrLeaseLost means that what a relay meant to keep is no longer its own.
var ErrLeaseLost = errors.New("the lease on claimed events was lost")

// Report is a relay's account of its claims. Any that it does not mention is given
// up. After an error the same Report may be sent again.
type Report struct {
	Owner string
	Lease time.Duration

	Sent   []int64
	Failed []Failure
	Keep   []int64        // still to be delivered; for each key, its earliest unsettled events
	Loads  map[string]int // the weight of Keep for each key

	WantMore bool
}

// Failure is a delivery that did not succeed.
type Failure struct {
	Seq      int64
	Attempts int // used so far
	Park     bool
	Delay    time.Duration
	Reason   string
}

// Claim is an event that a relay is to deliver.
type Claim struct {
	Event    Event
	Damage   error // why Event is incomplete, if it is
	Seq      int64
	Attempts int
	Failures int // attempts and outages
	Weight   int // see [Batch]
}

// Grant is the answer to a Report.
type Grant struct {
	Claims []Claim // in order
	More   bool    // asking again at once may bring more
}

// HasWork reports whether any event is ready or due. It takes no lock and writes nothing.
func (q *Queue) HasWork(ctx context.Context) (found bool, err error) {
	err = q.db.Query(ctx, into(&found), q.sql.hasWork)
	return found, explain(err)
}

// Exchange records a relay's results, renews its lease and claims more for it, in
// one transaction. After [ErrLeaseLost], too, the results have been dealt with.
func (q *Queue) Exchange(ctx context.Context, report Report) (Grant, error) {
	var x exchange
	err := q.locked(ctx, q.sql.lockToRelay, func(tx Querier) error {
		x = exchange{tx: tx, sql: &q.sql}
		return x.run(ctx, report)
	})
	switch {
	case err != nil:
		return Grant{}, err
	case x.lost:
		return Grant{}, ErrLeaseLost
	}
	// Payloads are read after the commit, so that a slow reader holds no lock.
	claims, err := q.fetch(ctx, x.granted)
	return Grant{Claims: claims, More: x.more}, err
}

func (q *Queue) fetch(ctx context.Context, seqs []int64) ([]Claim, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	claims := make([]Claim, 0, len(seqs))
	var (
		c Claim
		r record
	)
	scan := into(&c.Seq, &c.Attempts, &c.Failures, &r.id, &r.topic, &r.key, &r.headers, &r.payload)
	err := q.db.Query(ctx, func(row Row) error {
		if err := scan(row); err != nil {
			return err
		}
		c.Event, c.Damage = r.decode()
		c.Weight = weigh(len(r.payload))
		claims = append(claims, c)
		return nil
	}, q.sql.fetch, list(seqs))
	switch {
	case err != nil:
		return nil, explain(err)
	case len(claims) < len(seqs): // another relay has been at them, and the gap could break their order
		return nil, ErrLeaseLost
	}
	return claims, nil
}

// exchange is the state of one Exchange's transaction.
type exchange struct {
	tx  Querier
	sql *statements

	mine    map[int64]bool // the relay's lease as it was stored
	others  []int64        // what the other live leases hold
	granted []int64
	more    bool
	lost    bool

	// allReady is set if no event is held, waiting or parked, as is usual. Then no key
	// needs looking up.
	allReady bool
}

func (x *exchange) run(ctx context.Context, report Report) error {
	if err := x.readLeases(ctx, report.Owner); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Keep, x.notMine) {
		x.lost, report.Keep, report.Loads, report.WantMore = true, nil, nil, false
	}
	// If this exchange's reply is lost, the report comes again. A result that is void
	// now would then count against a fresh claim on its event, so none is made yet.
	if slices.ContainsFunc(report.Sent, x.notMine) ||
		slices.ContainsFunc(report.Failed, func(f Failure) bool { return x.notMine(f.Seq) }) {
		x.more, report.WantMore = report.WantMore, false
	}
	freed, err := x.settle(ctx, report)
	if err != nil {
		return err
	}
	if err := x.tx.Query(ctx, into(&x.allReady), x.sql.allReady); err != nil {
		return err
	}
	keys, err := x.readLoads(ctx, report.Loads)
	if err != nil {
		return err
	}
	if err := x.unhold(ctx, slices.DeleteFunc(freed, keys.claimed)); err != nil {
		return err
	}
	if report.WantMore {
		if err := x.claim(ctx, report.Keep, keys); err != nil {
			return err
		}
	}

	switch holding := slices.Concat(report.Keep, x.granted); {
	case len(holding) > 0:
		_, err = x.tx.Exec(ctx, x.sql.renew, report.Owner, list(holding), report.Lease.Microseconds())
	case len(x.mine) > 0:
		_, err = x.tx.Exec(ctx, x.sql.revoke, list([]string{report.Owner}))
	}
	return err
}

func (x *exchange) notMine(seq int64) bool { return !x.mine[seq] }

// readLeases also revokes the other relays' expired leases. The owner's own is good
// for as long as it is there, since nobody takes its events without revoking it.
func (x *exchange) readLeases(ctx context.Context, owner string) error {
	var lapsed []string
	err := x.tx.Query(ctx, func(row Row) error {
		var (
			holder, text string
			expired      bool
			seqs         []int64
		)
		if err := row.Scan(&holder, &text, &expired); err != nil {
			return err
		}
		if expired && holder != owner {
			lapsed = append(lapsed, holder)
			return nil
		}
		if err := json.Unmarshal([]byte(text), &seqs); err != nil {
			return errs.Unreadablef("the lease of %q is damaged: %w", holder, err)
		}
		if holder != owner {
			x.others = append(x.others, seqs...)
			return nil
		}
		x.mine = make(map[int64]bool, len(seqs))
		for _, seq := range seqs {
			x.mine[seq] = true
		}
		return nil
	}, x.sql.leases)
	if err == nil && len(lapsed) > 0 {
		_, err = x.tx.Exec(ctx, x.sql.revoke, list(lapsed))
	}
	return err
}

// settle records the results for events in the stored lease, and returns the keys
// of those that were sent. Any other result was recorded by a transaction whose
// reply got lost, or concerns an event that is no longer this relay's, or, after a
// restore, a number that now belongs to a different event.
func (x *exchange) settle(ctx context.Context, report Report) (freed []string, err error) {
	if sent := slices.DeleteFunc(slices.Clone(report.Sent), x.notMine); len(sent) > 0 {
		seqs := list(sent)
		if x.sql.archive != "" {
			if _, err := x.tx.Exec(ctx, x.sql.archive, seqs); err != nil {
				return nil, err
			}
		}
		if err := x.tx.Query(ctx, appendTo(&freed), x.sql.remove, seqs); err != nil {
			return nil, err
		}
	}

	var failed []int64
	details := map[string][3]*string{}
	for _, f := range report.Failed {
		if x.notMine(f.Seq) {
			continue
		}
		var delay *string
		if !f.Park {
			delay = new(strconv.FormatInt(f.Delay.Microseconds(), 10))
		}
		failed = append(failed, f.Seq)
		details["s"+strconv.FormatInt(f.Seq, 10)] = [3]*string{new(strconv.Itoa(f.Attempts)), delay, new(storableReason(f.Reason))}
	}
	if len(failed) > 0 {
		text, _ := json.Marshal(details) // strings always encode
		_, err = x.tx.Exec(ctx, x.sql.fail, list(failed), string(text))
	}
	return freed, err
}

// storableReason makes any error's text fit a text column.
func storableReason(reason string) string {
	reason = reason[:min(len(reason), maxReason)]
	return strings.ToValidUTF8(strings.ReplaceAll(reason, "\x00", "\uFFFD"), "\uFFFD")
}
