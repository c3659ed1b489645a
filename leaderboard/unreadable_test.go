package leaderboard_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/leaderboard"
)

func TestAnEntryInAnotherFormatIsUnreadable(t *testing.T) {
	run(t, func(t *testing.T, env *redistest.Env) {
		ctx, b := t.Context(), newBoard(t, env.Client(t), leaderboard.Config{})
		submit(t, b, match("m", noon, "amy", 1))
		require.NoError(t, env.Admin.ZAdd(ctx, keyOf(env, keys.Board.Live.Scores), redis.Z{Score: 2, Member: "bob"}).Err())
		for _, err := range []error{errOf(b.Top(ctx, 10)), errOf(b.Around(ctx, "amy", 2)), errOf(b.Page(ctx, "", 10))} {
			require.ErrorIs(t, err, redrally.ErrUnreadable)
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, `"bob"`)
		}
		require.NoError(t, errOf(b.Get(ctx, "amy")))
	})
}
