package idempotency_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

const lease = 3 * time.Second

// rivals are two processes on a Redis whose clock the test's bubble controls.
type rivals struct {
	client       *redrally.Client // the first's
	link         *redistest.BubbleLink
	first, other *store
}

func inBubble(t *testing.T, test func(t *testing.T, r rivals)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := redistest.NewBubble(t)
		client, link := server.Client(t, redistest.Timeout(time.Minute))
		other, _ := server.Client(t)
		r := rivals{client, link, open(t, client, config{Lease: lease}), open(t, other, config{Lease: lease})}
		do(t, r.first, request{Key: "loads the scripts"}, 0)
		test(t, r)
	})
}

// holds checks for ten leases that p keeps its request, and then that its answer stands.
func (r rivals) holds(t *testing.T, p paused) {
	t.Helper()
	for range 100 {
		time.Sleep(lease / 10)
		refused(t, r.other, order, idempotency.ErrInFlight)
	}
	require.NoError(t, p.cause())
	assert.Equal(t, result{value: 1}, p.finish(t))
	assert.Equal(t, 1, do(t, r.other, order, 2))
}

func TestAFunctionThatOutlivesManyLeasesRunsOnce(t *testing.T) {
	t.Parallel()
	for name, rtt := range map[string]time.Duration{"near": 0, "over a slow link": lease * 2 / 5} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r rivals) {
				r.link.DelayReplies(rtt, "idempotency")
				r.holds(t, pause(t.Context(), t, r.first, order, returns(1)))
			})
		})
	}
}

func TestALeaseIsRenewedAheadOfOtherWork(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, r rivals) {
		p := pause(t.Context(), t, r.first, order, returns(1))
		r.link.Jam(r.client, 50*time.Second)
		r.holds(t, p)
	})
}

func TestAFunctionIsToldBeforeAnotherCallTakesOver(t *testing.T) {
	t.Parallel()
	for name, cutOff := range map[string]func(*redistest.BubbleLink){
		"frozen": func(link *redistest.BubbleLink) { link.Freeze(true) },
		"after a late reply": func(link *redistest.BubbleLink) {
			link.DelayReplies(lease/2, "idempotency")
			time.Sleep(lease / 2) // the first renewal has run, and its reply is on its way
			link.Freeze(true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r rivals) {
				p := pause(t.Context(), t, r.first, order, untilEnded)
				cutOff(r.link)
				redistest.Eventually(t, "another call takes over", func() bool {
					_, err := r.other.Do(t.Context(), order, func(context.Context) (int, error) {
						assert.ErrorContains(t, p.cause(), "lease")
						return 2, nil
					})
					return err == nil
				})
				r.link.Freeze(false)
				require.ErrorContains(t, p.finish(t).err, "lease")
				assert.Equal(t, 2, do(t, r.other, order, 3))
			})
		})
	}
}

func TestALeaseThatArrivesSpentRunsNothing(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, r rivals) {
		r.link.DelayReplies(lease, "idempotency")
		refused(t, r.first, order, redrally.ErrUnavailable)
	})
}

func TestALateFinisherCannotReplaceTheAnswer(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		s := open(t, env.Client(t, log.Attach), config{})
		var calls []paused
		for i, fn := range []function{returns(1), returns(2), fails, returns(4)} {
			env.SetTime(noon.Add(time.Duration(i) * time.Hour)) // each lease has just ended
			calls = append(calls, pause(t.Context(), t, s, order, fn))
		}
		require.ErrorIs(t, calls[0].finish(t).err, idempotency.ErrInFlight)
		require.ErrorIs(t, calls[2].finish(t).err, errShop)
		refused(t, s, order, idempotency.ErrInFlight)
		assert.Equal(t, result{value: 4}, calls[3].finish(t))
		assert.Equal(t, result{value: 4}, calls[1].finish(t))
		assert.Equal(t, 4, do(t, s, order, 5))
		assert.True(t, log.Has("may have happened twice"))
	})
}

func TestATakeoverIsReportedThoughBothAnswersAreTheSame(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		var log redistest.Log
		client, proxy := env.FaultyClient(t, log.Attach)
		s := open(t, client, config{})
		env.SetTime(noon)
		late := pause(t.Context(), t, s, order, returns(1))
		env.SetTime(noon.Add(2 * time.Hour))
		do(t, s, request{Key: "loads the scripts"}, 0)
		lost := proxy.DropReply(faultproxy.Script("finish.lua"))
		assert.Equal(t, 1, do(t, s, order, 1))
		require.EqualValues(t, 1, lost.Hits())
		assert.False(t, log.Has("may have happened twice"), "a call's own answer is no takeover")

		assert.Equal(t, result{value: 1}, late.finish(t))
		assert.True(t, log.Has("may have happened twice"))
	})
}

func TestALateAnswerIsStoredIfNobodyTookOver(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), config{})
		env.SetTime(noon)
		late := pause(t.Context(), t, s, order, returns(1))
		env.SetTime(noon.Add(2 * time.Hour))
		refused(t, s, request{Scope: order.Scope, Key: order.Key}, idempotency.ErrMismatch)
		assert.Equal(t, result{value: 1}, late.finish(t))
		assert.Equal(t, 1, do(t, s, order, 2))
	})
}

func TestARenewalRestoresALostRecordUnlessAnotherCallHasIt(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, r rivals) {
		taken := request{Key: "taken"}
		kept, lost := pause(t.Context(), t, r.first, order, returns(1)), pause(t.Context(), t, r.first, taken, untilEnded)
		r.first.Forget(t.Context(), order, taken)
		do(t, r.other, taken, 2)

		time.Sleep(lease / 2)
		require.ErrorContains(t, lost.cause(), "lease")
		r.holds(t, kept)
	})
}
