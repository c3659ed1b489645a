package transport_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// losing is a model that never answers a pipeline with the command "lost".
type losing struct{ model }

func (l *losing) Send(ctx context.Context, commands []wire.Command) {
	for _, command := range commands {
		if command.Args[0] == "lost" {
			<-ctx.Done()
			wire.Fail(commands, ctx.Err())
			return
		}
	}
	l.model.Send(ctx, commands)
}

func TestACallThatTimesOutInAFloodCallsForNoFallback(t *testing.T) {
	const perCall = 10 * time.Millisecond
	for name, c := range map[string]struct {
		every        time.Duration
		frozen, down bool
	}{
		"in a flood":                  {every: perCall / 3},
		"within capacity":             {every: perCall * 3, down: true},
		"in a flood on a frozen node": {every: perCall / 3, frozen: true, down: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &losing{model{perCall: perCall}}
				tr := transport.New(server, timeout, quiet)
				defer tr.Close()
				lost := start(t.Context(), tr, write("lost"))
				if c.frozen {
					time.AfterFunc(timeout/8, func() { server.pause(time.Hour) })
				}
				others := offer(t.Context(), tr, write(strings.Repeat("x", 500)), c.every, 2*timeout)
				assert.Equal(t, c.every < perCall, len(others.refused) > 0)

				err := <-lost
				require.ErrorIs(t, err, errs.ErrOutcomeUnknown)
				require.NotErrorIs(t, err, errs.ErrOverloaded, "which promises that it was not sent")
				assert.Equal(t, c.down, errs.IsDown(err), err)
			})
		})
	}
}
