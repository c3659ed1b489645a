package leaderboard_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestARebuildAndAHandOverWaitOutAnOverload(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		overload := func() {
			refuse.Store(true)
			time.AfterFunc(20*time.Millisecond, func() { refuse.Store(false) })
		}
		s := newSeasons(t, client, leaderboard.SeasonsConfig{Period: leaderboard.Daily()})
		b := seasonAt(t, s, noon).Board
		src := sourceOf(match("m", noon, "amy", 1))

		refuse.Store(true)
		require.ErrorIs(t, errOf(s.Submit(t.Context(), match("m", noon, "amy", 1))), redrally.ErrOverloaded)
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, b.Rebuild(brief, src), context.DeadlineExceeded)

		src.Banned = func(context.Context) iter.Seq2[string, error] {
			overload()
			return sequence("eve")
		}
		src.OnProgress = func(leaderboard.Progress) { overload() }
		overload()
		require.NoError(t, b.Rebuild(t.Context(), src))
		assert.Equal(t, []string{"1 amy 1"}, standings(t, b))

		env.SetTime(noon.Add(day))
		overload()
		require.NoError(t, s.HandOver(t.Context(), func(context.Context, leaderboard.Season) error {
			overload()
			return nil
		}))
		assert.Empty(t, handOver(t, s), "it was confirmed")
	})
}
