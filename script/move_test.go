package script_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func TestAMovingSlotRunsNoCallTwiceAndLosesNoReceipt(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunMoving(t, func(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
		t.Run("new and repeated IDs", func(t *testing.T) { callWhileMoving(t, env, move) })
		t.Run("deleted keys", func(t *testing.T) { deleteWhileMoving(t, env, move) })
	})
}

func callWhileMoving(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
	count := openSource(t, env.Client(t), countLine+"return runs")
	doInt(t, count, amy("first"))
	steps, refused := 0, 0
	move(keyOf(env, "amy"), func() {
		assert.EqualValues(t, 1, doInt(t, count, amy("first")))
		doInt(t, count, amy(""))
		if _, err := count.Do(t.Context(), amy(strconv.Itoa(steps))); err != nil {
			require.ErrorIs(t, err, redrally.ErrUnavailable)
			refused++
		}
		steps++
	})
	assert.Positive(t, refused, "Redis makes no new key beside one that is moving")
	for step := range steps {
		doInt(t, count, amy(strconv.Itoa(step)))
	}
	assert.EqualValues(t, 1+2*steps, stored(t, env, "amy"))
}

// deleteWhileMoving shows that a deleted key fails the script that uses it again, and no other call.
func deleteWhileMoving(t *testing.T, env *redistest.Env, move redistest.SlotMover) {
	client, proxy := env.FaultyClient(t)
	proxy.Delay(5 * time.Millisecond) // so that calls wait together
	either := openSource(t, client, "return redis.call(ARGV[1] == '19' and 'DEL' or 'INCR', KEYS[1])")
	both := open(t, client, script.Config{Keys: []string{"other"}, Source: "redis.call('DEL', KEYS[1])\n" + countLine + "return 1"})
	doInt(t, either, amy(""))
	doInt(t, both, amy(""))
	step := 0
	move(keyOf(env, "amy"), func() {
		if step++; step != 2 {
			return
		}
		assert.Equal(t, 2, failureOf(t, both, amy("")).Line)
		var calls sync.WaitGroup
		for i := range 60 {
			calls.Go(func() {
				_, err := either.Do(t.Context(), amy("", strconv.Itoa(i%20)))
				assert.NoError(t, err)
			})
		}
		calls.Wait()
	})
}
