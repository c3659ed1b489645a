package idempotency_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
)

// The link sets the capacity, so that it is the same on every machine.
func TestAtTwiceCapacityCallsAreRefusedBeforeTheyRun(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	const capacity, seconds = 25, 5 // calls a second
	for _, size := range []int{4 << 10, 40 << 10} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
				client, proxy := env.FaultyClient(t, redistest.Timeout(2*time.Second))
				s, answer := openOf[string](t, client, config{Lease: 10 * time.Second}), strings.Repeat("x", size)
				var ran, refused atomic.Int64
				var stored [seconds]atomic.Int64
				call := func(n int) error {
					_, err := s.Do(t.Context(), request{Key: strconv.Itoa(n)}, func(context.Context) (string, error) {
						ran.Add(1)
						return answer, nil
					})
					return err
				}
				assert.NoError(t, call(-1))
				proxy.Limit(capacity * size)

				var calls sync.WaitGroup
				arrivals := time.NewTicker(time.Second / (2 * capacity))
				defer arrivals.Stop()
				for n := range 2 * capacity * seconds {
					<-arrivals.C
					calls.Go(func() {
						if err := call(n); errors.Is(err, redrally.ErrOverloaded) {
							refused.Add(1)
						} else if assert.NoError(t, err) {
							stored[n/(2*capacity)].Add(1)
						}
					})
				}
				calls.Wait()

				assert.Positive(t, refused.Load())
				assert.Positive(t, stored[seconds-1].Load(), "successes go on to the end")
				assert.Equal(t, 1+2*capacity*seconds-refused.Load(), ran.Load())
			})
		})
	}
}
