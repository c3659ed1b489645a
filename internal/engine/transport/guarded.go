package transport

import (
	"context"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/run"
)

// guarded turns a panic into the commands' error. The client runs the user's hooks,
// and does so here on goroutines that the user cannot guard.
type guarded struct{ wire.Driver }

func (g guarded) Send(ctx context.Context, commands []wire.Command) {
	err := run.Call(func() error {
		g.Driver.Send(ctx, commands)
		return nil
	})
	for i := 0; err != nil && i < len(commands); i++ {
		commands[i].Err = err
	}
}

func (g guarded) Block(ctx context.Context, command *wire.Command, wait time.Duration) {
	command.Err = run.Call(func() error {
		g.Driver.Block(ctx, command, wait)
		return command.Err
	})
}
