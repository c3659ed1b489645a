package outbox

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/outbox/internal/queue"
)

func TestACallThatWasFrozenPastItsLeaseUsesNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := Config{}.withDefaults()
		relay := &Relay{cfg: cfg, reporter: pattern.NewReporter("outbox", "outbox", "", cfg.Logger, cfg.Observer)}
		thaw := make(chan struct{})
		d := newDispatcher(t.Context(), nil, relay, func(context.Context, Event) error {
			<-thaw
			return nil
		})
		defer d.close()
		defer close(thaw)
		d.accept(d.report(), []queue.Claim{{Seq: 1, Weight: 1}})

		time.Sleep(time.Hour)
		r := d.report()
		assert.Empty(t, r.Failed)
		assert.Empty(t, r.Keep)
		assert.True(t, r.lapsed)
	})
}

func TestALeaseCountsFromItsRequestHoweverLateTheReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := Config{DeliverTimeout: time.Hour}.withDefaults()
		relay := &Relay{cfg: cfg, reporter: pattern.NewReporter("outbox", "outbox", "", cfg.Logger, cfg.Observer)}
		cancelled := make(chan time.Time, 1)
		d := newDispatcher(t.Context(), nil, relay, func(ctx context.Context, _ Event) error {
			<-ctx.Done()
			cancelled <- time.Now()
			return ctx.Err()
		})
		defer d.close()
		d.accept(d.report(), []queue.Claim{{Seq: 1, Weight: 1}})
		time.Sleep(cfg.Lease / 3)

		sent, renewal := time.Now(), d.report()
		time.Sleep(cfg.Lease / 2)
		d.accept(renewal, nil)
		assert.Equal(t, cfg.Lease, (<-cancelled).Sub(sent))
	})
}
