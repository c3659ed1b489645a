package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/test/chaos/workload"
)

// floodSignal tells a client to flood its own Client. It answers with a line that counts the refusals.
const floodSignal = syscall.SIGUSR1

// toil keeps Redis busy for about half a millisecond.
var toil = wire.NewScript("toil.lua", `local sum = 0 for i = 1, 60000 do sum = sum + i end return 1`)

// overload has the clients ask more than Redis can answer, and returns how many calls were refused.
func (c *clients) overload(_ context.Context, seats []*seat, _ time.Duration, _ *rand.Rand) (refused int64) {
	if c.awaitWorking() != nil {
		return 0 // the run reports it when it stops the clients
	}
	for _, s := range seats {
		_ = s.process.Signal(floodSignal) // as above
	}
	for _, s := range seats {
		n, _ := strconv.ParseInt(<-s.process.Lines, 10, 64)
		refused += n
	}
	return refused
}

// floodWhenAsked runs in a client until ctx ends.
func floodWhenAsked(ctx context.Context, client *redrally.Client, asked <-chan os.Signal) error {
	h, err := pattern.Open(client, "rig", "flood")
	for err == nil {
		select {
		case <-asked:
			fmt.Println(flood(ctx, h))
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// flood keeps more work waiting than one node can do within the timeout.
func flood(ctx context.Context, h *pattern.Handle) int64 {
	const callers = 1000
	var refused atomic.Int64
	var calls sync.WaitGroup
	end := time.Now().Add(2 * workload.Timeout)
	for range callers {
		calls.Go(func() {
			for time.Now().Before(end) && ctx.Err() == nil {
				_, err := h.Do(ctx, transport.Eval(transport.Repeatable, toil, []string{rigPrefix + "{flood}"}))
				if errors.Is(err, redrally.ErrOverloaded) {
					refused.Add(1)
				}
				if err != nil {
					workload.Sleep(ctx, workload.Timeout/4)
				}
			}
		})
	}
	calls.Wait()
	return refused.Load()
}
