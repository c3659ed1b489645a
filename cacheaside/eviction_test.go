package cacheaside_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAnEvictedEntryTakesItsLeaseWithIt(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		reader, writer := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		gate, slow := startHeld(t, reader, "amy", returns(1))
		require.Equal(t, []string{entryOf(env, "amy")}, env.AllKeys(t), "an entry has no sibling")
		require.NoError(t, env.Admin.Del(t.Context(), entryOf(env, "amy")).Err())
		require.NoError(t, writer.Invalidate(t.Context(), "amy"))
		gate.open()
		expect(t, 1, slow)
		assert.Equal(t, 2, get(t, writer, "amy", 2))
	})
}

func TestInvalidationsAndHitsGoOnWhileTheirSlotMoves(t *testing.T) {
	slowTest(t)
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		reader, writer := open(t, env.Client(t), config{}), open(t, env.Client(t), config{})
		version := get(t, reader, "amy", 1)
		move(entryOf(env, "amy"), func() {
			assert.Equal(t, version, get(t, reader, "amy", -1))
			version++
			require.NoError(t, writer.Invalidate(t.Context(), "amy"))
			assert.Equal(t, version, get(t, reader, "amy", version))
		})
		assert.Zero(t, reader.Stats().Degraded)
	})
}
