package run

import (
	"context"
	"time"
)

// Brief is how long a call waits for a clean-up that it leaves to the background:
// enough for a healthy Redis, and little to a caller that has given up.
const Brief = 100 * time.Millisecond

// Briefly runs work through start, such as a handle's Go, and waits for it no longer
// than [Brief]. If start refuses, the Client is closed and the work is left undone.
func Briefly(start func(func(context.Context)) error, work func(context.Context)) {
	done := make(chan struct{})
	err := start(func(ctx context.Context) {
		defer close(done)
		work(ctx)
	})
	if err != nil {
		return
	}
	select {
	case <-done:
	case <-time.After(Brief):
	}
}
