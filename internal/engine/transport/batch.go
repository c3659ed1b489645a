package transport

import (
	"context"
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
)

// A batch takes no more calls once it has reached either size.
const (
	maxBatchCalls = 256
	maxBatchBytes = 1 << 20
)

// batch is the calls that share one pipeline, one deadline and one wake-up.
type batch struct {
	lane     *lane
	deadline time.Time

	// Guarded by the lane's mutex, and constant once sent is set.
	calls []*call
	size  int
	sent  bool

	// When done is closed, either failure is set or commands hold the results.
	done     chan struct{}
	failure  error
	commands []wire.Command

	firstBarrier int // its index in commands, if the batch waits for replicas
}

// batchContext is the context that a batch is sent with. It has a deadline without
// a timer of its own: the watchdog ends it.
type batchContext struct {
	context.Context //nolint:containedctx // the root, for its lack of values
	batch           *batch
}

func (c batchContext) Deadline() (time.Time, bool) { return c.batch.deadline, true }
func (c batchContext) Done() <-chan struct{}       { return c.batch.done }

func (c batchContext) Err() error {
	select {
	case <-c.batch.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// accepts also turns away latecomers, who would inherit a deadline mostly used up.
func (b *batch) accepts(now time.Time) bool {
	timeout := b.lane.transport.timeout
	return len(b.calls) < maxBatchCalls && b.size < maxBatchBytes && b.deadline.Sub(now) > timeout-timeout/16
}

// send reports false if the batch expired meanwhile and its sender was replaced.
func (b *batch) send() bool {
	t := b.lane.transport
	slotted := t.slotted.Load()
	b.commands = assemble(b.calls, slotted)
	if len(b.commands) > 0 {
		if b.lane.replicas > 0 {
			b.loadScripts()
			b.appendWait(slotted)
		}
		t.driver.Send(batchContext{context.Background(), b}, b.commands)
	}
	if !t.watchdog.release(b) {
		return false
	}
	close(b.done)
	return true
}

func (b *batch) expire() {
	sent, closed := b.lane.drop(b), b.lane.transport.life.Err() != nil
	switch {
	case sent && closed:
		b.failure = errClosedSent
	case sent:
		b.failure = errTimedOut
	case closed:
		b.failure = errClosedUnsent
	default:
		b.failure = errWithdrawn
	}
	close(b.done)
}

// wait sets the result of c's attempt.
func (b *batch) wait(ctx context.Context, c *call) {
	if ended := ctx.Done(); ended == nil {
		<-b.done
	} else {
		select {
		case <-b.done:
		case <-ended:
		}
	}
	select {
	case <-b.done: // a reply is worth more than a cancellation that came with it
		if c.Result = b.result(c); c.Err == nil && c.replicas > 0 {
			c.Result = b.confirm(c)
		}
	default:
		c.Err = errTimedOut
		if b.lane.withdraw(c) {
			c.Err = errWithdrawn
		}
	}
}

func (b *batch) result(c *call) Result {
	if b.failure != nil {
		return Result{Err: b.failure}
	}
	command := &b.commands[c.command]
	if command.Err != nil || c.group == nil {
		return Result{Reply: command.Reply, Err: command.Err}
	}
	if c.part >= len(command.Reply.Items) {
		return Result{Err: fmt.Errorf("a merged script left call %d unanswered", c.part+1)}
	}
	item := command.Reply.Items[c.part]
	if item.Type == wire.Error {
		return Result{Err: wire.ServerError(item.Text)}
	}
	return Result{Reply: item}
}
