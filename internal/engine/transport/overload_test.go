package transport_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// losing is a model that never answers a pipeline with the command "lost".
type losing struct{ model }

func (l *losing) Send(ctx context.Context, commands []wire.Command) {
	for _, command := range commands {
		if command.Args[0] == "lost" {
			<-ctx.Done()
			wire.Fail(commands, ctx.Err())
			return
		}
	}
	l.model.Send(ctx, commands)
}

func TestACallThatTimesOutInAFloodCallsForNoFallback(t *testing.T) {
	const perCall = 10 * time.Millisecond
	for name, c := range map[string]struct {
		every        time.Duration
		frozen, down bool
	}{
		"in a flood":                  {every: perCall / 3},
		"within capacity":             {every: perCall * 3, down: true},
		"in a flood on a frozen node": {every: perCall / 3, frozen: true, down: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &losing{model{perCall: perCall}}
				tr := transport.New(server, timeout, quiet)
				defer tr.Close()
				lost := start(t.Context(), tr, write("lost"))
				if c.frozen {
					time.AfterFunc(timeout/8, func() { server.pause(time.Hour) })
				}
				others := offer(t.Context(), tr, write(strings.Repeat("x", 500)), c.every, 2*timeout)
				assert.Equal(t, c.every < perCall, len(others.refused) > 0)

				err := <-lost
				require.ErrorIs(t, err, errs.ErrOutcomeUnknown)
				require.NotErrorIs(t, err, errs.ErrOverloaded, "which promises that it was not sent")
				assert.Equal(t, c.down, errs.IsDown(err), err)
			})
		})
	}
}

// inRounds works as Redis's event loop does: it takes every pipeline that has arrived, and
// answers them together when it has done them all. One second in three it runs at half speed.
type inRounds struct {
	driver
	perCall time.Duration
	arrived chan pipeline
}

type pipeline struct {
	calls    int
	answered chan struct{}
}

func (s *inRounds) Send(_ context.Context, commands []wire.Command) {
	p := pipeline{len(commands), make(chan struct{})}
	s.arrived <- p
	<-p.answered
}

func (s *inRounds) serve() {
	for first := range s.arrived {
		round := []pipeline{first}
		for len(s.arrived) > 0 {
			round = append(round, <-s.arrived)
		}
		for _, p := range round {
			time.Sleep(time.Duration(p.calls*(1+time.Now().Second()%3/2)) * s.perCall)
		}
		for _, p := range round {
			close(p.answered)
		}
	}
}

func TestAnswersThatComeInLumpsDoNotHideAFlood(t *testing.T) {
	for _, every := range []time.Duration{time.Millisecond, 400 * time.Microsecond} {
		synctest.Test(t, func(t *testing.T) {
			server := &inRounds{perCall: 2 * time.Millisecond, arrived: make(chan pipeline, 1000)}
			go server.serve()
			defer close(server.arrived)
			tr := transport.New(server, timeout, quiet)
			defer tr.Close()

			flood := offer(t.Context(), tr, write(strings.Repeat("x", 19_000)), every, 30*time.Second)
			assert.Empty(t, flood.other, every)
			assert.Greater(t, len(flood.succeeded), 12_500*95/100, every)
			assert.Less(t, percentile(flood.succeeded, 99), timeout/2, every)
			assert.Zero(t, percentile(flood.refused, 99), every)
		})
	}
}

func TestSilentConnectionsDoNotKeepTheWindowSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := transport.New(&losing{model{rtt: 20 * time.Millisecond}}, timeout, quiet)
		defer tr.Close()
		start(t.Context(), tr, write("lost"))
		time.Sleep(timeout * 3 / 4)
		start(t.Context(), tr, write("lost"))
		time.Sleep(timeout/4 + time.Millisecond) // the first has expired, and has shrunk the window

		const calls = 2000
		busy := offer(t.Context(), tr, write(strings.Repeat("x", 1000)), time.Second/calls, time.Second)
		assert.Len(t, busy.succeeded, calls)
		assert.Less(t, percentile(busy.succeeded, 50), 40*time.Millisecond)
	})
}

// missAll makes so many reads, each of which is expected to bring a value and brings none.
func missAll(t *testing.T, tr *transport.Transport, reads, valueSize int) {
	t.Helper()
	miss := transport.Command(transport.Repeatable, "key", "GET").Expect(valueSize)
	for _, result := range tr.DoAll(t.Context(), slices.Repeat([]transport.Request{miss}, reads)) {
		require.NoError(t, result.Err)
	}
}

func TestMissesDoNotOpenTheWindowToTheStoresThatFollow(t *testing.T) {
	const valueSize = 7000
	for name, smallCalls := range map[string]time.Duration{"alone": 0, "among small calls": 100 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			onModel(t, &model{rtt: time.Millisecond, perByte: 2 * time.Microsecond}, func(t *testing.T, tr *transport.Transport) {
				small := make(chan *tally)
				go func() { small <- offer(t.Context(), tr, write("a"), 300*time.Microsecond, smallCalls) }()
				missAll(t, tr, 5000, valueSize)
				<-small

				stores := offer(t.Context(), tr, write(strings.Repeat("x", valueSize)), time.Microsecond, 500*time.Microsecond)
				assert.Empty(t, stores.other, "what the link cannot carry in time is not sent")
				assert.NotEmpty(t, stores.refused)
			})
		})
	}
}

func TestMissesStillFillALongLink(t *testing.T) {
	const rtt = 100 * time.Millisecond
	onModel(t, &model{rtt: rtt}, func(t *testing.T, tr *transport.Transport) {
		begin := time.Now()
		missAll(t, tr, 5000, 7000)
		assert.Less(t, time.Since(begin), 45*rtt, "a third of the round trips that the first window would need")
	})
}
