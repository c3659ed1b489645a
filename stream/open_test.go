package stream_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func TestOpenFindsThePartitionsAndWritesNothing(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		for _, cfg := range []stream.Config{{Name: name}, {Name: name, Partitions: 4}, {Name: name, RedisKey: env.Prefix + ":theirs"}} {
			_, err := stream.Open(ctx, client, cfg)
			require.ErrorIs(t, err, stream.ErrNoStream)
		}
		require.Empty(t, env.AllKeys(t))

		s := open(t, client, stream.Config{Partitions: 4})
		publish(t, s, "a1", "b1", "c1", "d1", "e1")
		require.NoError(t, s.CreateGroup(ctx, group, time.Time{}))
		before := env.Snapshot(t)
		found, err := stream.Open(ctx, client, stream.Config{Name: name})
		require.NoError(t, err)
		assert.EqualValues(t, 5, stats(t, found).Lag)
		assert.Empty(t, deadLetters(t, found))
		assert.Equal(t, before, env.Snapshot(t))

		_, err = stream.Open(ctx, client, stream.Config{Name: name, Partitions: 2})
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.NoError(t, env.Admin.Del(ctx, env.Keys.Key(keys.StreamMeta, name, "0")).Err())
		_, err = stream.Open(ctx, client, stream.Config{Name: name})
		require.ErrorIs(t, err, redrally.ErrDataLost)
	})
}
