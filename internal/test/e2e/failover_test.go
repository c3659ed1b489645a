package e2e_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/outbox"
	"github.com/redrally/redrally/stream"
)

// background runs a relay or a worker until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	t.Helper()
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context())) })
	t.Cleanup(running.Wait)
}

func (s *season) startRelay(t *testing.T, deliver func(context.Context, outbox.Event) error) *outbox.Relay {
	t.Helper()
	relay, err := outbox.NewRelay(s.store, quickRelay)
	require.NoError(t, err)
	background(t, func(ctx context.Context) error { return relay.Run(ctx, deliver) })
	return relay
}

func (s *season) startWorker(t *testing.T) {
	t.Helper()
	worker, err := s.matches.NewWorker(stream.WorkerConfig{Group: "scoring", ClaimAfter: takeOver})
	require.NoError(t, err)
	background(t, func(ctx context.Context) error {
		return worker.Run(ctx, func(ctx context.Context, d stream.Delivery) error { return s.score(ctx, d.Payload) })
	})
}

// loseAndRepair has a failover lose matches that were delivered, and checks that repair,
// given a time well before the loss, brings the board back to the database's order.
func (s *season) loseAndRepair(t *testing.T, pair *redisproc.Pair, settled func(*testing.T) bool, repair func(since time.Time)) {
	t.Helper()
	settle := func() { redistest.Eventually(t, "everything is handled", func() bool { return settled(t) }) }
	playRound := func() {
		for range 40 {
			s.play(t)
		}
		settle()
	}
	playRound()
	since := time.Now()
	playRound() // the overlap: it survives, and is delivered again
	pair.Lag(t)
	playRound()
	inSQL, onBoard := s.standings(t)
	require.Equal(t, inSQL, onBoard)

	pair.Failover(t)
	playRound() // newer matches get there before the lost ones
	inSQL, onBoard = s.standings(t)
	require.NotEqual(t, inSQL, onBoard, "the failover lost nothing")

	repair(since)
	playRound()
	inSQL, onBoard = s.standings(t)
	assert.Equal(t, inSQL, onBoard)
}

func replay(t *testing.T, relay *outbox.Relay) func(since time.Time) {
	return func(since time.Time) {
		_, err := relay.Replay(t.Context(), outbox.ReplayOptions{Since: since})
		require.NoError(t, err)
	}
}

func TestAnOverlappingReplayRepairsABoardAfterAFailover(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := newSeason(t, env)
		relay := s.startRelay(t, func(ctx context.Context, e outbox.Event) error { return s.score(ctx, e.Payload) })
		s.loseAndRepair(t, pair, s.relayed, replay(t, relay))
	})
}

func TestAnOverlappingReplayRepairsAStreamAndItsBoardAfterAFailover(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := newSeason(t, env)
		s.startWorker(t)
		s.loseAndRepair(t, pair, s.settled, replay(t, s.startRelay(t, s.publish)))
	})
}

// On a Cluster the two are usually on different primaries.
func TestARewindRepairsABoardWhoseStreamLostNothing(t *testing.T) {
	t.Parallel()
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		s := newSeason(t, env)
		elsewhere, err := newGame(redistest.NewEnv(t, env.Target).Client(t))
		require.NoError(t, err)
		s.matches = elsewhere.matches
		s.startWorker(t)
		relay := s.startRelay(t, s.publish)
		s.loseAndRepair(t, pair, s.settled, func(since time.Time) {
			replay(t, relay)(since)
			redistest.Eventually(t, "the replay is over", func() bool { return s.settled(t) })
			inSQL, onBoard := s.standings(t)
			require.NotEqual(t, inSQL, onBoard, "the stream takes replayed events for repeats")
			require.NoError(t, s.matches.Rewind(t.Context(), "scoring", since))
		})
	})
}
