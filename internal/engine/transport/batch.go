package transport

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// A batch takes no more calls once it has reached either size.
const (
	maxBatchCalls = 256
	maxBatchCost  = 1 << 20
)

// batch is the calls that share one pipeline and one deadline. One without calls tests a
// node that is in doubt.
type batch struct {
	lane     *lane
	key      string // of the first call, even if that stays in the queue
	calls    []*call
	cost     int
	expected int // the part of cost that stands for replies
	sentAt   time.Time
	deadline time.Time

	// What was ahead of it. The lane's mutex guards these.
	load      int           // the lane's cost in flight when it was sent, its own included
	overtaken int           // the part of load that was still in flight when it was answered
	slowest   time.Duration // the longest that any other part of load took

	over    chan struct{} // closed when it is answered or expires
	expired bool          // guarded by the lane's mutex

	// Only the sender uses these.
	commands     []wire.Command
	firstBarrier int // its index in commands, if the batch waits for replicas
}

// send makes the round trip, and settles the calls unless the batch expires first.
func (b *batch) send() {
	n := b.lane.node
	switch slotted := n.transport.slotted.Load(); {
	case len(b.calls) == 0:
		b.commands = []wire.Command{{Key: b.key, Args: []string{"PING"}}}
	case b.lane.replicas > 0:
		b.commands = assemble(b.calls, slotted)
		b.loadScripts()
		b.appendWait(slotted)
	default:
		b.commands = assemble(b.calls, slotted)
	}
	// The client runs the user's hooks.
	run.Then(func() error {
		n.transport.driver.Send(b.context(), b.commands)
		return nil
	}, func(panicked error, exited bool) {
		if panicked != nil {
			wire.Fail(b.commands, panicked)
		}
		if b.conclude(); exited {
			n.transport.senders.start(b.lane)
		}
	})
}

// conclude acts on what the client has returned.
func (b *batch) conclude() {
	n, now := b.lane.node, time.Now()
	failure := b.connectionFailure()
	if failure == nil {
		n.answered(b, now)
	} else if now.Before(b.deadline) && !errors.Is(failure, wire.ErrNotSent) {
		n.inDoubt.Store(true)
	}
	awaited := b.lane.finish(b, failure == nil && b.replicasAnswered(), now)
	if len(b.calls) == 0 && failure != nil && awaited {
		b.lane.failQueue(wire.NotSent(failure))
		n.reconnect(b.key, now) // that makes two in a row
	}
	if b.metReplica() {
		n.reconnect(b.key, now) // before the callers retry, and take the same connection
	}
	for _, c := range b.calls {
		result := b.result(c)
		if result.Err == nil && c.learn != nil {
			c.learn.Observe(sizeOf(&result.Reply)) // also if it came too late: the next batch is smaller for it
		}
		if awaited {
			if result.Err == nil && c.replicas > 0 {
				result = b.confirm(c, result)
			}
			c.settle(result)
		}
	}
}

// spentShare returns the share of b's cost that proved real: a miss is costed as if it would
// find a value. Only the sender may call it, once b has been answered.
func (b *batch) spentShare() float64 {
	missing := b.expected
	for i := 0; i < len(b.commands) && missing > 0; i++ {
		missing -= sizeOf(&b.commands[i].Reply)
	}
	if missing <= 0 {
		return 1
	}
	return 1 - float64(missing)/float64(b.cost)
}

// metReplica reports whether any command or merged call was refused with READONLY. The
// address has then moved on to a new primary, or soon will.
func (b *batch) metReplica() bool {
	isReadOnly := func(item wire.Value) bool { return item.Type == wire.Error && strings.HasPrefix(item.Text, "READONLY") }
	for i := range b.commands {
		if command := &b.commands[i]; command.Err != nil {
			if code, _ := wire.Reason(command.Err); code == "READONLY" {
				return true
			}
		} else if command.Script != nil && slices.ContainsFunc(command.Reply.Items, isReadOnly) {
			return true
		}
	}
	return false
}

// connectionFailure returns the first error that is no reply of Redis's.
func (b *batch) connectionFailure() error {
	for i := range b.commands {
		if err := b.commands[i].Err; err != nil {
			if code, _ := wire.Reason(err); code == "" {
				return err
			}
		}
	}
	return nil
}

func (b *batch) result(c *call) Result {
	command := &b.commands[c.command]
	if command.Err != nil || c.group == nil {
		return Result{Reply: command.Reply, Err: command.Err}
	}
	if c.part >= len(command.Reply.Items) {
		return Result{Err: errs.Mark(errAnswered, errs.Unreadablef("a merged script left call %d unanswered", c.part+1))}
	}
	item := command.Reply.Items[c.part]
	if item.Type == wire.Error {
		return Result{Err: wire.ServerError(item.Text)}
	}
	return Result{Reply: item}
}

// context returns what the batch is sent with. If it has one caller, the client's hooks see
// that caller's values, such as its trace.
func (b *batch) context() context.Context {
	if len(b.calls) == 0 || severalCallers(b.calls) {
		return batchContext{context.Background(), b}
	}
	return batchContext{context.WithoutCancel(b.calls[0].caller.ctx), b}
}

// batchContext has a deadline without a timer of its own: the lane's ends it.
type batchContext struct {
	context.Context //nolint:containedctx // for its values
	batch           *batch
}

func (c batchContext) Deadline() (time.Time, bool) { return c.batch.deadline, true }
func (c batchContext) Done() <-chan struct{}       { return c.batch.over }

func (c batchContext) Err() error {
	select {
	case <-c.batch.over:
		return context.DeadlineExceeded
	default:
		return nil
	}
}
